# Chooses the kernel and the epochs of `kernel_perceptron()` on held-out rows. The loss is noisy,
# and for the perceptron a step function, so a grid is scanned and not refined.

most_descent_tuning_rows <- 4000

tune_descent <- function(design, kernels, bandwidth, search, method, job) {
  plans <- lapply(bandwidth_plans(kernels, bandwidth, design, search), with_descent_grid, design)
  chosen <- list(kernel = first_guess(plans[[1]]), epochs = method$epochs)
  open_kernel <- has_choice(plans)
  open_epochs <- is.null(method$epochs) && method$loss != "perceptron"
  announce_constant_columns(plans[[1]])
  if (!open_kernel && !open_epochs) {
    return(chosen)
  }
  count <- nrow(design$x)
  if (count < 5) {
    warn(
      "rows",
      "With ",
      count,
      " rows there are too few to cross-validate, so the settings are rules of ",
      "thumb. Give `bandwidth` and `epochs` to choose them yourself."
    )
    return(list(kernel = chosen$kernel, epochs = if (open_epochs) 16 else method$epochs))
  }
  if (open_kernel) {
    rows <- sample.int(count, min(count, most_descent_tuning_rows))
    splits <- held_out_splits(design_subset(design, rows))
    objective <- function(kernel, ...) min(held_out_curve(splits, kernel, method, 64, job)$score)
    chosen$tuned <- choose_kernel(plans, function(plan) tune(plan, objective, list(), job))
    if (!is.null(bandwidth)) {
      report_tuning(chosen$tuned)
    }
    chosen$kernel <- chosen$tuned$kernel
  }
  if (open_epochs) {
    job$stage("Choosing the epochs")
    splits <- held_out_splits(design)
    curve <- held_out_curve(splits, chosen$kernel, method, 256, job)
    chosen$epochs <- curve$epochs[which.min(curve$score)]
    chosen$tuned <- chosen$tuned %||% list(tuning = curve, score = min(curve$score))
  }
  label <- if (length(splits) == 1) "a held-out fifth" else "-fold cross-validation"
  chosen$criterion <- list(
    name = "folds",
    label = paste0(if (length(splits) > 1) length(splits), label)
  )
  chosen
}

first_guess <- function(plan) {
  planned_kernel(plan, if (is.null(plan$unit)) plan$candidates[[1]] else typical_bandwidths(plan))
}

with_descent_grid <- function(plan, design) {
  if (is.null(plan$candidates) && length(plan$free) > 0) {
    typical <- typical_bandwidths(plan)
    shapes <- list(typical)
    if (plan$search == "auto" && length(typical) > 1) {
      ranges <- apply(design$x, 2, function(values) diff(range(values)))[plan$slots$column[
        plan$free
      ]]
      # Ranges are worth a try where they disagree with the spreads, as for pixels.
      ratios <- plan$unit / ranges
      if (max(ratios) > 3 * min(ratios)) shapes[[2]] <- ranges * sqrt(sum(ratios^2))
    }
    multiples <- 2^seq(if (length(typical) == 1) -6 else -4, 1)
    plan$candidates <- do.call(c, lapply(multiples, function(by) lapply(shapes, `*`, by)))
  }
  plan
}

# Five folds of a small design, or one of a large one. Copies of a row stay together.
held_out_splits <- function(design) {
  units <- copied_rows(design) %||% seq_len(nrow(design$x))
  folds <- sample(rep_len(1:5, max(units)))[units]
  lapply(seq_len(if (length(units) > 500) 1 else max(folds)), function(fold) {
    kept <- which(folds != fold)
    list(
      train = design_subset(design, kept),
      order = sample.int(length(kept)),
      test = design_subset(design, which(folds == fold)),
      weights = design_weights(design)[folds == fold]
    )
  })
}

# The held-out loss after the given epochs, or after 1, 2, 4, ... until it stops falling.
held_out_curve <- function(splits, kernel, method, most, job) {
  learners <- lapply(splits, function(split) {
    new_learner(split$train, kernel, method, job, split$order)
  })
  doubles <- is.null(method$epochs) && method$loss != "perceptron"
  runs <- if (doubles) as.list(diff(c(0, 2^(0:log2(most))))) else list(method$epochs)
  scores <- numeric()
  for (epochs in runs) {
    learners <- lapply(learners, run_epochs, epochs, job)
    totals <- mapply(held_out_loss, learners, splits, MoreArgs = list(job = job))
    scores <- c(scores, sum(totals) / sum(unlist(lapply(splits, `[[`, "weights"))))
    if (length(scores) > 1 && scores[length(scores)] >= 0.99 * scores[length(scores) - 1]) break
  }
  list2DF(list(epochs = 2^(seq_along(scores) - 1), score = scores))
}

held_out_loss <- function(learner, split, job) {
  used <- rowSums(learner$coefs != 0) > 0
  coefs <- learner$coefs[used, , drop = FALSE]
  scores <- core_gram_times(learner$spec, split$test$x, learner$x[used, , drop = FALSE], coefs, job)
  sum(split$weights * core_losses(learner$plan$loss, t(scores), descent_targets(split$test)))
}
