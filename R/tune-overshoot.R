# How far a fit leaves the response's range between the rows, where no criterion looks.

most_overshoot <- 0.4

# Points scattered along the lines between pairs of rows. On them, a plane would stay within the
# response's range.
points_between <- function(design, count = 300) {
  rows <- copy_rows(design, ranked_rows(design))
  share <- function(root) (seq_len(count) * sqrt(root)) %% 1
  ends <- lapply(2:3, function(root) {
    design$x[rows[1 + floor(length(rows) * share(root))], , drop = FALSE]
  })
  ends[[1]] + outer(share(5), design$recipe$columns$kind == "numeric") * (ends[[2]] - ends[[1]])
}

share_beyond <- function(values, y) {
  if (max(y) == min(y)) 0 else max(max(values) - max(y), min(y) - min(values)) / (max(y) - min(y))
}
