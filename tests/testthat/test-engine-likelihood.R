rows <- mixed_rows(60)
rows$x <- round(rows$x, 2)
kernel <- k_matern(0.4, 1.5)
gram_of <- function(bandwidth) gram(k_matern(bandwidth, 1.5), rows$x)
shares <- rows$weight / mean(rows$weight)

# Minus twice the restricted log likelihood for each of its 59 dimensions, from whole matrices.
textbook <- function(logs, dispersion = NULL, errors = diag(1 / shares)) {
  mu <- exp(logs[2])
  roots <- sqrt(shares)
  contrasts <- qr.Q(qr(roots), complete = TRUE)[, -1]
  covariance <- outer(roots, roots) * (gram_of(exp(logs[1])) + mu * errors)
  covariance <- crossprod(contrasts, covariance %*% contrasts)
  z <- crossprod(contrasts, roots * rows$y)
  squares <- sum(z * solve(covariance, z))
  signal <- if (is.null(dispersion)) squares / 59 else dispersion / mu
  (c(determinant(covariance)$modulus) + squares / signal) / 59 + log(signal) - 1
}

fit <- kernel_ridge(y ~ x, rows, weight, kernel = kernel, lambda = 0.01)
model <- exact_model(fit, kernel, fit$design)
logs <- log(c(0.4, 0.6))
on_nodes <- function(design, job) {
  nodes_engine(model, design, job, place_nodes(model_terms(kernel, design), model, design, 99, job))
}

test_that("every engine has the textbook likelihood and gradient, at any dispersion", {
  local_constants(likelihood_sizes = function(...) list(neighbors = 60, rows = Inf))
  design <- fit$design
  in_job(function(job) {
    engines <- list(
      dense = dense_engine(model, design, job),
      nodes = on_nodes(design, job),
      vecchia = vecchia_engine(model, neighborhoods(model, design, "all", job), job),
      kalman = kalman_engine(model, design, job)
    )
    for (dispersion in list(NULL, 0.3)) {
      found <- lapply(engines, engine_likelihood, kernel, 0.6, design, dispersion)
      value <- function(logs) textbook(logs, dispersion)
      expect_within(vapply(found, `[[`, 0, "value"), rep(value(logs), 4), 1e-5)
      for (one in found[1:3]) {
        expect_within(one$gradient, differences(value, logs, value(logs), step = 1e-6), 1e-4)
      }
      expect_equal(found$nodes$curvature, found$dense$curvature, tolerance = 1e-3)
      # Vecchia's is the expected information, and the others' is averaged with the observed.
      expect_equal(found$vecchia$curvature, found$dense$curvature, tolerance = 0.3)
    }
    for (one in found[1:2]) {
      expect_within(one$left_out()$residuals, residuals(fit, "loo"), 1e-4)
      expect_within(one$left_out()$leverages, hatvalues(fit), 1e-4)
    }
  })
})

test_that("the nodes' likelihood has every kind of correlation", {
  scaled <- function(r) r / sqrt(outer(shares, shares))
  series <- oracle_series(0.7, rows$time)
  cases <- list(
    list(noise_ar1(~time, 0.7), NULL, scaled(series)),
    list(noise_groups(~id, 0.4), NULL, scaled(oracle_groups(0.4, rows$id))),
    list(noise_ar1(~time, 0.7), 2, diag(1 / shares) + 2 * series),
    list(noise_groups(~id, 0.4), 2, diag(1 / shares) + 2 * outer(rows$id, rows$id, `==`))
  )
  for (case in cases) {
    design <- with_correlation(c(fit$design, list(source = rows)), case[[1]])
    design$correlation$ratio <- case[[2]]
    in_job(function(job) {
      found <- engine_likelihood(on_nodes(design, job), kernel, 0.6, design)
      expect_within(found$value, textbook(logs, NULL, case[[3]]), 1e-5)
      p <- oracle_process(gram_of(0.4), matrix(1, 60), rows$y, 0.6, case[[3]])$p
      expect_within(found$left_out()$residuals, p %*% rows$y / diag(p), 1e-4)
    })
  }
})

test_that("a polynomial's own features have the likelihood of its matrix", {
  fit <- kernel_ridge(y ~ x + z, rows, weight, kernel = k_polynomial(2, 1), lambda = 0.01)
  plain <- exact_model(fit, fit$kernel, fit$design)
  map <- polynomial_map(fit$kernel, fit$design, TRUE, least = Inf)
  own <- replace(plain, c("map", "algorithm"), list(map, "polynomial"))
  values <- in_job(function(job) {
    lapply(list(plain, own), function(model) {
      likelihood_objective(model, fit$design, job)(fit$kernel, 0.6)
    })
  })
  expect_equal(values[[1]], values[[2]])
})
