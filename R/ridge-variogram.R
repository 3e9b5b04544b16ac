# A least-squares fit with one distance kernel is kriging, and this is its variogram:
#   nugget + partial sill * (1 - correlation(distance / range)).
# Beside other terms it is the variogram of what they leave, as in universal kriging.

# A fit's `summary` with its variogram, if it has one. Only then are the `scales` evaluated.
with_variogram <- function(summary, fit, scales = summary_scales(fit)) {
  term <- variogram_term(fit)
  if (!is.null(term)) {
    force(scales)
    summary$variogram <- with_fit_job(fit, function(job) ridge_variogram(fit, term, scales, job))
    summary$facts <- c(summary$facts, variogram_facts(fit, term, summary$variogram))
  }
  summary
}

# The number of the term that has a variogram, or NULL.
variogram_term <- function(fit) {
  design <- fit$design
  numeric <- is.numeric(design$y) && NCOL(design$y) == 1
  if (!numeric || !has_one_solve(fit) || !is.null(design$correlation)) {
    return(NULL)
  }
  term <- if (is_one_surface(design)) 1 else map_term(fit)
  if (length(term) == 1 && is_stationary_profile(term_profile(fit, term))) term
}

# The terms in a pair of coordinates, or failing those, in any two numbers.
map_term <- function(fit) {
  kinds <- fit$design$recipe$columns$kind
  is_surface <- function(term) identical(unname(kinds[term$columns]), c("numeric", "numeric"))
  is_map <- function(term) is_surface(term) && !is.null(map_aspect(fit, term$columns))
  plain <- vapply(fit$kernel_terms, function(term) length(term$by) == 0, NA)
  maps <- which(plain & vapply(fit$kernel_terms, is_map, NA))
  if (length(maps) > 0) maps else which(plain & vapply(fit$kernel_terms, is_surface, NA))
}

# A term's kernel, without its weight or its choice of columns.
term_profile <- function(fit, term) {
  kernel <- term_kernels(fit$kernel)[[term]]
  while (kernel$type %in% c("multiple", "on")) {
    kernel <- kernel$parts[[1]]
  }
  kernel
}

is_stationary_profile <- function(kernel) {
  has_bandwidth(kernel) && !is_compound(kernel) && kernel$type != "periodic"
}

# The correlation of a `term_profile()` at these multiples of its range.
profile_correlations <- function(kernel, distances) {
  profile <- replace(smooth_profile(kernel), c("bandwidth", "metric"), list(1, "euclidean"))
  c(gram(profile, distances, 0))
}

# `scales` are those of R/solver-class.R.
#
# Only pairs of rows that are far enough apart to be uncorrelated show the sill. Without them, the
# likelihood hardly changes as the sill and the range grow together (Zhang 2004). So both count as
# `identified` only if a twentieth of the pairs have a correlation of at most 5%.
ridge_variogram <- function(fit, term, scales, job) {
  spec <- if (length(fit$kernel_terms) > 1) part_spec(fit, term) else fit_spec(fit)
  x <- fit$design$x[scored_rows(fit$design$x, 300), , drop = FALSE]
  covariances <- core_gram(spec, x, x, job)
  size <- covariances[1, 1]
  range <- c(bandwidth(term_profile(fit, term)))
  list(
    sill = scales$noise + size * scales$signal,
    partial_sill = size * scales$signal,
    range = if (length(unique(range)) == 1) unname(range[1]) else range,
    nugget = scales$noise,
    identified = mean(covariances[upper.tri(covariances)] <= 0.05 * size) >= 0.05
  )
}

variogram_facts <- function(fit, term, variogram) {
  kernel <- term_profile(fit, term)
  on_sphere <- is_on_sphere(term_kernels(fit$kernel)[[term]], fit$design$recipe$columns)
  range <- describe_bandwidths(c(bandwidth(kernel)), on_sphere)
  c(
    Variogram = if (!is_one_surface(fit$design)) {
      paste0("of ", fit$kernel_terms[[term]]$label, ", given the other terms")
    },
    if (variogram$identified) {
      sill_facts(kernel, variogram, range)
    } else {
      c(
        Sill = "not identified; the fitted variogram does not level off within the data",
        Range = paste0("not identified; the fit uses ", range),
        Semivariance = semivariance_fact(fit, kernel, variogram, on_sphere)
      )
    },
    Nugget = format_number(variogram$nugget)
  )
}

sill_facts <- function(kernel, variogram, range) {
  distances <- seq(0, 5, 0.01)
  practical <- distances[which.max(profile_correlations(kernel, distances) <= 0.05)]
  c(
    Sill = paste0(
      format_number(variogram$sill),
      ", of which ",
      format_number(variogram$partial_sill),
      " is the function's (the partial sill)"
    ),
    Range = paste0(
      range,
      "; the correlation falls to 5% at ",
      format_number(practical, 2),
      " times that"
    )
  )
}

# What the data do show: the variogram at a short distance, which is about half the spread of the
# first numeric predictor.
semivariance_fact <- function(fit, kernel, variogram, on_sphere) {
  columns <- fit$design$recipe$columns
  ranges <- c(bandwidth(kernel))
  places <- match(names(ranges), columns$name)
  first <- which(is.finite(ranges) & columns$kind[places] == "numeric")[1]
  if (is.na(first)) {
    return(NULL)
  }
  distance <- signif(kernel_spreads(fit$kernel, fit$design)[[places[first]]] / 2, 1)
  correlation <- profile_correlations(kernel, distance / ranges[[first]])
  paste0(
    format_number(variogram$sill - variogram$partial_sill * correlation),
    " at a distance of ",
    format_number(distance),
    if (on_sphere && length(ranges) == 2) " km",
    if (length(variogram$range) > 1) paste(" along", names(ranges)[first])
  )
}
