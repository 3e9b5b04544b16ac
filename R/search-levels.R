# The one search of the likelihood. It passes through stages (R/search-stage.R) of rising fidelity.
# Each starts from the last one's answer, takes Newton steps, and then tries some moves
# (R/search-moves.R). Which stages there are depends on the model's structure and size alone.

# The best evaluation of the last stage. `start` is an earlier answer for rows like these.
maximise_likelihood <- function(problem, parameters, start = NULL) {
  found <- start
  visit <- function(stage) {
    if (!is.null(stage)) {
      found <<- require_finite(search_stage(stage, found, found$parameters %||% parameters))
    }
  }
  on_nodes <- first_nodes_stage(problem, parameters)
  by_neighbors <- uses_neighbors(problem, parameters)
  if (!is.null(on_nodes)) {
    # Each value of a correlation needs a new pass over the rows. Where those are many, a sample
    # finds it, the kernel is searched at that value, and both are finished together.
    is_costly <- !is.null(problem$design$correlation) &&
      nrow(on_nodes$design$x) > most_exact_rows_by_choice
    if (is_costly && is.null(start)) {
      visit(nodes_stage(problem, on_nodes$most_nodes, most_exact_rows_by_choice))
    }
    is_correlation <- function(table) table$role %in% c("rho", "share")
    visit(c(on_nodes, keeps = if (is_costly) is_correlation))
    if (is_costly) {
      visit(replace(found$stage, c("keeps", "moves"), list(NULL)))
    }
    while (!is.null(finer <- finer_nodes_stage(found))) {
      visit(finer)
    }
    if (by_neighbors) {
      found <- with_detail_beyond_nodes(found)
    }
  } else {
    stages <- sample_stages(problem, by_neighbors)
    lapply(if (is.null(start)) stages else utils::tail(stages, !by_neighbors), visit)
    if (by_neighbors) {
      found <- search_by_neighbors(problem, found)
    }
  }
  found <- with_group_variances(found)
  visit(multinomial_stage(found))
  if (has_linear_terms(problem$design)) {
    last <- unconfounded_stage(found)
    continuing_log(problem$history, found, !is.null(last$dispersion), function() visit(last))
  }
  found
}

require_finite <- function(evaluation) {
  if (!is.finite(evaluation$score)) {
    abort(
      "numerical",
      "No setting has a finite `criterion`. Use another, a larger `lambda`, or more rows; if ",
      "`kernel` may not be positive definite, use `penalty = \"coef\"`."
    )
  }
  evaluation
}

# The table that the likelihood searches. Where a criterion will have the last word, a given lambda
# need not be the ratio of noise to signal that the likelihood would take it for.
likelihood_parameters <- function(problem, forms = first_forms(problem$terms)) {
  lambda <- if (!refines_by_criterion(problem)) problem$lambda
  parameters <- with_periods(ridge_parameters(problem, forms, lambda), problem)
  if (is_structural(parameters$kernel)) {
    return(with_structural_ranges(parameters, problem))
  }
  with_ranges(parameters, problem)
}

# A move for only the tables, or else for only the curves and maps.
for_tables <- function(move, tables = TRUE) {
  function(stage, best, term) {
    if (is_table(stage$problem$terms[[term]]) == tables) move(stage, best, term) else best
  }
}

for_curves <- function(move) for_tables(move, FALSE)

# Exact stages on ever more rows. An evaluation costs their cube, so a curve's form is chosen on the
# first sample, and a table's on the second. The last only finishes, and gives way to neighbours
# for a curve or a map whose form is open.
sample_stages <- function(problem, by_neighbors) {
  n_rows <- nrow(problem$pooled$design$x)
  if (problem$model$algorithm == "kalman") {
    return(list(new_stage(problem, "exact")))
  }
  if (problem$model$algorithm == "structural") {
    return(structural_stages(problem))
  }
  sizes <- c(first = first_sample_rows, middle = middle_sample_rows, last = largest_sample(problem))
  sizes <- pmin(sizes, n_rows)
  what <- paste("Tuning on", count_of(sizes[["last"]], "row"))
  require_memory(2.5 * 8 * sizes[["last"]]^2, problem$job, what, "Give `bandwidth` and `lambda`")
  has_tables <- any(vapply(problem$terms, is_table, NA))
  is_scanned <- length(problem$terms) == 1 && !has_tables && is.null(problem$design$correlation)
  by_metric <- problem$search == "metric"
  if (!has_tables && !by_metric) {
    sizes[["middle"]] <- sizes[["first"]]
    sizes[["last"]] <- sizes[[if (by_neighbors && is_open_map(problem)) "first" else "last"]]
  }
  lapply(unique(sizes), function(size) {
    moves <- sample_moves(size == sizes, is_scanned, by_metric && size >= sizes[["middle"]])
    stage <- if (is.null(problem$design$correlation)) {
      new_stage(problem, "exact", size)
    } else {
      nodes_stage(problem, most_curve_nodes, size)
    }
    replace(stage, c("moves", "steps"), list(moves, if (size == sizes[["middle"]]) 10 else 8))
  })
}

# The moves for a sample that `is` the first, middle or last. A curve that `is_scanned` has been
# tried narrow on the first already.
sample_moves <- function(is, is_scanned, by_metric) {
  c(
    revive_groups,
    if (is[["first"]]) c(try_periods, try_scattered),
    if (if (is[["first"]]) !is_scanned else is[["last"]]) try_narrower,
    if (is[["first"]] || is[["last"]]) for_curves(try_forms),
    if (is[["last"]]) c(try_stripes, try_warp),
    if (is[["middle"]]) c(recall_predictors, for_tables(try_forms)),
    if (by_metric) learn_metric,
    if (is[["last"]]) c(try_noisier, try_rougher_forms, drop_predictors, try_without_season)
  )
}

# Working rows and correlated errors make an evaluation cost several times as much.
largest_sample <- function(problem) {
  is_cheap <- has_one_solve(problem$model) && is.null(problem$design$correlation)
  if (is_cheap) last_sample_rows else middle_sample_rows
}

is_open_map <- function(problem) !is.null(problem$terms[[1]]$open) && !is_table(problem$terms[[1]])

# A stage on the nodes of at most `size` rows, where a curve has at most `most`. That may have a
# number for each term.
nodes_stage <- function(problem, most, size = Inf, forms = NULL) {
  moves <- c(
    revive_groups,
    try_periods,
    try_scattered,
    try_narrower,
    try_wider,
    try_forms,
    try_stripes,
    try_warp,
    try_rougher_forms,
    try_without_season
  )
  stage <- new_stage(problem, "nodes", size, moves = moves, steps = 30, most_nodes = most)
  stage <- with_nodes(stage, forms)
  n_nodes <- sum(lengths(stage$nodes$blocks))
  if (n_nodes > most_nodes) {
    abort(
      "limit",
      "The terms have ",
      format_count(n_nodes),
      " levels and nodes in all, and the limit is ",
      format_count(most_nodes),
      ". For a factor of many levels, use `noise = noise_groups()` in place of its `k()`."
    )
  }
  require_memory(8 * 8 * n_nodes^2, problem$job, "Tuning these terms", "Use fewer terms or levels")
  stage
}

# Nodes follow the warps of any `forms`.
with_nodes <- function(stage, forms) {
  problem <- stage$problem
  terms <- problem$terms
  for (j in seq_along(forms)) {
    terms[[j]]$warps <- forms[[j]]$warps
  }
  nodes <- place_nodes(terms, stage$model, stage$design, stage$most_nodes, problem$job)
  replace(stage, "nodes", list(nodes))
}

# Nodes serve all the rows at once, for terms in one or two numbers. A single map has neighbours,
# which see finer detail, and so has a single curve by least squares. NULL where nodes do not serve,
# or are no fewer than the rows of an exact stage.
first_nodes_stage <- function(problem, parameters) {
  design <- problem$design
  if (problem$model$algorithm == "structural") {
    return(NULL)
  }
  dimensions <- vapply(problem$terms, term_dimension, 0, design)
  is_correlated <- !is.null(design$correlation)
  is_plain <- is_one_surface(design) && is_least_squares(problem$model)
  suits <- all(
    !is_plain,
    dimensions <= if (length(dimensions) > 1 || is_correlated) 2 else 1,
    is_correlated || all(design$recipe$columns$kind != "object", is.null(problem$pooled$groups)),
    !vapply(problem$terms, is_table, NA) | dimensions == 0,
    is_correlated ||
      exact_model(problem$model, kernel_at(parameters), design)$algorithm != "polynomial"
  )
  stage <- if (suits) {
    nodes_stage(problem, problem$n_nodes %||% curve_node_count(length(dimensions)))
  }
  n_rows <- nrow(problem$pooled$design$x)
  if (
    is_correlated ||
      n_rows > min(sum(lengths(stage$nodes$blocks)), largest_sample(problem))
  ) {
    stage
  }
}

# The stage with four times the nodes for each curve that was `found` to need them, if any does.
finer_nodes_stage <- function(found) {
  stage <- found$stage
  is_coarse <- are_coarse_terms(found) & stage$most_nodes < most_curve_nodes
  if (any(is_coarse)) {
    most <- pmin(ifelse(is_coarse, 4, 1) * stage$most_nodes, most_curve_nodes)
    finer <- nodes_stage(stage$problem, most, forms = found$parameters$forms)
    # Uneven detail would have shown on the first nodes, where a search for it costs far less.
    replace(finer, "starts_no_warp", TRUE)
  }
}

are_coarse_terms <- function(found) {
  values <- likelihood_of(found$stage, found)$found[[1]]$node_values
  outgrow_nodes(found$stage$nodes, values, found$noise)
}

# A sample has no close pairs, so it takes fine detail for noise. Vecchia's likelihood sees every
# scale that the rows do. A fit of a given rank could not express that detail. The corrected AIC and
# a user's groups have no local form, and a criterion that is named gains more from being exact.
uses_neighbors <- function(problem, parameters) {
  model <- problem$model
  criterion <- problem$criterion
  most <- if (!isTRUE(criterion$by_likelihood)) {
    most_exact_rows_by_choice
  } else if (is_open_map(problem)) {
    middle_sample_rows
  } else {
    last_sample_rows
  }
  all(
    nrow(problem$pooled$design$x) > most,
    length(problem$terms) == 1,
    is.null(problem$design$correlation),
    problem$chooses_solver ||
      model$solver %in% c("direct", "cg", "vecchia") && model$penalty == "rkhs",
    !model$algorithm %in% c("kalman", "structural"),
    criterion$name != "aicc",
    is.null(problem$pooled$groups),
    is.null(parameters$candidates$bandwidth),
    any(parameters$table$searched),
    has_neighbors(parameters$kernel)
  )
}

neighbors_stage <- function(problem, metric, extent, moves = NULL, ...) {
  new_stage(problem, "vecchia", metric = metric, extent = extent, moves = moves, steps = 6, ...)
}

# The kernel that finds the neighbours, while finer detail is still looked for.
exploring_kernel <- function(found) {
  rows <- searched_rows(found$parameters)
  if (!length(rows) %in% 1:3 || has_open_parts(found$parameters, 1)) {
    return(found$kernel)
  }
  widths <- alike_multiples(found, rows) * found$parameters$table$unit[rows]
  kernel_at(found$parameters, replace(found$theta, rows, widths))
}

# Vecchia's stages: on some of the rows at each scale, then on all, then with close rows pooled.
search_by_neighbors <- function(problem, found) {
  moves <- c(
    try_narrower,
    try_broad_part,
    for_curves(try_forms),
    try_stripes,
    try_warp,
    for_curves(try_rougher_forms)
  )
  some <- neighbors_stage(problem, exploring_kernel(found), "some", moves)
  if (is_explained(some, found)) {
    last <- utils::tail(sample_stages(problem, FALSE), 1)[[1]]
    return(if (nrow(last$design$x) > found$rows) search_stage(last, found) else found)
  }
  found <- search_stage(some, found)
  design <- problem$pooled$design
  sizes_for <- function(extent) likelihood_sizes(nrow(design$x), ncol(design$x), extent)
  # With one kernel for both, only all the rows give fine detail its due against the trend.
  is_named <- is.null(problem$terms[[1]]$open)
  has_more <- sizes_for("some")$neighbors < sizes_for("all")$neighbors ||
    found$rows < nrow(design$x) && sizes_for("some")$rows < sizes_for("all")$rows
  if (has_more) {
    is_settled <- is_table(problem$terms[[1]]) || isTRUE(found$parameters$forms[[1]]$broad)
    metric <- if (is_settled && !is_named) found$kernel else exploring_kernel(found)
    moves <- c(if (is_named) try_narrower, try_broad_part)
    found <- search_stage(neighbors_stage(problem, metric, "all", moves), found)
  }
  last <- if (has_state_space(found$kernel, problem)) {
    new_stage(problem, "exact")
  } else {
    pooled_stage(found)
  }
  if (is.null(last)) found else replace(search_stage(last, found), "by_neighbors", TRUE)
}

# Where the neighbours predict the rows to three digits, no detail is left to find. The likelihood
# would only narrow the bandwidths, to get round the floor under lambda.
is_explained <- function(stage, found) {
  is_least_squares(stage$problem$model) &&
    maximise(stage, found$parameters, list(found$theta), ties = NULL)$score <
      1e-6 * mean(centred_response(stage$model, stage$design)^2)
}

# NULL where few rows would be pooled. A pool has one value of each predictor, so no linear terms.
pooled_stage <- function(found) {
  stage <- found$stage
  problem <- stage$problem
  pool <- if (ncol(stage$design$x) <= most_screened_columns && !has_linear_terms(stage$design)) {
    model <- exact_model(stage$model, found$kernel, problem$design)
    widest_pool(model, stage$systems[[1]]$design, stage_mu(stage, found$lambda), problem$job)
  }
  if (!is.null(pool)) neighbors_stage(problem, found$kernel, "all", pool = pool)
}

# Nodes cannot show a curve's detail between one and the next. Where neighbours find some, they take
# over the search.
with_detail_beyond_nodes <- function(found) {
  problem <- found$stage$problem
  rows <- searched_rows(found$parameters)
  if (length(rows) != 1 || isTRUE(found$stage$nodes$terms[[1]]$exact)) {
    return(found)
  }
  some <- search_stage(neighbors_stage(problem, found$kernel, "some", c(try_narrower)), found)
  spacing <- 4 / length(found$stage$nodes$blocks[[1]])
  if (multiples_of(some)[rows] < 3 * spacing) search_by_neighbors(problem, some) else found
}

# A multinomial's own likelihood, from where the search of its first working rows ended. If that
# was on all the rows, a sample would lose their detail again, so only lambda moves.
multinomial_stage <- function(found) {
  stage <- found$stage
  problem <- stage$problem
  if (is_multinomial(problem$model$family) && is.null(stage$folds)) {
    if (stage$engine == "vecchia") {
      stage <- new_stage(problem, "exact", largest_sample(problem), ties = "lambda")
    }
    replace(stage, c("by_class", "moves", "has_working_rows"), list(TRUE, NULL, FALSE))
  }
}

# The search allows counts more dispersion than their family has, which can take up what belongs to
# the groups. The fit has the family's own, so the groups' variances are found again at that. Then
# the curves get another turn, now that the groups have their share, and so do the groups.
with_group_variances <- function(found) {
  stage <- replace(found$stage, c("moves", "has_working_rows"), list(NULL))
  problem <- stage$problem
  random <- which(are_random_terms(problem$terms, problem$design))
  is_variance <- function(table) table$amplitude & table$term %in% random | table$role == "rho"
  table <- found$parameters$table
  rows <- table$searched & is_variance(table)
  if (is.null(problem$pooled$least_dispersion) || !any(rows)) {
    return(found)
  }
  of_groups <- c(stage, keeps = Negate(is_variance))
  of_groups$problem$pooled$estimates_dispersion <- FALSE
  at_own_dispersion <- function(found) {
    if (!isTRUE(found$stage$dispersion > 1)) {
      return(found)
    }
    # Near 0, a variance has no gradient to bring it back.
    found$theta[rows] <- pmax(found$theta * found$stage$dispersion, 0.03 * table$unit)[rows]
    search_stage(of_groups, found)
  }
  again <- at_own_dispersion(found)
  if (identical(again$theta, found$theta)) found else at_own_dispersion(search_stage(stage, again))
}
