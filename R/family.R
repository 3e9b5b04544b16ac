# R's family objects, as the fitters take them. Local likelihood runs them in C++ by name.

# In the order of src/smooth/family.h.
local_links <- c(
  "identity",
  "log",
  "logit",
  "probit",
  "cloglog",
  "cauchit",
  "inverse",
  "sqrt",
  "1/mu^2"
)
local_variances <- c("constant", "mu(1-mu)", "mu", "mu^2", "mu^3")

variance_name <- function(family) {
  switch(
    family$family,
    gaussian = "constant",
    binomial = ,
    quasibinomial = "mu(1-mu)",
    poisson = ,
    quasipoisson = "mu",
    Gamma = "mu^2",
    inverse.gaussian = "mu^3",
    quasi = family$varfun,
    "other"
  )
}

is_binomial <- function(family) identical(variance_name(family), "mu(1-mu)")

# A family as `glm()` takes it. Least squares becomes NULL.
as_family <- function(family) {
  if (is.null(family)) {
    return(NULL)
  }
  known <- c(
    "gaussian",
    "binomial",
    "poisson",
    "Gamma",
    "inverse.gaussian",
    "quasibinomial",
    "quasipoisson"
  )
  if (is.character(family)) {
    family <- known[match(check_choice(family, "family", tolower(known)), tolower(known))]
    family <- getExportedValue("stats", family)
  }
  if (is.function(family)) {
    family <- tryCatch(family(), error = function(error) NULL)
  }
  if (!inherits(family, "family")) {
    abort("argument", "`family` must be NULL or a family, such as `binomial()` or `poisson()`.")
  }
  if (!isTRUE(variance_name(family) %in% local_variances) || !family$link %in% local_links) {
    abort(
      "unsupported",
      "`family` = ",
      family$family,
      " with the ",
      family$link,
      " link is not supported. Use ",
      list_names(known, last = "or", most = 10),
      ", with the link ",
      list_names(local_links, "\"", "or", 10),
      "."
    )
  }
  stock <- rebuilt_family(family)
  require_stock_functions(family, stock)
  if (family$link != "identity" || variance_name(family) != "constant") stock
}

# A family is fitted by its names, so functions of its own would be replaced in silence.
require_stock_functions <- function(family, stock) {
  means <- c(0.01, 0.2, 0.5, 0.97)
  eta <- stock$linkfun(means)
  probes <- list(
    linkfun = list(means),
    linkinv = list(eta),
    mu.eta = list(eta),
    variance = list(means),
    dev.resids = list(rev(means), means, 1:4)
  )
  differs <- function(name) {
    own <- tryCatch(do.call(family[[name]], probes[[name]]), error = function(error) NULL)
    !isTRUE(all.equal(own, do.call(stock[[name]], probes[[name]]), check.attributes = FALSE))
  }
  changed <- Filter(differs, names(probes))
  if (length(changed) > 0) {
    abort(
      "unsupported",
      "`family` is named ",
      family$family,
      " with the ",
      family$link,
      " link, but has its own ",
      list_names(changed),
      ". Only R's own links and variances can be fitted, so use one of those."
    )
  }
}

# A family's functions hold the frame of the call that made them, which a fit must not save.
rebuilt_family <- function(family) {
  arguments <- c(
    list(link = family$link),
    if (family$family == "quasi") list(variance = family$varfun)
  )
  do.call(getExportedValue("stats", family$family), arguments, envir = baseenv())
}

family_codes <- function(family, totals) {
  c(
    match(family$link, local_links) - 1,
    match(variance_name(family), local_variances) - 1,
    max(sum(totals[, 2]) / sum(totals[, 1]), .Machine$double.xmin^0.25)
  )
}

# The response as a one-column matrix on the scale of its mean, and the weights that go with it.
likelihood_response <- function(design, family) {
  y <- design$y
  weights <- design$weights
  refuse <- function(...) abort("data", "With `family` = ", family$family, ", the response ", ...)
  if (is.factor(y)) {
    if (!is_binomial(family) || nlevels(y) != 2) {
      refuse(
        "cannot be a factor with ",
        count_of(nlevels(y), "level"),
        ". For class probabilities, leave out `family`."
      )
    }
    y <- as.integer(y) - 1
  } else if (is.matrix(y)) {
    if (any(!is_binomial(family), ncol(y) != 2, y < 0, all(y == 0))) {
      refuse("must be one column, or for `binomial()` counts of successes and failures.")
    }
    # A row with no trials keeps its fitted value, and has no say.
    trials <- pmax(rowSums(y), 1e-100 * max(y))
    weights <- design_weights(design) * trials / mean(design_weights(design) * trials)
    y <- y[, 1] / trials
  }
  problem <- response_problem(y, family)
  if (!is.null(problem)) {
    refuse("must ", problem, ". Choose a family that suits it.")
  }
  list(y = matrix(y), weights = weights)
}

response_problem <- function(y, family) {
  shares <- is_binomial(family) || family$link %in% c("logit", "probit", "cloglog", "cauchit")
  variance <- variance_name(family)
  if (shares && any(y < 0 | y > 1)) {
    "lie between 0 and 1"
  } else if (variance == "mu" && any(y < 0)) {
    "not be negative"
  } else if (variance %in% c("mu^2", "mu^3") && any(y <= 0)) {
    "be above 0"
  } else if (variance == "constant" && mean(y) <= 0) {
    "have a mean above 0"
  }
}

# The mean at a linear predictor, which an offset may have carried out of the valid range.
valid_mean <- function(family, link) {
  mean <- family$linkinv(link)
  pmin(pmax(mean, .Machine$double.xmin), if (is_binomial(family)) 1 - 1e-15 else Inf)
}

# `as_family()` for a fitter that also takes "multinomial", checked against the response.
resolve_family <- function(family, design) {
  if (is.character(family) && identical(tolower(family), "multinomial")) {
    return(multinomial_family(design))
  }
  family <- as_family(family)
  if (!is.null(family)) {
    design <- drop_empty_classes(design)
    if (nlevels(design$y) > 2) {
      abort("data", "The response has more than two classes. Use `family = \"multinomial\"`.")
    }
    likelihood_response(design, family)
  }
  family
}

multinomial_family <- function(design) {
  if (!is.factor(design$y) || !is.null(design$offset)) {
    abort("argument", "`family = \"multinomial\"` needs a factor response and no `offset()`.")
  }
  multinomial <- list(family = "multinomial", link = "softmax", linkinv = softmax)
  if (nlevels(design$y) == 2) stats::binomial() else multinomial
}

# Whether each of the `means`, at the linear predictor `eta`, is one that the family can have.
is_valid_mean <- function(family, eta, means = suppressWarnings(family$linkinv(eta))) {
  lowest <- if (variance_name(family) == "constant") -Inf else 0
  highest <- if (is_binomial(family)) 1 else Inf
  is.finite(means) & means > lowest & means < highest & (family$link != "sqrt" | eta > 0)
}

# Under these links, the mean passes through infinity as the linear predictor passes through 0.
has_pole <- function(family) isTRUE(family$link %in% c("inverse", "1/mu^2"))

require_valid_means <- function(family, eta) {
  if (!all(is_valid_mean(family, eta) | is.na(eta))) {
    abort(
      "numerical",
      "Under the ",
      family$link,
      " link, the fit has no positive mean at some values of the predictors. Use `family = ",
      family$family,
      "(link = \"log\")`."
    )
  }
}
