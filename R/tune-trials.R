# The log of a fit's trials. Its `notes` go into every entry from now on.
new_trials <- function(job) list2env(list(job = job, entries = list(), notes = NULL))

log_trial <- function(trials, entry) {
  trials$entries[[length(trials$entries) + 1]] <- c(entry, trials$notes)
}

# A function like `scores(numbers)` that logs its trials of the parameter `name`.
logging_scores <- function(scores, name, trials, fixed = NULL) {
  force(scores)
  function(numbers) {
    found <- scores(numbers)
    for (j in seq_along(numbers)) {
      score <- if (is.na(found[j])) Inf else found[j]
      log_trial(trials, c(fixed, stats::setNames(list(numbers[j], score), c(name, "score"))))
    }
    found
  }
}

# `fit$tuning`. A note that is the same for every trial is left out.
trial_table <- function(trials) {
  entries <- unique(trials$entries)
  if (length(entries) == 0) {
    return(NULL)
  }
  present <- unique(unlist(lapply(entries, names)))
  last <- c("criterion", "rows", "score")
  names <- intersect(c("kernel", setdiff(present, last), last), present)
  cells <- unlist(lapply(entries, `[`, names), recursive = FALSE, use.names = FALSE)
  cells[lengths(cells) == 0] <- NA
  table <- lapply(split(cells, factor(names, names)), unlist)
  alike <- names %in% c("kernel", "criterion", "rows") & lengths(lapply(table, unique)) == 1
  list2DF(table[!alike])
}

# Puts the scores of some `entries` on the scale where `from` is `to`.
rescale_trials <- function(trials, entries, from, to) {
  trials$entries[entries] <- lapply(trials$entries[entries], function(entry) {
    replace(entry, "score", if (is.finite(from + to)) to * (entry$score / from) else Inf)
  })
}
