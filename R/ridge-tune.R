# Chooses the bandwidths and lambda together, on at most a few thousand rows. A score costs the cube
# of the rows, so the wide scan runs on few of them, and only the last steps on many.
#
# A `task` holds what stays the same throughout: the `model`, the `design`, the `criterion`, the
# user's `lambda` (NULL, or candidates), the `count` of all rows, and the `job`.

tuning_sizes <- function(model) {
  if (has_gradient(model)) {
    c(scan = 500, shape = 1200, last = 2500)
  } else {
    c(scan = 400, shape = 1200, last = 1000)
  }
}

tune_ridge <- function(task, plan, search) {
  task$model <- with_kernel(task$model, plan$kernel, task$design)
  task$ranges <- ridge_ranges(task, plan)
  if (too_few_to_tune(task)) {
    return(guess_settings(task, plan))
  }
  sizes <- tuning_sizes(task$model)
  searches <- is.null(plan$candidates) && length(plan$free) > 0
  if (!searches && !(is.null(task$lambda) && is.null(plan$candidates))) {
    return(search_on(task, plan, sizes[["last"]]))
  }
  found <- search_on(task, plan, sizes[["scan"]])
  if (searches && length(plan$free) > 1 && search %in% c("auto", "each", "metric")) {
    found <- shape_bandwidths(task, found, search)
  }
  found <- finish_search(task, found, each = search == "each")
  if (searches && task$model$solver == "features") retune_for_features(task, found) else found
}

# Refines on all the rows that are used. More rows can reveal detail that fewer took for noise, so
# narrower bandwidths are tried too.
finish_search <- function(task, found, each) {
  size <- min(tuning_sizes(task$model)[["last"]], nrow(task$design$x))
  if (found$rows >= size) {
    return(found)
  }
  task$ranges <- found$ranges
  slots <- length(found$plan$free)
  starts <- list(found$point)
  if (slots %in% 1:3) {
    grid <- task$ranges$lambda$grid
    moderate <- max(found$point[slots + 1], grid[3])
    multiples <- found$point[seq_len(slots)]
    # A smooth trend may have drawn the bandwidths far beyond the data's spread.
    multiples <- multiples - max(0, min(multiples) - max(task$ranges$multiples$grid) + log(3))
    narrower <- function(by, lambda) c(multiples - log(by), lambda)
    starts <- c(starts, lapply(c(3, 10, 30), narrower, min(moderate, grid[4])))
    # Detail that was taken for noise has raised lambda too.
    if (moderate > grid[3] + log(5)) starts <- c(starts, lapply(c(10, 30), narrower, grid[3]))
  }
  last <- search_on(
    task,
    found$plan,
    size,
    start = if (length(starts) > 1) starts else found$point,
    steps = if (each) 20 else 8,
    curvature = sample_curvature(task, found$plan, found$point)
  )
  last$tuning <- stack_tuning(found, last)
  last$shape <- found$shape
  last
}

# A first guess at the log score's curvature in the bandwidths' common multiple and lambda. Along
# its valley, a bandwidth twice as wide goes with a lambda 30 or more times smaller.
usual_curvature <- matrix(c(0.3, 0.04, 0.04, 0.008), 2)

# Whether a search can follow the gradient along that valley.
has_valley <- function(task) {
  is.null(task$lambda) && has_gradient(task$model) && task$ranges$smooth
}

# That curvature on few rows, which show it nearly as well as many.
# NULL where the search has other axes than those two, or no gradient.
sample_curvature <- function(task, plan, point) {
  tied <- length(plan$free) > 0 && all(plan$ties[[length(plan$ties)]] == 1)
  if (!tied || !has_valley(task)) {
    return(NULL)
  }
  objective <- sample_objective(task, tuning_sizes(task$model)[["scan"]])$objective
  last <- length(point)
  slope <- function(shift) {
    kernel <- planned_kernel(plan, plan$unit * exp(point[-last] + shift[1]))
    tied_slope(log_slopes(objective(kernel, exp(point[last] + shift[2]), TRUE), plan))
  }
  differences <- (cbind(slope(c(0.05, 0)), slope(c(0, 0.05))) - slope(c(0, 0))) / 0.05
  if (all(is.finite(differences))) {
    parts <- eigen(differences + t(differences), symmetric = TRUE)
    parts$vectors %*% (pmax(abs(parts$values) / 2, 1e-3) * t(parts$vectors))
  }
}

# A wide bandwidth with a tiny lambda leans on frequencies too rare for the features to draw, so the
# bandwidths' scale is chosen again with the features themselves.
retune_for_features <- function(task, found) {
  task$model$rank <- min(task$model$rank %||% 500, 500)
  task$ranges <- found$ranges
  task$ranges$smooth <- FALSE
  task$by_features <- TRUE
  if (task$criterion$name == "reml") {
    task$criterion$name <- "loo"
  }
  plan <- found$plan
  plan$ties <- list(rep(1L, length(plan$free)))
  last <- length(found$point)
  starts <- lapply(0:3, function(k) found$point + k * replace(rep(-0.4, last), last, 2))
  refined <- search_on(task, plan, 1200, start = starts, steps = 4)
  refined$shape <- found$shape
  refined
}

# `tune()` on `size` rows. At the last size, a search from a `start` may score patches instead.
search_on <- function(
  task,
  plan,
  size,
  start = NULL,
  steps = NULL,
  penalty = NULL,
  curvature = NULL
) {
  last <- size == tuning_sizes(task$model)[["last"]]
  if (last && !is.null(start) && is.null(plan$candidates) && uses_patches(task)) {
    point <- if (is.list(start)) start[[1]] else start
    scored <- patch_objective(task, planned_kernel(plan, plan$unit * exp(point[-length(point)])))
  } else {
    scored <- sample_objective(task, size)
  }
  rows <- scored$rows
  lambda <- task$lambda
  settings <- list(
    multiples = task$ranges$multiples,
    extra = list(name = "lambda", values = lambda, range = if (is.null(lambda)) task$ranges$lambda),
    gradient = has_gradient(task$model) && task$ranges$smooth,
    precision = if (rows <= 300) {
      1e-7
    } else if (rows <= 1500) {
      3e-5
    } else {
      2e-4
    },
    start = start,
    steps = steps,
    penalty = penalty,
    curvature = if (has_valley(task) && is.null(penalty)) curvature %||% usual_curvature
  )
  found <- tune(plan, scored$objective, settings, task$job)
  if (!is.finite(found$score)) {
    abort(
      "numerical",
      "No setting has a finite `criterion`. Use another, a larger `lambda`, or more rows; if ",
      "`kernel` may not be positive definite, use `penalty = \"coef\"`."
    )
  }
  c(found, list(rows = rows, ranges = task$ranges))
}

# The trials of two searches. Scores compare only among the same `rows`.
stack_tuning <- function(first, second) {
  tables <- lapply(list(first, second), function(found) {
    table <- found$tuning
    table$rows <- table$rows %||% found$rows
    table
  })
  names <- union(names(tables[[1]]), names(tables[[2]]))
  names <- c(setdiff(names, c("rows", "score")), "rows", "score")
  table <- do.call(
    rbind,
    lapply(tables, function(table) {
      table[setdiff(names, names(table))] <- NA
      table[names]
    })
  )
  rownames(table) <- NULL
  if (length(unique(table$rows)) == 1) table[names != "rows"] else table
}

# Distances grow with the root of the number of columns. The least lambda keeps the rounding error
# of a prediction below 1e-8 of the noise.
ridge_ranges <- function(task, plan) {
  if (is_polynomial(task$model)) {
    return(polynomial_ranges(task$model$map$variances))
  }
  reach <- sqrt(max(1, tabulate(plan$slots$leaf[plan$free])))
  narrowest <- if (reach < 1.5) 0.03 else 0.1
  values <- plan$candidates[[1]] %||% (reach * plan$unit)
  size <- kernel_size_on(task, planned_kernel(plan, values)) / task$count
  rows <- min(task$count, 2500)
  list(
    multiples = search_range(
      narrowest * reach,
      3 * reach,
      if (reach < 1.5) 5 else 4,
      lower = reach * min(0.01, 1 / rows),
      upper = 30 * reach
    ),
    lambda = search_range(
      1e-5 * size,
      10 * size,
      4,
      lower = 2e-8 * sqrt(rows) * size / if (has_spline(plan$kernel)) 100 else 1,
      upper = 1e4 * task$count * size
    ),
    smooth = has_smooth_bandwidths(plan$kernel) && all(task$lambda > 1e-9 * size)
  )
}

# Each feature leaves the fit as lambda passes its variance, so the scan visits every decade.
polynomial_ranges <- function(variances) {
  ends <- range(variances) * c(1e-4, 100)
  list(
    multiples = search_range(1, 1, 1),
    lambda = search_range(
      ends[1],
      ends[2],
      ceiling(diff(log10(ends))),
      1e-8 * ends[1],
      1e4 * ends[2]
    ),
    smooth = FALSE
  )
}

has_smooth_bandwidths <- function(kernel) {
  !any(vapply(distance_leaves(kernel), `[[`, "", "type") %in% c("triangular", "sinc"))
}

# The scale on which the penalty competes with the kernel's values.
kernel_size_on <- function(task, kernel) {
  design <- task$design
  x <- design$x[scattered(nrow(design$x), 5000), , drop = FALSE]
  size <- mean(abs(core_gram_diagonal(model_spec(task$model, design, kernel), x, task$job)))
  if (size == 0) {
    1
  } else if (task$model$penalty == "coef") {
    10 * size^2
  } else {
    size
  }
}

too_few_to_tune <- function(task) {
  x <- task$design$x
  fixed <- ncol(unpenalised_basis(task$model$basis, x[1, , drop = FALSE]))
  too_tied <- fixed > 1 && max(distinct_row_ids(x)) <= fixed
  too_tied || nrow(x) < fixed + if (task$criterion$name == "aicc") 4 else 3
}

guess_settings <- function(task, plan) {
  warn(
    "rows",
    "With ",
    count_of(max(distinct_row_ids(task$design$x)), "distinct row"),
    " there are too few to cross-validate, so the settings are rules of thumb. Give ",
    "`bandwidth` and `lambda` to choose them yourself."
  )
  values <- plan$candidates[[1]] %||% (plan$unit * sqrt(length(plan$free)))
  list(
    kernel = planned_kernel(plan, values),
    extra = task$lambda[1] %||% exp(task$ranges$lambda$grid[3]),
    guessed = TRUE
  )
}
