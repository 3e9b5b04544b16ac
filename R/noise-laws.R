# The laws that errors `z` may follow, which are centred and have a robust scale of 1. Each has
#   start, lower, upper   its parameters;
#   log_density(z, p)     at the parameters `p`;
#   price                 the log likelihood that it must gain;
#   weigh(z, p)           unless least squares serves it: the `multiples` or `wild` rows of
#                         R/noise-wild.R, and n times the `variance` of a mean that uses them.
# A skewed law is priced so that the rows are given equal weight where the evidence is unclear.
error_laws <- function(z) {
  far <- z[which.max(abs(z))]
  list(
    normal = list(
      start = c(mean(z), log(stats::sd(z))),
      log_density = function(z, p) stats::dnorm(z, p[1], exp(p[2]), log = TRUE),
      price = 0
    ),
    student = list(
      start = c(0, 0, log(3)),
      lower = c(-Inf, -3, log(0.7)),
      upper = c(Inf, 3, log(30)),
      log_density = function(z, p) stats::dt((z - p[1]) / exp(p[2]), exp(p[3]), log = TRUE) - p[2],
      price = noise_price,
      weigh = student_weights
    ),
    # Johnson's (1949) S_U has the log-normal as a limit, and can have two heavy tails.
    skewed = list(
      start = c(-sign(mean(z)) / 2, 0, 0, -sign(mean(z)) / 2),
      lower = c(-Inf, -8, -2, -10),
      upper = c(Inf, 4, 3, 10),
      log_density = function(z, p) {
        u <- (z - p[1]) / exp(p[2])
        stats::dnorm(p[4] + exp(p[3]) * asinh(u), log = TRUE) + p[3] - p[2] - log1p(u^2) / 2
      },
      price = 2 * noise_price
    ),
    contaminated = list(
      start = c(0, 0, log(0.03), far / 2, log(abs(far))),
      lower = c(-Inf, -2, log(0.5 / length(z)), -Inf, log(4)),
      upper = c(Inf, 2, log(most_wild_share), Inf, Inf),
      log_density = function(z, p) log(rowSums(contaminated_parts(z, p)) + 1e-300),
      price = 2 * noise_price,
      weigh = function(z, p) {
        parts <- contaminated_parts(z, p)
        wild <- which(parts[, 2] >= parts[, 1])
        list(wild = wild, variance = stats::var(z[-wild]) / (1 - length(wild) / length(z)))
      }
    )
  )
}

# Normal errors, of which a few come from a far wider normal distribution.
contaminated_parts <- function(z, p) {
  cbind(
    (1 - exp(p[3])) * stats::dnorm(z, p[1], exp(p[2])),
    exp(p[3]) * stats::dnorm(z, p[4], exp(p[2] + p[5]))
  )
}

# Student's t is a normal whose precision falls with the distance (Lange, Little and Taylor 1989).
student_weights <- function(z, p) {
  df <- exp(p[3])
  multiples <- 1 + ((z - p[1]) / exp(p[2]))^2 / df
  variance <- mean(((z - p[1]) / multiples)^2) / student_slope(multiples)^2
  list(multiples = multiples, tails = df, variance = variance)
}

# The mean derivative of a residual over its multiple.
student_slope <- function(multiples) max(mean((2 - multiples) / multiples^2), 0.05)

# The law of the highest likelihood less its price, with any `weigh(z)` at its best parameters.
likeliest_law <- function(z) {
  fits <- lapply(error_laws(z), function(law) {
    cost <- function(p) -sum(law$log_density(z, p))
    best <- stats::nlminb(law$start, cost, lower = law$lower %||% -Inf, upper = law$upper %||% Inf)
    weigh <- if (!is.null(law$weigh)) function(z) law$weigh(z, best$par)
    list(cost = best$objective + law$price, weigh = weigh)
  })
  fits[[which.min(vapply(fits, `[[`, 0, "cost"))]]
}
