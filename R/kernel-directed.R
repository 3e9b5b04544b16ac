# The leaf on the length of `t(directions) %*% u`, where u = (x - z) / bandwidth. Rows are centred
# at `origin` before they are projected, so that they lose no digits. Its names say which
# predictor each row of `directions` belongs to.
directed_kernel <- function(leaf, directions, origin) {
  new_kernel("directed", TRUE, TRUE, parts = list(leaf), directions = directions, origin = origin)
}

is_directed <- function(kernel) {
  kernel$type == "directed" || any(vapply(kernel$parts, is_directed, NA))
}

directed_spec <- function(node, part, columns) {
  if (length(part$columns) != nrow(node$directions)) {
    abort(
      "kernel",
      "`kernel` has directions in ",
      count_of(nrow(node$directions), "predictor"),
      "."
    )
  }
  count <- ncol(node$directions)
  directions <- matrix(0, length(columns$name), count)
  order <- unname(per_column(
    stats::setNames(seq_along(node$origin), names(node$origin)),
    part$columns,
    columns,
    "kernel"
  ))
  directions[part$columns, ] <- part$scales * node$directions[order, , drop = FALSE]
  # Only the bandwidths' common multiple is searched, so one of them takes the whole gradient.
  place <- list(
    index = seq_len(count),
    positions = rep(part$positions[which.max(part$scales)], count)
  )
  list(
    type = "directed",
    parts = list(columns_spec(part$type, place, logical(count))),
    directions = directions,
    origin = replace(numeric(length(columns$name)), part$columns, node$origin[order])
  )
}
