# A table with a skewed predictor, a step, a tied predictor and a factor.
mixed_table <- function(n, seed = 1, noise = 0.2) {
  withr::with_seed(seed, {
    rows <- data.frame(
      size = stats::rlnorm(n),
      u = stats::runif(n),
      grade = sample(5, n, TRUE),
      group = factor(sample(c("a", "b", "c"), n, TRUE))
    )
    rows$y <- log(rows$size) + 2 * (rows$u > 0.5) + sin(rows$grade) * (rows$group == "a")
    rows$y <- rows$y + stats::rnorm(n, sd = noise)
    rows
  })
}

# The formula of `?k_blend`, between the rows of two data frames.
oracle_blend <- function(kernel, x, z = x) {
  warp <- function(values, map) {
    values <- pmin(pmax(values, map$low %||% -Inf), map$high %||% Inf)
    if (!isTRUE(map$width < Inf)) {
      values
    } else {
      map$multiple * asinh((values - map$centre) / map$width)
    }
  }
  rank <- function(values, map) stats::approx(map$knots, map$values, values, rule = 2)$y
  squares <- 0
  distances <- 0
  for (name in names(kernel$bandwidth)) {
    apart <- function(read, maps) {
      if (is.factor(x[[name]])) {
        return(outer(x[[name]], z[[name]], `!=`) / kernel$bandwidth[[name]])
      }
      ends <- lapply(list(x[[name]], z[[name]]), read, maps[[name]])
      abs(outer(ends[[1]], ends[[2]], `-`)) / kernel$bandwidth[[name]]
    }
    squares <- squares + apart(warp, kernel$maps$warps)^2
    distances <- distances + apart(rank, kernel$maps$ranks) / kernel$stretch[[name]]
  }
  s <- sqrt(2 * kernel$nu * squares)
  smooth <- switch(
    as.character(kernel$nu),
    `Inf` = exp(-squares / 2),
    `2.5` = (1 + s + s^2 / 3) * exp(-s),
    `1.5` = (1 + s) * exp(-s),
    exp(-s)
  )
  (smooth + kernel$steps * exp(-distances)) / (1 + kernel$steps)
}

placed_blend <- function(rows, nu = 2.5, warp = "tails", steps = 0.7) {
  kernel <- k_blend(c(2, 0.6, 3, 1.5), nu, steps, stretch = c(2, 1, 3, 2), warp = warp)
  kernel_ridge(y ~ ., rows, kernel = kernel, lambda = 0.01)
}
