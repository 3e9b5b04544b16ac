# Draws from a kernel's Fourier transform. A draw has the `coordinates` that the kernel is
# stationary in, `count` rows of `frequencies` with a column for each, and the kernel's value at 0,
# its `mass`. A sum of kernels is a mixture, and a product adds frequencies.
draw_frequencies <- function(spec, count, design) {
  if (is.null(spec$parts)) {
    return(draw_for_leaf(spec, count, design))
  }
  if (spec$type == "warped") {
    return(draw_for_warped(spec, count, design))
  }
  draw_parts <- function() lapply(spec$parts, draw_frequencies, count, design)
  parts <- draw_parts()
  masses <- vapply(parts, `[[`, numeric(1), "mass")
  if (spec$type %in% c("sum", "product")) {
    chosen <- if (spec$type == "sum") sample.int(length(parts), count, TRUE, masses)
    frequencies <- lapply(seq_along(parts), function(k) {
      parts[[k]]$frequencies * (if (is.null(chosen)) 1 else chosen == k)
    })
    return(list(
      coordinates = do.call(c, lapply(parts, `[[`, "coordinates")),
      frequencies = do.call(cbind, frequencies),
      mass = if (spec$type == "sum") sum(masses) else prod(masses)
    ))
  }
  terms <- switch(
    spec$type,
    normalize = c(0, 1),
    exp = exp(masses) * stats::dpois(0:stats::qpois(1 - 1e-12, min(masses, 700)), masses),
    spec$coefs * masses^(seq_along(spec$coefs) - 1)
  )
  if (!is.finite(sum(terms))) {
    abort("numerical", "The values of `kernel` overflow. Use smaller multiples.")
  }
  powers <- sample.int(length(terms), count, TRUE, terms) - 1
  total <- parts[[1]]$frequencies * (powers >= 1)
  for (power in seq_len(max(powers))[-1]) {
    total <- total + draw_parts()[[1]]$frequencies * (powers >= power)
  }
  list(coordinates = parts[[1]]$coordinates, frequencies = total, mass = sum(terms))
}

# The part is stationary in the warped columns, so its coordinates read the rows through the warps.
draw_for_warped <- function(spec, count, design) {
  design$x <- core_warp(spec, design$x[scattered(nrow(design$x), 1001), , drop = FALSE], FALSE)
  design$recipe$columns$variable <- design$recipe$columns$variable[spec$columns]
  drawn <- draw_frequencies(spec$parts[[1]], count, design)
  drawn$coordinates <- lapply(drawn$coordinates, function(coordinate) {
    seen <- coordinate$column
    replace(coordinate, c("column", "warp"), list(spec$columns[seen], spec$warps[[seen]]))
  })
  drawn
}

draw_for_leaf <- function(spec, count, design) {
  # Every radial profile is a mixture of Gaussians of different widths.
  stretch <- switch(
    spec$type,
    exponential = 1 / sqrt(stats::rchisq(count, 1)),
    matern32 = sqrt(3 / stats::rchisq(count, 3)),
    matern52 = sqrt(5 / stats::rchisq(count, 5)),
    cauchy = sqrt(2 * stats::rexp(count)),
    1
  )
  draws <- lapply(which(spec$scales > 0), function(j) {
    coordinates <- leaf_coordinates(spec, j, design)
    scale <- spec$scales[j]
    level <- spec$categorical[j]
    # Two levels' indicators differ in two places, and must be 1 apart.
    draw <- function(size) {
      switch(
        spec$type,
        manhattan = stats::rcauchy(size) * scale / (1 + level),
        sinc = stats::runif(size, -1, 1) * scale,
        triangular = if (level) {
          stats::runif(size, 0, 2 * pi) * (stats::runif(count) < scale)
        } else {
          draw_fejer(size) * scale
        },
        stats::rnorm(size) * stretch * scale / sqrt(1 + level)
      )
    }
    frequencies <- draw(count * length(coordinates))
    if (level) {
      # The levels that only `newdata` has share an indicator. Its draws come from a stream of their
      # own, so that a seed gives the same fit with and without it.
      seed <- with_preserved_seed(sample.int(.Machine$integer.max, 1))
      frequencies <- c(frequencies, with_preserved_seed(draw(count), seed))
      new <- list(column = spec$columns[j], reading = "new level", at = length(coordinates))
      coordinates <- c(coordinates, list(new))
    }
    list(coordinates = coordinates, frequencies = matrix(frequencies, count))
  })
  list(
    coordinates = do.call(c, lapply(draws, `[[`, "coordinates")),
    frequencies = do.call(cbind, c(list(no_columns(count)), lapply(draws, `[[`, "frequencies"))),
    mass = 1
  )
}

leaf_coordinates <- function(spec, j, design) {
  column <- spec$columns[j]
  each <- function(reading, places, ...) {
    lapply(places, function(at) list(column = column, reading = reading, at = at, ...))
  }
  if (spec$categorical[j]) {
    # By name, so that the levels' order does not change which draw each gets.
    each("level", order(column_variable(design$recipe, column)$levels, method = "radix"))
  } else if (spec$periods[j] > 0) {
    each("angle", c(0, -pi / 2), period = spec$periods[j])
  } else {
    each("value", stats::median(design$x[scattered(nrow(design$x), 1001), column]))
  }
}

# The triangle's transform, (1 - cos(w)) / (pi w^2), by rejection from the Cauchy distribution.
draw_fejer <- function(count) {
  drawn <- numeric()
  while (length(drawn) < count) {
    w <- stats::rcauchy(3 * count)
    drawn <- c(drawn, w[stats::runif(3 * count) * 2.3 < (1 - cos(w)) * (1 + 1 / w^2)])
  }
  drawn[seq_len(count)]
}
