# Minus the log of a prior on the logarithms of a blend's parameters, about their units, on the
# scale of the logarithm of `reml_score()` for `count` values. Each role's mean is normal, and says
# little. About it, each predictor has Student's t, which holds most together but lets a few go.
blend_prior <- function(plan, count) {
  table <- plan$table
  rows <- which(table$searched)
  roles <- table$role[rows]
  units <- table$unit[rows]
  shared <- c(bandwidth = 2, stretch = 2, steps = 3, broad = 3, lambda = 8)[roles]^2
  own <- c(bandwidth = 0.5, stretch = 0.3, steps = 1, broad = 1, lambda = 1)[roles]^2
  df <- c(4, 1e6)[1 + (roles != "bandwidth")]
  alike <- matrix(roles == rep(roles, each = length(rows)), length(rows))
  sizes <- colSums(alike)
  means <- alike / sizes
  function(setting) {
    logs <- log(setting[rows] / units)
    # A predictor that has been dropped has no say.
    logs[logs == Inf] <- 0
    centres <- c(means %*% logs)
    away <- logs - centres
    weights <- (df + 1) / (df * own + away^2)
    slopes <- weights * away + centres / shared / sizes - c(means %*% (weights * away))
    curvature <- function() {
      all <- matrix(0, length(setting), length(setting))
      common <- c(means %*% weights) + 1 / shared / sizes
      all[rows, rows] <- diag(weights, length(rows)) +
        means * (common - weights - rep(weights, each = length(rows)))
      2 / count * all
    }
    list(
      value = sum(centres^2 / shared / sizes + (df + 1) * log1p(away^2 / own / df)) / count,
      gradient = `[<-`(numeric(length(setting)), rows, 2 / count * slopes),
      curvature = curvature
    )
  }
}
