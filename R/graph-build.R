# The graph of a design. Each distinct row is one node, whose mass is the weight of its copies. Two
# nodes are joined by their masses times the kernel, and no node is joined to itself.
#
# A graph has the edges that src/r_graph.cpp reads, and for each node its `mass` and `component`;
# `nodes` gives each row's node. Its `linking` is what a fit keeps to link new rows:
#   kernel     with its bandwidths; where they adapt, the median ones;
#   neighbors  the rank of the neighbour whose distance sets a row's bandwidth, or NULL;
#   share      the bandwidth as a share of that distance;
#   multiples  each row's multiple of the median bandwidths, or NULL;
#   links      how many of the nearest nodes each is linked to, or NULL for all;
#   pull       each row's further factor on its edges, or NULL.
# `default` names the graph to build if no bandwidth is given: "sharp", "even" or "fixed".

build_graph <- function(design, kernel, bandwidth, search, default, job) {
  refuse_offset(design)
  require_rows(design)
  if (inherits(bandwidth, "kernfit_grid") || length(if (is.list(bandwidth)) bandwidth$k) > 1) {
    abort("argument", "A graph has no criterion to choose by. Give one `bandwidth`, or NULL.")
  }
  job$stage("Linking the rows")
  graph <- if (has_bandwidth(kernel)) {
    distance_graph(design, kernel, bandwidth, search, default, job)
  } else {
    matrix_graph(design, kernel, bandwidth, job)
  }
  graph <- with_masses(graph, design)
  if (isTRUE(graph$linking$sharp)) {
    # Stray rows in a gap have wide bandwidths, and would otherwise bridge it.
    multiples <- graph$linking$multiples[node_rows(graph$nodes)]
    graph <- with_pull(graph, pmin(pmax(multiples, 1 / 30), 30)^-4)
  }
  graph
}

# A fit holds no edges, so they are found again when they are needed.
fit_graph <- function(fit, job) {
  graph <- if (has_bandwidth(fit$kernel)) {
    linking <- fit[c("kernel", "neighbors", "share", "links")]
    link_rows(graph_index(fit$design, fit$kernel), linking, job)
  } else {
    matrix_graph(fit$design, fit$kernel, NULL, job)
  }
  with_pull(with_masses(graph, fit$design), fit$pull[node_rows(graph$nodes)] %||% 1)
}

with_masses <- function(graph, design) {
  graph$component <- graph$component + 1L
  graph$mass <- node_masses(design, graph$nodes)
  graph$factors <- graph$mass / mean(graph$mass)
  graph
}

with_pull <- function(graph, pull) {
  graph$factors <- graph$factors * pull
  graph$linking$pull <- rep_len(pull, length(graph$mass))[graph$nodes]
  graph
}

graph_kernel <- function(kernel, fitter) {
  kernels <- as_kernel_list(kernel)
  if (length(kernels) > 1) {
    abort("argument", "A graph has no criterion to choose by. Give one `kernel`.")
  }
  require_nonnegative(kernels[[1]], fitter)
  smooth_profile(kernels[[1]])
}

node_masses <- function(design, nodes) {
  if (is.null(design$weights)) {
    return(as.double(tabulate(nodes)))
  }
  group_sums(design$weights, nodes)[, 1]
}

# The totals of the groups 1, 2, ..., which must all occur.
group_sums <- function(values, groups) unname(rowsum(values, groups))

# One row of each node.
node_rows <- function(nodes) replace(integer(max(nodes)), nodes, seq_along(nodes))

require_nodes <- function(count, fewest, need) {
  if (count < fewest) {
    abort(
      "data",
      "The data have ",
      count_of(count, "distinct row"),
      ", and ",
      need,
      " needs at least ",
      fewest,
      "."
    )
  }
}

distance_graph <- function(design, kernel, bandwidth, search, default, job) {
  refuse_sphere(kernel, design, "A graph")
  columns <- design$recipe$columns
  by_neighbors <- is_neighbor_bandwidth(bandwidth)
  if (!by_neighbors && !is.null(bandwidth %||% kernel$bandwidth)) {
    kernel <- kernel_at(parameter_table(kernel, bandwidth, design, "scaled"))
    return(link_rows(graph_index(design, kernel), list(kernel = kernel), job))
  }
  units <- kernel$bandwidth %||% graph_units(design, search)
  kernel$bandwidth <- per_column(units, seq_along(columns$name), columns)
  index <- graph_index(design, kernel)
  if (!is.null(bandwidth$k)) {
    require_neighbors(bandwidth$k, observation_count(design) - 1)
    return(link_rows(index, list(kernel = kernel, neighbors = bandwidth$k), job))
  }
  # Few links keep a thin shape from leaking into the next, and keep contrast in many dimensions.
  count <- nrow(index$points)
  links <- min(12L, max(2L, count %/% 3L), count - 1L)
  neighbors <- as.integer(min(links * floor(stats::median(index$counts)), most_neighbor_count))
  compact <- kernel$type %in% compact_profiles
  if (default == "fixed" && !by_neighbors) {
    reach <- stats::quantile(neighbor_bandwidths(index, neighbors, job), 0.95, names = FALSE)
    reach <- reach * if (compact) 1 else 0.4
    kernel$bandwidth <- kernel$bandwidth * reach
    index$scales <- index$scales / reach
    return(link_rows(index, list(kernel = kernel), job))
  }
  linking <- list(kernel = kernel, neighbors = neighbors, links = links, sharp = default == "sharp")
  linking$share <- if (compact) {
    1.5
  } else if (linking$sharp) {
    0
  } else {
    0.5
  }
  link_rows(index, linking, job)
}

# Spreads would blow up the rare ink at the edge of an image, so columns that are mostly at their
# least value, as pixels and word counts are, are measured by their ranges.
graph_units <- function(design, search) {
  if (search == "auto") {
    blank <- function(j) mean(design$x[, j] == min(design$x[, j])) > 0.4
    sparse <- ncol(design$x) >= 20 && mean(vapply(seq_len(ncol(design$x)), blank, TRUE)) > 0.4
    search <- if (sparse) "range" else "scaled"
  }
  neighbor_units(design, search)
}

kernel_index <- function(x, columns, kernel, counts = NULL) {
  periods <- per_column(kernel$period %||% 0, seq_along(columns$name), columns, "period")
  neighbor_index(x, columns, kernel$bandwidth, periods * (columns$kind == "numeric"), counts)
}

graph_index <- function(design, kernel) {
  index <- kernel_index(design$x, design$recipe$columns, kernel, design$counts)
  require_nodes(nrow(index$points), 2, "a graph")
  index
}

link_rows <- function(index, linking, job) {
  count <- nrow(index$points)
  # All pairs up to 4,000 nodes, and beyond that as many links as those would have had.
  links <- linking$links %||% max(30, 3 * linking$neighbors, 1.6e7 %/% count)
  linking["links"] <- list(if (links < count - 1) as.integer(links))
  what <- paste("A graph of", count_of(count, "distinct row"))
  require_memory(56 * count * min(links, count), job, what, "Use fewer rows")
  linked <- core_link_points(index, link_rule(linking, index), job)
  if (!is.null(linking$neighbors)) {
    middle <- stats::median(linked$widths)
    linking$kernel$bandwidth <- linking$kernel$bandwidth * middle
    linking$share <- linked$share
    linking$multiples <- linked$widths[index$ids] / middle
  }
  c(linked$graph, list(nodes = node_rows(linked$order)[index$ids], linking = linking))
}

# The rule as src/graph/links.h describes it.
link_rule <- function(linking, index) {
  kernel <- linking$kernel
  radial <- !profile_type(kernel) %in% c(compact_profiles, "manhattan")
  width <- if (radial) 1 else sum(index$scales > 0)
  kernel <- if (kernel$type == "periodic") k_gaussian(1) else replace(kernel, "bandwidth", 1)
  columns <- list(name = paste0("u", seq_len(width)), kind = rep("numeric", width), named = FALSE)
  list(
    profile = kernel_spec(kernel, columns),
    radial = radial,
    links = linking$links %||% nrow(index$points),
    k = linking$neighbors %||% 0L,
    share = linking$share %||% 1
  )
}

# A kernel that is not one profile of a distance has no neighbours to search, so all pairs count.
matrix_graph <- function(design, kernel, bandwidth, job) {
  parameters <- if (!is_neighbor_bandwidth(bandwidth)) {
    parameter_table(kernel, bandwidth, design, "scaled")
  }
  if (is.null(parameters) || has_choice(list(parameters))) {
    abort(
      "argument",
      "Only a single kernel of a distance, such as `k_gaussian()`, can take its bandwidth from ",
      "the neighbours. Give `bandwidth` as numbers, or none if the kernel has none."
    )
  }
  kernel <- kernel_at(parameters)
  nodes <- distinct_row_ids(design$x)
  require_nodes(max(nodes), 2, "a graph")
  require_memory(
    64 * max(nodes)^2,
    job,
    paste("A graph of all pairs of", count_of(max(nodes), "row")),
    "Use a kernel of a distance, such as `k_gaussian()`, which links only neighbours"
  )
  points <- design$x[node_rows(nodes), , drop = FALSE]
  values <- edge_values(kernel_spec(kernel, design$recipe$columns), points, NULL, job)
  graph <- core_link_matrix(values / max(values, .Machine$double.xmin), job)
  c(graph, list(nodes = nodes, linking = list(kernel = kernel)))
}

edge_values <- function(spec, x, z, job) {
  values <- core_gram(spec, x, z, job)
  if (any(values < 0)) {
    abort("kernel", "`kernel` is declared non-negative, but some of its values are negative.")
  }
  values
}

new_graph_fit <- function(class, design, control, graph, ...) {
  linking <- graph$linking
  new_fit(
    c(class, "kernfit_graph"),
    design,
    control,
    ...,
    kernel = linking$kernel,
    neighbors = linking$neighbors,
    share = linking$share,
    multiples = linking$multiples,
    pull = linking$pull,
    links = linking$links,
    components = max(graph$component)
  )
}

graph_facts <- function(fit) {
  facts <- kernel_facts(fit)
  if (!is.null(fit$neighbors)) {
    facts["Bandwidth"] <- paste0(
      if (fit$share != 1) paste(format_number(fit$share, 2), "times "),
      neighbor_bandwidth_fact(fit$neighbors, facts["Bandwidth"])
    )
  }
  edges <- if (is.null(fit$links)) {
    "all pairs of rows"
  } else {
    paste("each row linked to its", format_count(fit$links), "nearest")
  }
  parts <- if (fit$components == 1) "connected" else count_of(fit$components, "separate component")
  c(facts, Graph = paste0(edges, "; ", parts))
}
