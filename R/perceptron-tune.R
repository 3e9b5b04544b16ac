# Chooses the kernel and the epochs of `kernel_perceptron()` on held-out rows. The loss is noisy,
# and for the perceptron a step function, so a grid is scanned and not refined.

tune_descent <- function(design, kernels, bandwidth, search, method, job) {
  tables <- lapply(parameter_tables(kernels, bandwidth, design, search), with_descent_grid, design)
  chosen <- list(kernel = kernel_at(tables[[1]]), epochs = method$epochs)
  open_kernel <- has_choice(tables)
  open_epochs <- is.null(method$epochs) && method$loss != "perceptron"
  announce_constant_columns(tables[[1]])
  if (!open_kernel && !open_epochs) {
    return(chosen)
  }
  count <- nrow(design$x)
  if (count < 5) {
    warn_rule_of_thumb(count_of(count, "row"), c("bandwidth", "epochs"))
    return(list(kernel = chosen$kernel, epochs = if (open_epochs) 16 else method$epochs))
  }
  history <- new_history(job)
  if (open_kernel) {
    rows <- sample.int(count, min(count, most_descent_tuning_rows))
    splits <- held_out_splits(design_subset(design, rows))
    objective <- function(kernel, ...) {
      best_epochs(splits, kernel, method, 64, new_history(job))$score
    }
    chosen$tuned <- choose_kernel(tables, history, function(parameters) {
      tune(
        new_search(parameters, objective, history, notes = list(rows = length(rows))),
        ties = NULL
      )
    })
    if (!is.null(bandwidth)) {
      report_tuning(chosen$tuned)
    }
    chosen$kernel <- chosen$tuned$kernel
  }
  if (open_epochs) {
    job$stage("Choosing the epochs")
    splits <- held_out_splits(design)
    history$notes$rows <- count
    best <- best_epochs(splits, chosen$kernel, method, 256, history)
    chosen$epochs <- best$number
    chosen$tuned <- chosen$tuned %||% best
  }
  chosen$tuned$tuning <- history_table(history)
  label <- if (length(splits) == 1) "a held-out fifth" else "-fold cross-validation"
  chosen$criterion <- list(
    name = "folds",
    label = paste0(if (length(splits) > 1) length(splits), label)
  )
  chosen
}

# The parameter table with a grid in place of its search.
with_descent_grid <- function(parameters, design) {
  rows <- searched_rows(parameters)
  if (length(rows) > 0) {
    units <- list(typical_bandwidths(parameters))
    if (parameters$search == "auto") {
      units <- c(units, range_bandwidths(parameters, design))
    }
    multiples <- 2^seq(if (length(rows) == 1) -6 else -4, 1)
    parameters$candidates$bandwidth <- do.call(
      c,
      lapply(multiples, function(by) lapply(units, `*`, by))
    )
    parameters <- with_rows(parameters, rows, searched = FALSE, listed = TRUE, value = units[[1]])
  }
  parameters
}

# Five folds of a small design, or one of a large one. Copies of a row stay together.
held_out_splits <- function(design) {
  units <- duplicate_groups(design) %||% seq_len(nrow(design$x))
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

# The best of 1, 2, 4, ... epochs, until the held-out loss stops falling, or else the given number.
best_epochs <- function(splits, kernel, method, most, history) {
  job <- history$job
  learners <- lapply(splits, function(split) {
    new_learner(split$train, kernel, method, job, split$order)
  })
  doubles <- is.null(method$epochs) && method$loss != "perceptron"
  score <- function(epochs) {
    learners <<- lapply(
      learners,
      run_epochs,
      if (doubles) ceiling(epochs / 2) else method$epochs,
      job
    )
    totals <- mapply(held_out_loss, learners, splits, MoreArgs = list(job = job))
    sum(totals) / sum(unlist(lapply(splits, `[[`, "weights")))
  }
  minimise_whole(logging_scores(score, "epochs", history), 2^(0:log2(most^doubles)), 2, gain = 0.01)
}

held_out_loss <- function(learner, split, job) {
  used <- rowSums(learner$coefs != 0) > 0
  coefs <- learner$coefs[used, , drop = FALSE]
  scores <- core_gram_times(learner$spec, split$test$x, learner$x[used, , drop = FALSE], coefs, job)
  sum(split$weights * core_losses(learner$plan$loss, t(scores), descent_targets(split$test)))
}

# The epochs are tried after the kernel, on other splits, and stand only where it was not tuned.
before_epochs <- function(tuning) {
  if (anyNA(tuning$epochs)) tuning[is.na(tuning$epochs), names(tuning) != "epochs"] else tuning
}
