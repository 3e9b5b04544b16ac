# Which zooms (R/kernel-zooms.R) a round of R/search-warp.R tries.

# The ranks, on a `grid`, at which the `residuals` along some `values` jump the most.
jump_places <- function(values, residuals, grid) {
  sorted <- order(values)
  reach <- max(length(values) %/% 1000, 1) * 3
  sums <- c(0, cumsum(residuals[sorted]))
  gaps <- reach + seq_len(max(length(values) - 2 * reach, 0))
  sizes <- abs(sums[gaps + reach] - 2 * sums[gaps] + sums[gaps - reach]) / sqrt(2 * reach)
  top <- integer()
  while (length(top) < 12 && max(sizes, 0) > 2.5) {
    top <- c(top, which.max(sizes))
    sizes[abs(seq_along(sizes) - which.max(sizes)) <= 2 * reach] <- 0
  }
  middles <- values[sorted[gaps[top] - 1]] / 2 + values[sorted[gaps[top]]] / 2
  grid$ranks[findInterval(middles, grid$knots, all.inside = TRUE)]
}

# Zooms of every broad size, and finer ones at the `jumps` and within those that are `active`, down
# to the `finest` width.
candidate_zooms <- function(column, active, finest, jumps) {
  widths <- 2^-(1:5)
  widths <- widths[widths >= finest]
  sizes <- 1 / widths + 1
  widths <- rep(widths, sizes)
  broad <- rbind(
    new_zooms(column, c("skew", "tails")),
    new_zooms(column, "ramp", c(0.5, 1:7 / 8), c(0.5, rep(1 / 8, 7))),
    new_zooms(column, "bump", (sequence(sizes) - 1) * widths, widths)
  )
  parents <- active[active$column == column & active$shape == "bump" & active$width < 0.1, ]
  offsets <- c(-2:2 / 2, -3:3 / 4)
  within <- new_zooms(
    rep(column, nrow(parents) > 0),
    "bump",
    c(outer(offsets, parents$width)) + rep(parents$centre, each = length(offsets)),
    c(outer(rep(c(0.5, 0.25), c(5, 7)), parents$width))
  )
  at_jumps <- new_zooms(
    rep(column, length(jumps) > 0),
    "bump",
    rep(jumps, each = 2),
    c(1.5, 4) * finest
  )
  zooms <- rbind(
    broad,
    at_jumps,
    within[within$width >= finest & abs(within$centre - 0.5) <= 0.5, ]
  )
  keys <- do.call(paste, rbind(active, zooms)[c("column", "shape", "centre", "width")])
  zooms[!duplicated(keys)[nrow(active) + seq_len(nrow(zooms))], ]
}

# The new `zooms` that a quadratic model of the likelihood would take, one after another, and what
# they would `gain` beyond their prices.
promised_zooms <- function(stage, found, zooming, is_first_look = FALSE) {
  columns <- which(lengths(zooming$grids) > 0)
  n_rows <- nrow(stage$design$x)
  finest <- if (length(columns) > 1) max(n_rows^-0.5, 1 / 64) else max(1.5 / n_rows, 1 / 1024)
  # A first look needs only the broad zooms, because any detail shows in those too.
  finest <- max(finest, if (is_first_look) length(columns) / 16)
  candidates <- do.call(
    rbind,
    lapply(columns, function(j) {
      jumps <- if (!is.null(stage$residuals)) {
        values <- stage$design$x[, stage$problem$terms[[zooming$term]]$columns[j]]
        jump_places(values, stage$residuals, zooming$grids[[j]])
      }
      candidate_zooms(j, found$zooms, finest, jumps)
    })
  )
  whole <- with_zooms(found, zooming, rbind(found$zooms, candidates))
  table <- whole$parameters$table
  axes <- search_axes(whole$parameters, stage$ties, whole$theta) *
    !table$role %in% c("rho", "share")
  likelihood <- likelihood_of(stage, whole, TRUE)
  if (is.null(likelihood)) {
    return(list(zooms = new_zooms(), gain = 0))
  }
  size <- observation_count(stage$design) * stage$problem$pooled$n_responses / 2
  axes <- axes[seq_len(match("lambda", table$role))]
  scores <- -size * c(along_axes(rbind(likelihood$gradient()), axes))
  information <- size * likelihood$curvature(axes)
  new <- utils::tail(axes[table$role[seq_along(axes)] == "zoom"], nrow(candidates))
  steps <- forward_selection(scores, information, new, zoom_price)
  chosen <- candidates[match(steps$chosen, new), ]
  chosen$value <- pmin(pmax(1 + steps$moves, exp(-1)), ifelse(chosen$width < 0.02, exp(4), exp(1)))
  list(zooms = chosen, gain = steps$gain)
}

# Of the `new` parameters, those that are `chosen` in turn because each is expected to gain more
# than its `price`, once the others have moved too.
forward_selection <- function(scores, information, new, price) {
  # A flat direction must not promise much, and nor must a zoom that is nearly a sum of others. But
  # a narrow zoom is flat only until it is large, so one that would grow has next to no prior.
  diag(information)[new] <- 1.03 * diag(information)[new]
  diag(information) <- diag(information) + ifelse(scores > 0, 1e-3, 1 / 4)
  sweep_out <- function(k) {
    along <- information[, k] / information[k, k]
    scores <<- scores - along * scores[k]
    information <<- information - outer(along, information[k, ])
  }
  scores[-new] <- 0
  lapply(seq_along(scores)[-new], sweep_out)
  found <- list(chosen = integer(), moves = numeric(), gain = 0)
  while (length(found$chosen) < 8) {
    open <- setdiff(new, found$chosen)
    gains <- scores[open]^2 / (2 * diag(information)[open])
    # A large zoom gains more than a quadratic promises, so the best is always worth a try.
    if (!isTRUE(max(gains, 0) > if (length(found$chosen) == 0) price / 2 else price)) {
      break
    }
    k <- open[which.max(gains)]
    found$chosen <- c(found$chosen, k)
    found$moves <- c(found$moves, scores[k] / information[k, k])
    found$gain <- found$gain + max(gains) - price
    sweep_out(k)
  }
  found
}
