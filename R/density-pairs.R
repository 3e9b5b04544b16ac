# The plug-in rule needs only the differences between pairs of standardised rows: their `squares`,
# with a column per predictor, and each one's `mass`. `rows` counts the rows that went in,
# `effective` is their effective number, and `spacing` is that of the grid, if one was used. With
# bounds, the second of a pair may be a mirror image. `signed` adds the `differences` themselves.
pair_differences <- function(design, used, scales, bounds, job, signed = FALSE) {
  d <- sum(used)
  gridded <- d == 1 || (d == 2 && nrow(design$x) > 400)
  if (!gridded) {
    most <- min(1500, sqrt(6e6 / d)) / if (is.null(bounds)) 1 else 3
    design <- design_subset(design, scored_rows(design$x, floor(most)))
  }
  x <- if (all(used)) design$x else design$x[, used, drop = FALSE]
  scales <- lapply(scales, `[`, used)
  first <- list(x = x, weights = design$weights)
  second <- NULL
  if (!is.null(bounds)) {
    second <- mirror_images(x, bounds[, used, drop = FALSE], 5 * scales$scale, job)
    second$weights <- design$weights[second$row]
  }
  pairs <- if (gridded) {
    grid_pairs(first, second, scales, signed)
  } else {
    listed_pairs(first, second, scales$scale, job, signed)
  }
  c(pairs, rows = nrow(x), effective = effective_rows(design))
}

listed_pairs <- function(first, second, scale, job, signed = FALSE) {
  n <- nrow(first$x)
  all <- second %||% first
  count <- nrow(all$x)
  bytes <- 5 * 8 * ncol(all$x) * n * (count - n / 2)
  require_memory(bytes, job, "The plug-in rule", "Use `criterion = \"normal\"`")
  # Two rows of the data are listed once and count twice.
  left <- rep(seq_len(n), count - seq_len(n) + 1)
  right <- sequence(count - seq_len(n) + 1, seq_len(n))
  weights <- all$weights %||% rep(1, count)
  difference <- function(j) (all$x[left, j] - all$x[right, j]) / scale[j]
  differences <- vapply(seq_along(scale), difference, numeric(length(left)))
  list(
    differences = if (signed) differences,
    squares = pmin(differences^2, 1e30),
    mass = weights[left] * weights[right] * (1 + (right > left & right <= n)) / n^2,
    spacing = 0
  )
}

# Binned rows differ by whole steps of the grid, and the Fourier transform counts those all at once
# (Wand 1994). The grid leaves out far tails, which hold no curvature to speak of.
grid_pairs <- function(first, second, scales, signed = FALSE) {
  d <- ncol(first$x)
  x <- (second %||% first)$x
  extent <- if (d == 1) cbind(c(min(x), max(x))) else apply(x, 2, range)
  half <- scales$scale * if (d == 1) 200 else 10
  lower <- pmax(extent[1, ], scales$centre - half)
  width <- pmin(extent[2, ], scales$centre + half) - lower
  size <- if (d == 1) 2^min(15, max(10, ceiling(log2(250 * width / scales$scale)))) else 256
  # Half a step of margin keeps rounding from losing the outermost rows.
  spacing <- width / (size - 2)
  transform <- function(rows) {
    counts <- core_bin(rows$x, rows$weights, lower - spacing / 2, spacing, size, 2 * size)
    stats::fft(counts / nrow(first$x))
  }
  own <- transform(first)
  products <- Conj(own) * if (is.null(second)) own else transform(second)
  mass <- Re(stats::fft(products, inverse = TRUE)) / length(products)
  lags <- seq_len(2 * size) - 1
  steps <- rep(list(0:size), d)
  if (signed) {
    # A difference counts as its negative does, so half of the plane serves.
    mass <- mass[1 + 0:size, ] * c(1, rep(2, size))
    steps[[2]] <- lags - 2 * size * (lags > size)
  }
  for (j in seq_len(if (signed) 0 else d)) {
    mass <- t(rowsum(mass, pmin(lags, 2 * size - lags)))
  }
  differences <- unname(as.matrix(expand.grid(Map(`*`, steps, spacing / scales$scale))))
  list(
    differences = if (signed) differences,
    squares = differences^2,
    mass = pmax(as.vector(mass), 0),
    spacing = spacing / scales$scale
  )
}
