# The one table of what ridge cannot do. Any two options that are not a row of it work together,
# which tests/testthat/test-ridge-pairs.R checks. The help's table is written from it.

# Each option in the words that an error and the help use.
ridge_options <- c(
  terms = "`k()` terms",
  components = "several terms, or linear ones",
  family = "a `family`",
  multinomial = "`family = \"multinomial\"`",
  loss = "a `loss`",
  varying = "`noise_varying()`",
  correlated = "correlated `noise`",
  reml = "`criterion = \"reml\"`",
  coef = "`penalty = \"coef\"`",
  metric = "`search = \"metric\"`",
  exact = "an exact `solver`",
  cg = "`solver = \"cg\"`",
  features = "`solver = \"features\"`",
  vecchia = "`solver = \"vecchia\"`",
  rank = "a `rank`",
  interpolant = "`lambda = 0`"
)

# An option, the options that it excludes, and the way out.
ridge_exclusions <- list(
  list("loss", c("family", "varying", "correlated"), "Leave out one of them"),
  list("varying", "family", "A family has its own variance; for more, use a quasi-family"),
  list("correlated", "multinomial", "Write the groups as `(1 | id)`"),
  list("vecchia", c("family", "loss", "components", "correlated"), "Use `solver = \"nystrom\"`"),
  list("cg", "correlated", "Use `solver = \"direct\"`"),
  list("features", c("terms", "metric"), "Use `solver = \"nystrom\"`"),
  list("coef", c("cg", "features", "vecchia"), "Use the `solver` \"direct\" or \"nystrom\""),
  list("coef", c("reml", "terms", "correlated"), "These need a likelihood, so leave out `penalty`"),
  list("metric", c("terms", "correlated"), "Use `search = \"each\"`"),
  list("rank", "exact", "Leave it out, or use `solver = \"nystrom\"`"),
  list("interpolant", c("components", "correlated"), "Use a `lambda` above 0")
)

# The names of the options that a call has.
options_in_use <- function(design, model, request, loss) {
  has <- c(
    terms = !is.null(design$additive),
    components = length(design$additive$parts) > 1 || has_linear_terms(design),
    family = !is_least_squares(model),
    multinomial = is_multinomial(model$family),
    loss = !is.null(loss),
    varying = is_varying(model$noise),
    correlated = !is.null(design$correlation),
    reml = request$criterion$name == "reml",
    coef = model$penalty == "coef",
    metric = request$search == "metric",
    exact = model$solver %in% c("direct", "cg"),
    rank = !is.null(model$rank),
    interpolant = any(request$lambda == 0)
  )
  c(names(which(has)), model$solver)
}

# The first row of the table that these `options` meet, or NULL.
first_exclusion <- function(options) {
  Find(function(row) row[[1]] %in% options && any(row[[2]] %in% options), ridge_exclusions)
}

refuse_exclusions <- function(options) {
  row <- first_exclusion(options)
  if (!is.null(row)) {
    both <- ridge_options[c(row[[1]], intersect(row[[2]], options)[1])]
    abort(
      "argument",
      "`kernel_ridge()` cannot take ",
      both[1],
      " with ",
      both[2],
      ". ",
      row[[3]],
      "."
    )
  }
}

# The table as a section of the help.
exclusions_section <- function() {
  rows <- vapply(
    ridge_exclusions,
    function(row) {
      paste("|", ridge_options[row[[1]]], "|", paste(ridge_options[row[[2]]], collapse = "; "), "|")
    },
    ""
  )
  c(
    "@section Options that exclude each other:",
    "Any two options work together, but for these. [kernel_shards()] has limits of its own.",
    "",
    "| option | excludes |",
    "|---|---|",
    rows
  )
}

# What a solver or a search asks of the kernel itself.
check_ridge_kernel <- function(kernel, model, request, design) {
  if (model$penalty == "rkhs") {
    require_positive_definite(
      kernel,
      "kernel_ridge",
      if (is_one_surface(design)) ", or set `penalty = \"coef\"`"
    )
  }
  if (model$solver == "vecchia" && !has_neighbors(kernel)) {
    abort(
      "kernel",
      "`solver = \"vecchia\"` finds neighbours by a distance, and `kernel` = ",
      kernel_label(kernel),
      " has none. Use a kernel such as `k_matern()`, or `solver = \"nystrom\"`."
    )
  } else if (model$solver == "features") {
    require_features(kernel)
    refuse_sphere(kernel, design, "`solver = \"features\"`")
  } else if (request$search == "metric") {
    refuse_sphere(kernel, design, "`search = \"metric\"`")
    require_metric(kernel, request$bandwidth, design)
  }
}

check_rank <- function(rank, solver, design) {
  rank <- if (!is.null(rank)) check_whole(rank, "rank")
  # One prediction factorises a matrix of this size, which cannot be interrupted.
  most <- 3000
  if (solver == "vecchia" && !is.null(rank) && min(rank, nrow(design$x)) > most) {
    abort(
      "argument",
      "`rank` may be at most ",
      format_count(most),
      " neighbours. For more, use an exact solver."
    )
  }
  rank
}

check_lambda <- function(lambda) {
  if (is.null(lambda)) {
    return(NULL)
  }
  if (!is.numeric(lambda) || length(lambda) == 0 || !all(is.finite(lambda) & lambda >= 0)) {
    abort("argument", "`lambda` must be finite numbers, 0 or above, or NULL to choose it.")
  }
  unique(as.double(lambda))
}
