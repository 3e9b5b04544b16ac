#' Spectral clustering
#'
#' Cuts the rows into groups that are well connected inside and weakly between, whatever their
#' shape. The kernel gives the weights `W` of a graph, with row sums `D`. The rows are placed by the
#' `k` lowest solutions of `(D - W) v = lambda D v`, which are the eigenvectors of the normalised
#' Laplacian, scaled to length 1, and grouped by k-means (Ng, Jordan and Weiss 2002). Nothing is
#' random. Clusters are numbered from the largest down.
#'
#' With `k = NULL`, the number of clusters is where the eigenvalues rise by the largest ratio, from
#' 2 to 10, and at least the number of the graph's components. With more components than `k`, the
#' largest become the clusters and the others join the nearest, with a warning.
#'
#' @section The graph:
#' Copies of a row are one node, and two nodes are joined by their weights times the kernel. No
#' node is joined to itself.
#'
#' By default each row is linked to its 12 nearest (fewer in tiny data), and its bandwidth is a
#' share of the distance to the last of them. An edge has the geometric mean of its ends' bandwidths
#' (Zelnik-Manor and Perona 2004), and [bandwidth()] gives the median. For embedding, the share is a
#' half. For clusters and labels, it is set so that a Gaussian typically falls by `exp(-5)` from the
#' first link to the last, and each edge is also divided by the fourth power of both ends'
#' bandwidths, so that stray rows in a gap do not bridge it. For a kernel of bounded support the
#' share is 1.5. Passing `fit$kernel` back gives every row the median bandwidth, so another graph.
#'
#' A `bandwidth` that is given, as numbers or as `bw_neighbors(k)`, is used as it is, and all pairs
#' are linked up to 4,000 distinct rows. Beyond that, each row is linked to as many of the nearest
#' as make 16 million links, and at least 30; `print()` gives the number. Kernels that are not one
#' profile of a distance, such as [k_precomputed()], always link all pairs. Edges below 1e-12 of the
#' strongest at both their ends are dropped.
#'
#' Neighbours are exact. In few dimensions, time and memory grow in proportion to the rows; in many,
#' the search for neighbours takes quadratic time. Eigenvalues are within `tolerance` of the largest
#' that is found, and within its square up to 5,000 distinct rows, or else there is a warning.
#'
#' @inheritParams kernel_knn
#' @param formula One-sided formula, such as `~ a + b`.
#' @param k Whole number of clusters, or `NULL` to choose it from the eigenvalues. With more than
#'   1,000 distinct rows, at most 200.
#' @param kernel A non-negative kernel such as [k_gaussian()], or its name.
#' @param bandwidth Numeric, in the predictors' units: one number, or one per predictor. Or
#'   [bw_neighbors()], or `NULL` for the default graph.
#' @param search String: the units in which neighbours are found. `"scaled"` takes each predictor's
#'   spread, and `"common"` takes them as they are. `"auto"` is `"scaled"`, but takes ranges where
#'   there are 20 or more predictors and many are mostly at their least value, as pixels are.
#' @return A fit, for [predict()][predict.spectral_cluster], `fitted()`, which gives the cluster
#'   numbers, and [plot()][plot.kernfit_graph]. It holds `k` and the `eigenvalues`.
#' @seealso [spectral_embed()] and [label_propagate()] use the same graph.
#' @examples
#' set.seed(1)
#' angle <- runif(400, 0, 2 * pi)
#' rings <- rep(1:2, each = 200) * cbind(cos(angle), sin(angle)) + rnorm(800, sd = 0.1)
#' fit <- spectral_cluster(rings)
#' fit
#' plot(fit)
#' plot(fit, "spectrum")
#' @export
spectral_cluster <- function(x, ...) UseMethod("spectral_cluster", dispatch_object(x, ...))

#' @rdname spectral_cluster
#' @export
spectral_cluster.formula <- function(formula, data, weights, subset, na.action, ...) {
  design <- formula_design(match.call(), environment(), "spectral_cluster", "none")
  spectral_cluster.default(design, ...)
}

#' @rdname spectral_cluster
#' @export
spectral_cluster.default <- function(
  x,
  weights = NULL,
  ...,
  k = NULL,
  kernel = k_gaussian(),
  bandwidth = NULL,
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  kernel <- graph_kernel(kernel, "spectral_cluster")
  design <- matrix_design(x, , weights, match.call(), "spectral_cluster", "none", kernel, control)
  given <- if (!is.null(k)) check_whole(k, "k")
  search <- check_choice(search, "search", c("auto", "scaled", "common"))
  with_job(control, function(job) {
    graph <- build_graph(design, kernel, bandwidth, search, "sharp", job)
    require_nodes(length(graph$mass), given %||% 2, paste("`k` =", given))
    require_few_eigenvectors(graph, given %||% 2, "k")
    spectrum <- graph_spectrum(graph, values_to_find(graph, (given %||% 10) + 1), job)
    k <- given %||% count_clusters(spectrum$values, max(graph$component))
    warn_if_repeated(spectrum$values, k, "clusters", "k")
    job$stage("Clustering")
    cluster <- if (max(graph$component) >= k) {
      merge_components(graph, k, design, job)
    } else {
      cluster_embedding(cluster_coordinates(graph, spectrum, k), graph$mass, k, job)
    }
    cluster <- ranks_by_mass(graph$mass, cluster)[cluster]
    warn_if_isolated(spectrum$degrees, graph)
    new_graph_fit(
      "spectral_cluster",
      design,
      control,
      graph,
      k = k,
      k_chosen = is.null(given),
      cluster = cluster[graph$nodes],
      eigenvalues = spectrum$values
    )
  })
}

# The cushion keeps ratios of values that are all nearly 0 from winning.
count_clusters <- function(values, components) {
  if (components >= 10 || length(values) < 3) {
    return(max(components, 2L))
  }
  cushioned <- values + mean(values) * 1e-4 + 1e-15
  ratios <- cushioned[-1] / cushioned[-length(values)]
  which.max(replace(signif(ratios, 6), 1, 0))
}

# One vector for each component, and then the lowest of the others.
cluster_coordinates <- function(graph, spectrum, k) {
  volumes <- group_sums(spectrum$degrees, graph$component)[, 1]
  heights <- ifelse(volumes > 0, sqrt(sum(volumes) / volumes), 1)
  cbind(
    diag(heights, length(volumes))[graph$component, , drop = FALSE],
    spectrum$vectors[, seq_len(k - length(volumes)), drop = FALSE]
  )
}

# The graph cannot say which components belong together, so distance does, where there is one.
merge_components <- function(graph, k, design, job) {
  cluster <- ranks_by_mass(graph$mass, graph$component)[graph$component]
  if (max(cluster) == k) {
    return(cluster)
  }
  kernel <- graph$linking$kernel
  warn(
    "components",
    "The graph has ",
    count_of(max(cluster), "separate component"),
    ", more than `k`, so the smaller ones were joined to the ",
    if (has_bandwidth(kernel)) "nearest" else "last",
    " cluster. Raise `k`, or use a wider `bandwidth`."
  )
  if (!has_bandwidth(kernel) || k == 1) {
    return(pmin(cluster, k))
  }
  points <- design$x[node_rows(graph$nodes), , drop = FALSE]
  stray <- cluster > k
  gaps <- vapply(
    seq_len(k),
    function(own) {
      index <- kernel_index(points[cluster == own, , drop = FALSE], design$recipe$columns, kernel)
      distances <- neighbor_bandwidths(index, 1L, job, points[stray, , drop = FALSE])
      as.vector(tapply(distances, cluster[stray], min))
    },
    numeric(max(cluster) - k)
  )
  c(seq_len(k), max.col(-rbind(gaps), ties.method = "first"))[cluster]
}

# Copies of a row are one node, but they have each other.
warn_if_isolated <- function(degrees, graph) {
  alone <- sum(degrees == 0 & tabulate(graph$nodes) == 1)
  if (alone > 0) {
    warn(
      "isolated",
      "The kernel leaves ",
      count_of(alone, "row"),
      " with no link, and each is a component by itself. Use a wider `bandwidth`, or the default."
    )
  }
}

#' Predict from a graph
#'
#' New rows are linked to the training rows by the rule that built the graph, without a refit. A
#' row that equals a training row gets that row's result.
#'
#' * For [spectral_cluster()], the result is the cluster that holds most of the links' weight.
#' * For [spectral_embed()], it is the Nyström extension: the weighted mean of the coordinates of
#'   the linked rows, divided by one minus the eigenvalue, or by 0.1 if that is nearer to 0.
#' * For [label_propagate()], it is the weighted mean of the linked rows' values or probabilities.
#'
#' @param object A fit from one of those three functions.
#' @param newdata Data frame or matrix with the predictors, matched by name; a vector for a single
#'   predictor; or `NULL` for the training rows.
#' @param type String. For a factor response, `"class"`, or `"prob"` for one named column per level.
#'   For a numeric one, `"response"`.
#' @param ... Not used.
#' @inheritParams predict.kernfit_regression
#' @return One element or matrix row per row of `newdata`. It is `NA` where a predictor is missing,
#'   and, with a warning, where a row has no link.
#' @examples
#' fit <- spectral_cluster(~ eruptions + waiting, faithful, k = 2)
#' predict(fit, data.frame(eruptions = c(2, 4.5), waiting = c(50, 85)))
#' @export
predict.spectral_cluster <- function(object, newdata = NULL, ..., na.action = stats::na.pass) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  predict_on_graph(object, newdata, na.action, object$cluster, function(fit, x, job) {
    bytes <- 3 * 8 * max(fit$cluster) * (nrow(x) + length(fit$cluster))
    require_memory(bytes, job, "Counting the clusters' votes", "Fit fewer clusters")
    votes <- linked_means(fit, x, response_matrix(factor(fit$cluster)), job)$means
    max.col(votes, ties.method = "first")
  })
}

#' @export
describe_fit.spectral_cluster <- function(fit) {
  sizes <- list_names(format_count(tabulate(fit$cluster)), quote = "", most = 10)
  list(
    title = "Spectral clustering",
    facts = c(
      graph_facts(fit),
      Clusters = paste0(fit$k, if (fit$k_chosen) ", chosen from the eigenvalues"),
      Sizes = sizes
    )
  )
}

#' @export
summarise_fit.spectral_cluster <- function(fit) {
  design <- fit$design
  numeric <- design$recipe$columns$kind == "numeric"
  shown <- utils::head(which(numeric), 6)
  sums <- group_sums(
    design_weights(design) * cbind(1, design$x[, shown, drop = FALSE]),
    fit$cluster
  )
  means <- lapply(seq_along(shown), function(j) {
    decode_column(design$recipe, shown[j], sums[, j + 1] / sums[, 1])
  })
  names(means) <- sprintf("mean %s", design$recipe$columns$name[shown])
  clusters <- list2DF(c(list(rows = tabulate(fit$cluster)), means))
  list(tables = list(Clusters = clusters, Eigenvalues = fit$eigenvalues))
}
