# Samples of rows that draw no random numbers.

evenly_spaced <- function(count, most = 10000) {
  if (count <= most) seq_len(count) else round(seq(1, count, length.out = most))
}

# The middles of equal runs. The first and last rows are the hardest to predict, and a sample must
# not give them more than their share.
middles_of_runs <- function(count, most) {
  if (count <= most) seq_len(count) else ceiling((seq_len(most) - 0.5) * (count / most))
}

# Rows spread over 1:count by the golden ratio, which no period in the data's order can follow.
scattered <- function(count, size) {
  if (size >= count) {
    return(seq_len(count))
  }
  sort(unique(1 + floor(count * ((seq_len(size) * 0.6180339887498949) %% 1))))
}

# All the rows, or `most` that are spread evenly through their sorted order.
scored_rows <- function(x, most) {
  if (nrow(x) <= most) {
    seq_len(nrow(x))
  } else {
    order(distinct_row_ids(x))[evenly_spaced(nrow(x), most)]
  }
}

# At most `most` scattered observations, as rows that may repeat.
scattered_copies <- function(design, most) {
  rows <- copy_rows(design)
  rows[scattered(length(rows), most)]
}
