# A least-squares fit with one distance kernel is kriging, and this is its variogram:
#   nugget + partial sill * (1 - correlation(distance / range)).

has_variogram <- function(fit) {
  kernel <- without_multiples(fit$kernel)
  plain <- has_bandwidth(kernel) && !is_compound(kernel)
  numeric <- is.numeric(fit$design$y) && NCOL(fit$design$y) == 1
  all(plain, kernel$type != "periodic", numeric, has_one_solve(fit), is_one_surface(fit$design))
}

without_multiples <- function(kernel) {
  if (kernel$type == "multiple") without_multiples(kernel$parts[[1]]) else kernel
}

# `scales` are those of R/solver-class.R.
ridge_variogram <- function(fit, scales, job) {
  size <- core_gram_diagonal(fit_spec(fit), fit$design$x[1, , drop = FALSE], job)
  range <- c(bandwidth(fit$kernel))
  list(
    sill = scales$noise + size * scales$signal,
    partial_sill = size * scales$signal,
    range = if (length(unique(range)) == 1) unname(range[1]) else range,
    nugget = scales$noise
  )
}

variogram_facts <- function(fit, variogram) {
  profile <- without_multiples(fit$kernel)
  profile <- replace(smooth_profile(profile), c("bandwidth", "metric"), list(1, "euclidean"))
  distances <- seq(0, 5, 0.01)
  practical <- distances[which.max(gram(profile, distances, 0) <= 0.05)]
  c(
    Sill = paste0(
      format_number(variogram$sill),
      ", of which ",
      format_number(variogram$partial_sill),
      " is the function's (the partial sill)"
    ),
    Range = paste0(
      bandwidth_fact(fit),
      "; the correlation falls to 5% at ",
      format_number(practical, 2),
      " times that"
    ),
    Nugget = format_number(variogram$nugget)
  )
}
