# The variable kernel estimate of Breiman, Meisel and Purcell (1977): each row's bandwidth is its
# distance to the k-th other row.

# The `kernel` holds the median bandwidth, and `multiples` each row's multiple of that.
neighbor_density <- function(design, kernel, k, tune, criterion, search, bounds, history) {
  job <- history$job
  require_rows(design)
  require_neighbors(k, nrow(design$x) - 1)
  columns <- design$recipe$columns
  units <- if (is.null(kernel$bandwidth)) {
    neighbor_units(design, search)
  } else {
    per_column(kernel$bandwidth, seq_along(columns$name), columns)
  }
  index <- neighbor_index(design$x, columns, units)
  if (nrow(index$points) == 1) {
    refuse_constant(design)
  }
  require_integrable(kernel, sum(is.finite(units)))
  if (is.null(kernel$bandwidth)) {
    announce_constant_columns(list(constant = names(units)[is.infinite(units)]))
  }
  mixture_for <- function(k) {
    job$stage(paste("Finding", count_of(k, "neighbour")))
    distances <- neighbor_bandwidths(index, k, job)[, 1]
    kernel$bandwidth <- units * stats::median(distances)
    new_mixture(design, kernel, bounds, distances / stats::median(distances))
  }
  tuned <- if (tune) {
    tune_density_neighbors(design, mixture_for, k, criterion, history)
  } else {
    list(k = k)
  }
  c(mixture_for(tuned$k)[c("kernel", "multiples")], tuned)
}

tune_density_neighbors <- function(design, mixture_for, candidates, criterion, history) {
  if (criterion$name %in% c("lscv", "normal")) {
    abort("argument", "`bw_neighbors()` chooses `k` by likelihood. Use `criterion = \"loo\"`.")
  }
  if (criterion$name != "folds") {
    cells <- tied_cells(design$x)
    criterion <- resolve_criterion("loo", design)
    if (!is.null(cells)) criterion <- with_duplicates_together(criterion, cells)
  }
  n <- nrow(design$x)
  scored <- without_point_masses(tied_cells(design$x)) %||% seq_len(n)
  rows <- scored[validation_rows(design_subset(design, scored), criterion, 2000)]
  largest <- min(n - 1, max(100, min(2000, 5e7 %/% n)))
  score <- function(k) likelihood_score(mixture_for(k), criterion, rows, history$job)
  rungs <- if (is.null(candidates)) {
    whole_ladder(min(2, largest), largest, 1.4)
  } else {
    list(candidates)
  }
  best <- minimise_whole(logging_scores(function(k) vapply(k, score, 0), "k", history), rungs, 3.5)
  if (!is.finite(best$score)) {
    refuse_empty_windows()
  }
  if (!is.null(candidates)) {
    warn_if_outermost(cbind(candidates), best$number, "k")
  } else if (best$number == largest && largest < n - 1) {
    warn("limit", "`k` is the largest that is searched. List larger values in `bw_neighbors()`.")
  }
  list(k = best$number, score = best$score, criterion = criterion, rows = min(n, 2000))
}
