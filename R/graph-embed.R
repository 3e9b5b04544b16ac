#' Spectral embedding
#'
#' Gives each row a few coordinates in which rows that are well connected lie close, which unrolls
#' a curved sheet or curve. The kernel gives the weights `W` of a graph, with row sums `D`.
#'
#' * `"laplacian"` is the eigenmap of Belkin and Niyogi (2003): the lowest solutions of
#'   `(D - W) v = lambda D v` after the constant one. Each has mean 0 and mean square 1 when
#'   weighted by `D`.
#' * `"diffusion"` is the diffusion map of Coifman and Lafon (2006). It first divides each weight by
#'   the kernel density at both ends, so that the coordinates follow the shape and not how densely
#'   it was sampled. Each is then multiplied by `1 - lambda`, for one step of the random walk. That
#'   argument needs one bandwidth for all rows, so the default is a fixed one: 0.4 times the
#'   distance within which 95% of the rows have 12 neighbours.
#'
#' Each coordinate's sign makes its largest value positive. If the graph is not connected, the first
#' coordinates only tell its components apart, and there is a warning.
#'
#' The graph is that of [spectral_cluster()].
#'
#' @inheritParams spectral_cluster
#' @param dims Whole number of coordinates; with more than 1,000 distinct rows, at most 200.
#' @param method String: `"laplacian"` or `"diffusion"`.
#' @return A fit, for [predict()][predict.spectral_cluster], `fitted()`, which gives the
#'   coordinates, and [plot()][plot.kernfit_graph]. It holds the `eigenvalues`.
#' @examples
#' set.seed(1)
#' along <- sort(runif(500, 0, 4 * pi))
#' helix <- cbind(cos(along), sin(along), along / 4) + rnorm(1500, sd = 0.05)
#' fit <- spectral_embed(helix)
#' plot(fit, col = hcl.colors(500))
#' cor(fitted(fit)[, 1], along)
#' @export
spectral_embed <- function(x, ...) UseMethod("spectral_embed", dispatch_object(x, ...))

#' @rdname spectral_embed
#' @export
spectral_embed.formula <- function(formula, data, weights, subset, na.action, ...) {
  spectral_embed.default(formula_design(match.call(), environment(), "spectral_embed", "none"), ...)
}

#' @rdname spectral_embed
#' @export
spectral_embed.default <- function(
  x,
  weights = NULL,
  ...,
  dims = 2,
  kernel = k_gaussian(),
  bandwidth = NULL,
  method = "laplacian",
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  kernel <- graph_kernel(kernel, "spectral_embed")
  design <- matrix_design(x, , weights, match.call(), "spectral_embed", "none", kernel, control)
  given <- !missing(dims)
  dims <- check_whole(dims, "dims")
  method <- check_choice(method, "method", c("laplacian", "diffusion"))
  search <- check_choice(search, "search", c("auto", "scaled", "common"))
  default <- if (method == "diffusion") "fixed" else "even"
  with_job(control, function(job) {
    graph <- build_graph(design, kernel, bandwidth, search, default, job)
    dims <- if (given) dims else default_dims(dims, length(graph$mass))
    require_nodes(length(graph$mass), dims + 1, paste("`dims` =", dims))
    require_few_eigenvectors(graph, dims, "dims")
    if (method == "diffusion") {
      density <- core_degrees(graph) / graph$factors
      graph <- with_pull(graph, 1 / replace(density, density == 0, 1))
    }
    spectrum <- graph_spectrum(graph, values_to_find(graph, dims + 2), job)
    warn_if_repeated(spectrum$values, dims + 1, "coordinates", "dims")
    coordinates <- embedding_coordinates(graph, spectrum, dims)
    if (method == "diffusion") {
      coordinates <- sweep(coordinates, 2, 1 - spectrum$values[1 + seq_len(dims)], `*`)
    }
    coordinates <- coordinates[graph$nodes, , drop = FALSE]
    colnames(coordinates) <- paste0("dim", seq_len(dims))
    new_graph_fit(
      "spectral_embed",
      design,
      control,
      graph,
      method = method,
      coordinates = with_positive_peaks(coordinates),
      eigenvalues = spectrum$values
    )
  })
}

embedding_coordinates <- function(graph, spectrum, dims) {
  components <- max(graph$component)
  if (components == 1) {
    return(spectrum$vectors[, seq_len(dims), drop = FALSE])
  }
  flat <- min(components - 1, dims)
  warn(
    "components",
    "The graph has ",
    count_of(components, "separate component"),
    ", so ",
    if (flat == 1) "the first coordinate only tells" else paste(flat, "coordinates only tell"),
    " them apart. Use a wider `bandwidth`, such as `bw_neighbors(30)`, or embed each by itself."
  )
  contrasts <- component_contrasts(graph, spectrum$degrees, flat)
  cbind(contrasts, spectrum$vectors[, seq_len(dims - flat), drop = FALSE])
}

# Orthonormal vectors of value 0. The j-th sets the j-th heaviest component against the lighter.
component_contrasts <- function(graph, degrees, count) {
  ranks <- ranks_by_mass(graph$mass, graph$component)[graph$component]
  # A node with no edge has no degree, and stands in with the mean one.
  degrees[degrees == 0] <- if (any(degrees > 0)) mean(degrees) else 1
  contrast <- function(j) {
    values <- (ranks == j) / sum(degrees[ranks == j]) - (ranks > j) / sum(degrees[ranks > j])
    values <- values / max(abs(values))
    values / sqrt(stats::weighted.mean(values^2, degrees))
  }
  vapply(seq_len(count), contrast, numeric(length(ranks)))
}

with_positive_peaks <- function(coordinates) {
  signs <- apply(coordinates, 2, function(values) if (max(values) >= -min(values)) 1 else -1)
  sweep(coordinates, 2, signs, `*`)
}

#' @rdname predict.spectral_cluster
#' @export
predict.spectral_embed <- function(object, newdata = NULL, ..., na.action = stats::na.pass) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  predict_on_graph(object, newdata, na.action, object$coordinates, function(fit, x, job) {
    dims <- seq_len(ncol(fit$coordinates))
    linked <- linked_means(fit, x, fit$coordinates, job)
    means <- linked$means
    # The extension has no meaning for a value near 1, whose vector changes sign at every step.
    kept <- 1 - fit$eigenvalues[1 + dims]
    kept <- ifelse(kept < 0, -1, 1) * pmax(abs(kept), 0.1)
    new <- !linked$known
    means[new, ] <- means[new, , drop = FALSE] / rep(kept, each = sum(new))
    structure(means, dimnames = list(NULL, colnames(fit$coordinates)))
  })
}

#' @export
describe_fit.spectral_embed <- function(fit) {
  dims <- ncol(fit$coordinates)
  values <- list_names(format_number(fit$eigenvalues[1 + seq_len(dims)], 3), quote = "")
  list(
    title = paste(
      if (fit$method == "diffusion") "Diffusion map in" else "Laplacian eigenmap in",
      count_of(dims, "dimension")
    ),
    facts = c(graph_facts(fit), Eigenvalues = values)
  )
}

#' @export
summarise_fit.spectral_embed <- function(fit) {
  list(
    tables = list(
      Coordinates = t(apply(fit$coordinates, 2, stats::quantile)),
      Eigenvalues = fit$eigenvalues
    )
  )
}
