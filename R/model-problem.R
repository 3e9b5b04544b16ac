# A *problem* is all that stays the same while a ridge fit is made:
#   design            the rows, with any correlation of their errors;
#   rows, n_rows      the rows to sum over (R/solver-rows.R), of which the design may be a sample;
#   model             the family, noise, intercept, penalty and solver (R/solver-class.R);
#   candidates        for each kernel to choose among, its terms (R/model-terms.R);
#   bandwidth, lambda, criterion, search   what the user asked for;
#   job, history      the job, and the log of evaluations.
ridge_problem <- function(design, model, request, job, data_source = NULL) {
  problem <- list(
    design = design,
    n_rows = row_count(design),
    job = job,
    history = new_history(job)
  )
  asked <- c("bandwidth", "lambda", "criterion", "search")
  problem[asked] <- request[asked]
  problem$candidates <- lapply(request$kernels, model_terms, design, is.null(request$lambda))
  problem$model <- planned_solver(with_response(model, design), problem, is_sharded(data_source))
  problem$rows <- ridge_rows(data_source, design, problem$model)
  require_solver_memory(problem$model, problem$n_rows, job)
  # Iterations that stand in for a factorisation must reach the same solution.
  if (
    all(model$solver == "auto", problem$model$algorithm == "cg", problem$n_rows <= most_direct_rows)
  ) {
    problem$job$cg_tolerance <- min(job$cg_tolerance, 1e-9)
  }
  problem$chooses_solver <- all(
    problem$model$solver == "auto",
    is.null(model$rank),
    model$penalty == "rkhs",
    !isTRUE(problem$rows$spread)
  )
  problem
}

# The rows where they are, or in memory for a fit that cannot be spread.
ridge_rows <- function(data_source, design, model) {
  if (!is_spread(data_source)) {
    return(local_rows(design))
  }
  decline <- function(...) decline_source(data_source, ...)
  if (is_sharded(data_source) && any(design$recipe$columns$kind == "object")) {
    decline("a kernel on strings or other objects", "Give `data` as a data frame")
  } else if (!is.null(design$additive) || !is.null(design$correlation)) {
    decline("`k()` terms or correlated `noise`", "They are fitted here")
  } else if (model$algorithm == "vecchia") {
    decline("Vecchia's solver", "Use `solver = \"nystrom\"`")
  } else if (is_approximate(model)) {
    return(c(source_rows(data_source, design), spread = TRUE))
  } else if (model$algorithm %in% c("kalman", "structural") && !is_sharded(data_source)) {
    decline("the linear-time solver", "That is faster here")
  } else {
    decline("an exact solver", "Use `solver = \"nystrom\"` or \"features\"")
  }
  local_rows(design)
}

# The problem for one of its candidates, with that one's `terms` and unpenalised functions.
with_candidate <- function(problem, terms) {
  design <- problem$design
  kernel <- sum_of_terms(lapply(terms, `[[`, "kernel"))
  problem$model$basis <- model_basis(kernel, problem$model$intercept, design)
  problem$terms <- lapply(terms, with_form_choices, counting_trials(problem))
  # Among several kernels, `bandwidth` goes to those that have room for it.
  has_room <- function(terms) {
    kernel <- sum_of_terms(lapply(terms, `[[`, "kernel"))
    anyNA(kernel_bandwidths(kernel, design$recipe$columns)$value)
  }
  if (!has_room(terms) && any(vapply(problem$candidates, has_room, NA))) {
    problem["bandwidth"] <- list(NULL)
  }
  problem
}

# The problem with what its search needs:
#   criterion   which leaves copies of a row out together;
#   pooled      the rows as the likelihood sees them (R/model-cells.R).
# Classes or counts that repeat are tuned as their table. That sees them all at little cost, and
# gives the same fit whichever way the data came.
for_tuning <- function(problem) {
  design <- problem$design
  model <- problem$model
  terms <- problem$candidates[[1]]
  # Rows of a group agree because of its effect, and their errors because they are correlated.
  grouped <- !is_least_squares(model) && any(are_random_terms(terms, design))
  copies <- NULL
  if (!grouped && is.null(design$correlation)) {
    problem$criterion <- guard_against_duplicates(problem$criterion, design)
    copies <- copies_to_pool(problem$criterion, design, model)
  }
  if (model$algorithm == "kalman") {
    kernels <- lapply(problem$candidates, function(terms) terms[[1]]$kernel)
    problem$criterion <- without_scored_outliers(problem$criterion, design, kernels)
  } else if (model$algorithm == "features") {
    problem$model$seed <- sample.int(.Machine$integer.max, 1)
  }
  alone <- is.null(c(copies, problem$criterion$groups, design$correlation)) && problem$rows$whole
  table <- if (alone) tabulated_design(design, model$family)
  if (!is.null(table)) {
    problem[c("design", "rows", "n_rows")] <- list(table, local_rows(table), nrow(table$x))
  }
  replace(problem, "pooled", list(pooled_rows(problem, copies)))
}

# The groups of rows that the likelihood takes for one observation each, or NULL. Copies would pass
# for data without noise. The plain likelihood, and groups that the user gave, leave the rows be.
copies_to_pool <- function(criterion, design, model) {
  if (criterion$name == "loo") {
    criterion$groups %||%
      if (isTRUE(criterion$auto) && is_least_squares(model)) rare_duplicates(design)
  } else if (criterion$name != "reml" && !isTRUE(criterion$given_groups)) {
    duplicate_groups(design)
  }
}

# The rows as the likelihood sees them, which are pooled here and nowhere else in the search.
#   design         the rows. Each group of `copies` is one observation, of their total weight;
#   n_rows         how many there are in all, if the design is a sample of shards;
#   groups         any that the user asked to leave out together;
#   total          mu = total * lambda, on any sample of these rows;
#   precision      that of one typical observation, in the units of mu;
#   n_copies       the observations for each row;
#   n_responses    the response's independent columns;
#   is_binary      whether the response tells only which of some classes an observation has.
# A family also has its `loss`, and says whether it `estimates_dispersion`.
pooled_rows <- function(problem, copies) {
  design <- problem$design
  y <- design$y
  pooled <- if (is_least_squares(problem$model)) {
    own <- if (is.null(copies)) design else pooled_design(design, copies)
    list(
      design = own,
      total = nrow(own$x),
      precision = 1 / mean_count(own),
      n_copies = mean_count(own)
    )
  } else {
    pooled_cells(problem, copies)
  }
  pooled$total <- as.double(pooled$total) * problem$n_rows / nrow(design$x)
  pooled$n_rows <- as.double(problem$n_rows) * nrow(pooled$design$x) / nrow(design$x)
  if (isTRUE(problem$criterion$given_groups)) {
    pooled$groups <- problem$criterion$groups[pooled$first %||% TRUE]
  }
  # The indicators of the classes add up to 1.
  pooled$n_responses <- if (is.factor(y)) {
    max(length(used_levels(y)) - 1, 1)
  } else {
    NCOL(pooled$design$y)
  }
  two_values <- is.vector(y) && all(y == y[1] | y == y[which.max(y != y[1])])
  c(
    pooled,
    is_binary = is.factor(y) ||
      two_values ||
      !is_least_squares(problem$model) && is_binomial(problem$model$family)
  )
}

# The design for summaries of the predictors, in which a row of many trials counts as many rows.
counting_trials <- function(problem) {
  trials <- problem$pooled[["trials"]]
  if (any(trials > 1)) replace(problem$design, "counts", list(trials)) else problem$design
}
