# Sums rows over the cells of a grid. Each occupied cell then stands for its rows as one row, with
# their total weight, at their mean. That keeps a kernel's expansion about the cell right to first
# order, so the bias falls as the square of the cell's width (Hall and Wand 1996). The responses'
# noise is moved within the cell too, which costs a share of the standard error like that width.
#
# A `grid` has each column's `origin` and finest `step`, which is NA for a factor, and that step's
# `share` of the bandwidth. A table has the cells' `index` and `sums`, with steps doubled `level`
# times. Cells nest, so the last table is the same in whatever order the rows came. A
# density's grid is even on the scale of its `maps`.

most_cells <- 500000

new_grid <- function(fit, job) {
  design <- on_smoothed_scale(fit)$design
  columns <- design$recipe$columns
  units <- 1 / composed_reach(fit$kernel, columns)$scales
  spreads <- column_spreads(design)
  # A local polynomial follows its trend however wide the kernel is.
  narrow <- is.finite(units) & spreads > 0
  units[narrow] <- pmin(units, spreads)[narrow]
  share <- min(2^floor(log2(24 * job$tolerance) / 2), 1 / 2)
  middle <- function(values) stats::quantile(values, 0.5, names = FALSE, type = 1)
  list(
    origin = unname(apply(design$x, 2, middle)),
    step = ifelse(columns$kind == "numeric", share * units, NA),
    share = share,
    maps = design$maps,
    centre = if (is.numeric(design$y)) response_centre(design, is_least_squares(fit)),
    copy_weight = if (!is.null(design$y) && !is.null(design$counts)) 1 / mean_count(design),
    family = fit$family[c("family", "link", "varfun")],
    most = most_cells
  )
}

# Classes have cells of their own, so their index has a further column.
block_cells <- function(block, job, grid) {
  count <- nrow(block$x)
  x <- unname(map_columns(block$x, grid$maps)) - rep(grid$origin, each = count)
  index <- floor(x / rep(replace(grid$step, is.na(grid$step), 1), each = count))
  w <- design_weights(block)
  # A row with counts is w / each observations, of weight `each`.
  each <- grid$copy_weight %||% w
  sums <- cbind(w, w / each, w * each, w * x, deparse.level = 0)
  if (is.numeric(block$y)) {
    check_block_response(block, grid$family)
    y <- centred_response(grid, block)
    last <- y[, ncol(y)]
    sums <- cbind(sums, w * y, w * last^2, w * each * last, w * each * last^2)
  }
  list(merge_cells(cbind(index, if (is.factor(block$y)) as.integer(block$y)), sums, 0))
}

# A mean could hide a response that the family does not allow.
check_block_response <- function(block, family) {
  if (!is.null(family) && variance_name(family) != "constant") {
    if (!is.matrix(block$y) || any(block$y != 0)) likelihood_response(block, family)
  }
}

merge_cells <- function(index, sums, level) {
  ids <- distinct_row_ids(index)
  list(
    index = index[first_rows(ids), , drop = FALSE],
    sums = unname(rowsum(sums, ids)),
    level = level
  )
}

coarsened_index <- function(table, level, grid) {
  index <- table$index
  numeric <- which(!is.na(grid$step))
  index[, numeric] <- floor(index[, numeric] / 2^(level - table$level))
  index
}

# Lists of tables are joined only now and then, because joining sorts them all.
add_cells <- function(tables, more, grid) {
  tables <- c(tables, more)
  held <- sum(vapply(tables, function(table) nrow(table$index), 0))
  if (held > 2 * grid$most) join_cells(tables, grid) else tables
}

join_cells <- function(tables, grid) {
  level <- max(vapply(tables, `[[`, 0, "level"))
  table <- merge_cells(
    do.call(rbind, lapply(tables, coarsened_index, level, grid)),
    do.call(rbind, lapply(tables, `[[`, "sums")),
    level
  )
  while (nrow(table$index) > grid$most) {
    level <- level + 1
    if (grid$share * 2^level > 1 / 2) {
      abort(
        "grid",
        "The rows fill more than ",
        format_count(grid$most),
        " cells of half a bandwidth."
      )
    }
    table <- merge_cells(coarsened_index(table, level, grid), table$sums, level)
  }
  list(table)
}

# The cells of all the `rows`, as the `x`, `y` and `weights` of a design, with their `share` of the
# bandwidth. For a smoother, `spread` has what its standard errors need, where r is the last
# response less its mean in the cell: the `count` of rows, and the sums of w r^2, w^2, w^2 r and
# (w r)^2 in that order.
sum_over_cells <- function(rows, fit, job) {
  grid <- new_grid(fit, job)
  pass <- list(task = block_cells, add = add_cells, finish = join_cells, arguments = list(grid))
  table <- rows$reduce(pass, job)[[1]]
  sums <- table$sums
  columns <- seq_along(grid$step)
  w <- sums[, 1]
  x <- sums[, 3 + columns, drop = FALSE] / w
  x[, is.na(grid$step)] <- table$index[, which(is.na(grid$step))]
  cells <- list(
    x = unmap_columns(x + rep(grid$origin, each = nrow(x)), grid$maps),
    weights = w / mean(w),
    share = grid$share * 2^table$level
  )
  y <- fit$design$y
  if (is.null(y)) {
    return(cells)
  }
  spread <- cbind(count = sums[, 2], wrr = 0, ww = sums[, 3], wwr = 0, wwrr = 0)
  if (is.factor(y)) {
    cells$y <- factor(
      levels(y)[table$index[, length(columns) + 1]],
      levels(y),
      ordered = is.ordered(y)
    )
  } else {
    means <- sums[, 3 + length(columns) + seq_len(NCOL(y)), drop = FALSE] / w
    last <- means[, NCOL(y)]
    raw <- sums[, ncol(sums) - 2:0, drop = FALSE]
    spread[, "wrr"] <- raw[, 1] - w * last^2
    spread[, "wwr"] <- raw[, 2] - last * spread[, "ww"]
    spread[, "wwrr"] <- raw[, 3] - last * (raw[, 2] + spread[, "wwr"])
    means <- means + rep(grid$centre, each = nrow(means))
    cells$y <- if (is.matrix(y)) means else as.vector(means)
  }
  cells$spread <- if (!is.null(fit$design$shards)) spread
  cells$unit <- mean(w)
  cells
}
