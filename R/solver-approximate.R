# The approximate solvers. Nystrom's method keeps only the kernel functions at some of the rows, the
# centres (Williams and Seeger 2001). R/kernel-features.R has the random features.

nystrom_class <- function() approximate_class("nystrom", "Nystrom", choose_centres)

features_class <- function() {
  approximate_class(
    "features",
    "random Fourier features",
    function(model, design, rank, job) feature_map(model$kernel, design, rank, model$seed),
    columns = function(model, design, x) feature_columns(model$map, x),
    slopes = function(model, design, solution, x, job) {
      feature_slopes(model$map, x, solution$alpha[, ncol(solution$alpha)], job)
    },
    norms = feature_norms
  )
}

# `new_map(model, design, rank, job)` chooses at most `rank` functions.
approximate_class <- function(name, title, new_map, ...) {
  label <- function(fit) {
    rank <- format_count(fit$rank)
    if (isTRUE(fit$map$exact)) {
      return(paste0(title, "; exact, as the kernel matrix has rank ", rank))
    }
    paste0(title, "; approximate, of rank ", rank, convergence_fact(fit, ", solved to"))
  }
  with_rank <- function(model, design, rank, job) {
    require_memory(48 * rank^2, job, paste("A rank of", format_count(rank)), "Use a lower `rank`")
    model$map <- new_map(model, design, rank, job)
    replace(model, "rank", nrow(model$map$centres))
  }
  primal_class(name, label, with_rank = with_rank, ...)
}

# A uniform draw puts centres where the data are. Randomly pivoted Cholesky then thins it to those
# that add most, and stops early where fewer express the whole kernel.
choose_centres <- function(model, design, rank, job) {
  job$stage("Choosing centres")
  n_rows <- nrow(design$x)
  pool <- sample.int(n_rows, min(n_rows, if (model$penalty == "coef") rank else 3 * rank))
  if (model$penalty == "coef") {
    return(list(centres = design$x[pool, , drop = FALSE]))
  }
  matrix <- list(spec = model_spec(model, design), x = design$x[pool, , drop = FALSE])
  pivoted <- pivoted_cholesky(matrix, rank, 1e-11, job)
  if (length(pivoted$rows) == 0) {
    abort("kernel", "`kernel` is 0 on these data, so it has no centres. Use another kernel.")
  }
  require_semidefinite(pivoted, max(core_gram_diagonal(matrix$spec, matrix$x, job)))
  list(centres = matrix$x[pivoted$rows, , drop = FALSE])
}

# The lower triangle L for which k(x, centres) solve(t(L)) are orthonormal functions; NULL where the
# penalty is on the coefficients as they are.
map_whitener <- function(model, design, job) {
  if (model$algorithm != "nystrom" || model$penalty == "coef") {
    return(NULL)
  }
  gram <- core_gram(model_spec(model, design), model$map$centres, NULL, job)
  primal_factor(gram, 1e-13 * max(diag(gram)), job)
}
