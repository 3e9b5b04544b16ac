# Rows that each stand for several. Sums see the counts as weights, and tuning sees the copies.

# The design with every copy. Of more than `most_repeated_rows` it has an even share, and remembers
# their `effective` number. `first` has each row's first copy.
repeated_design <- function(design) {
  counts <- design[["counts"]]
  if (is.null(counts)) {
    return(design)
  }
  each <- design_weights(design) / counts
  copies <- counts
  if (sum(counts) > most_repeated_rows) {
    sorted <- order(distinct_row_ids(design$x))
    ends <- round(cumsum(counts[sorted]) * most_repeated_rows / sum(counts))
    copies[sorted] <- diff(c(0, ends))
    design$effective <- sum(counts * each)^2 / sum(counts * each^2)
  }
  design[c("weights", "counts")] <- list(if (max(each) > min(each) * (1 + 1e-12)) each, NULL)
  design <- design_subset(design, rep(seq_along(copies), copies))
  design$first <- if (is.null(design$effective)) cumsum(copies) - copies + 1
  design
}

# The mixture in which each row's own centre is one of its copies. The others follow at the end.
with_single_copies <- function(mixture, counts) {
  several <- which(counts > 1)
  if (length(several) == 0) {
    return(mixture)
  }
  each <- (mixture$weights %||% 1) / counts
  mixture <- mixture_subset(mixture, c(seq_along(counts), several))
  mixture$weights <- c(each, (each * (counts - 1))[several])
  mixture
}
