# The search that every fitter shares: scan a logarithmic grid, then refine the best point.
#
# `objective(kernel, extra, gradient)` scores a kernel with its bandwidths filled in. `extra` is
# the value of the fitter's other parameter, such as lambda. A score that is not finite loses.
# When `gradient` is TRUE the score carries the attribute "gradient": its derivatives in the
# logarithm of every bandwidth slot, and last in the logarithm of `extra`.
#
# `settings` is a list with
#   multiples  a range (see `search_range()`) for the bandwidths, as multiples of the plan's units;
#   extra      NULL, or the other parameter's `name` with its candidate `values` or a `range`;
#   gradient   whether the objective can give one;
#   positive   FALSE for scores on a log scale already, such as likelihoods;
#   precision  the relative gain below which refining stops;
#   start      NULL, or a `point` from an earlier search, to refine in place of a scan, or a list
#              of points to refine the best of;
#   steps      NULL, or the most steps of refining;
#   curvature  NULL, or a guess at the log score's second derivatives, for `refine_in_valley()`;
#   penalty    NULL, or a function of the log multiples that returns what to add to the log score,
#              with its "gradient".
#
# The result has the best `kernel`, `extra`, `score` and `point`, and the table `tuning`.
tune <- function(plan, objective, settings, job) {
  settings$gradient <- settings$gradient %||% FALSE
  settings$positive <- settings$positive %||% TRUE
  settings$precision <- settings$precision %||% 1e-7
  trials <- new_trials(plan, objective, settings, job)
  searches_bandwidths <- is.null(plan$candidates) && length(plan$free) > 0
  ties <- if (searches_bandwidths) plan$ties else list(integer(length(plan$free)))
  for (bandwidths in plan$candidates %||% list(NULL)) {
    for (extra in settings$extra$values %||% list(NULL)) {
      fixed <- list(bandwidths = bandwidths, extra = extra)
      search_open_axes(
        function(point, gradient = FALSE) trials$try(point, fixed, gradient),
        ties,
        settings
      )
    }
  }
  c(trials$best(), list(tuning = trials$table(), plan = plan, settings = settings))
}

# Scanned at `points` values from `from` to `to`; refined anywhere from `lower` to `upper`.
search_range <- function(from, to, points, lower = from, upper = to) {
  list(grid = seq(log(from), log(to), length.out = points), lower = log(lower), upper = log(upper))
}

# A point holds the log multiple of each free bandwidth, and last the log of the other parameter.
# A round moves it along the open axes: tie 0 marks a coordinate that stays where it is.
search_open_axes <- function(try_point, ties, settings) {
  slots <- length(ties[[1]])
  open <- c(any(ties[[1]] > 0), !is.null(settings$extra$range))
  ranges <- list(settings$multiples, settings$extra$range)
  ranges[!open] <- list(list(grid = 0, lower = 0, upper = 0))
  spread <- function(pair) rep(pair, c(slots, 1))
  limits <- lapply(c(lower = "lower", upper = "upper"), function(end) {
    spread(vapply(ranges, `[[`, 0, end))
  })

  point <- settings$start
  if (is.null(point)) {
    # The other parameter changes fastest, so that trials in a row share their kernel.
    others <- ranges[[2]]$grid
    grid <- cbind(rep(ranges[[1]]$grid, each = length(others)), others, deparse.level = 0)
    losses <- vapply(seq_len(nrow(grid)), function(i) try_point(spread(grid[i, ])), 0)
    if (!any(open) || !any(is.finite(losses))) {
      return(invisible())
    }
    # Of equal scores, the smoothest fit.
    point <- spread(grid[max(which(losses == min(losses))), ])
  } else {
    ties <- ties[length(ties)]
    if (is.list(point)) point <- point[[which.min(vapply(point, try_point, numeric(1)))]]
  }
  point <- pmin.int(pmax.int(point, limits$lower), limits$upper)
  for (tie in ties) {
    axes <- c(tie, if (open[2]) max(0, tie) + 1 else 0)
    point <- if (max(axes) == 0 || identical(settings$steps, 0)) {
      try_point(point)
    } else if (max(axes) == 1) {
      refine_line(try_point, point, axes == 1, ranges[[which(open)[1]]], settings$precision)
    } else if (max(axes) == 2 && !is.null(settings$curvature)) {
      refine_in_valley(try_point, point, limits, settings)
    } else {
      refine_jointly(try_point, point, axes, limits, settings)
    }
  }
}

# Scores points, and remembers each. The loss that the search sees is the log score, which does
# not depend on the response's units.
new_trials <- function(plan, objective, settings, job) {
  tried <- list()
  best <- NULL
  latest <- NULL
  slots <- seq_along(plan$free)
  try_point <- function(point, fixed, gradient) {
    bandwidths <- fixed$bandwidths %||% (plan$unit * exp(point[slots]))
    extra <- fixed$extra %||% if (!is.null(settings$extra)) exp(point[length(point)])
    if (!identical(bandwidths, latest$bandwidths)) {
      latest <<- list(bandwidths = bandwidths, kernel = planned_kernel(plan, bandwidths))
    }
    kernel <- latest$kernel
    job$stage(paste("Tuning, setting", length(tried) + 1))
    score <- objective(kernel, extra, gradient)
    slope <- if (gradient) log_slopes(score, plan, settings$positive)
    score <- if (is.finite(score)) as.double(score) else Inf
    loss <- if (settings$positive) log(max(score, .Machine$double.xmin)) else score
    if (!is.null(settings$penalty)) {
      penalty <- settings$penalty(point[slots])
      loss <- loss + as.double(penalty)
      if (!is.null(slope)) slope <- slope + c(attr(penalty, "gradient"), 0)
    }
    tried[[length(tried) + 1]] <<- c(bandwidths, extra, score)
    if (is.null(best) || loss <= best$loss) {
      best <<- list(
        kernel = kernel,
        bandwidths = bandwidths,
        extra = extra,
        score = score,
        loss = loss,
        point = point
      )
    }
    `attr<-`(loss, "gradient", slope)
  }
  table <- function() {
    rows <- unname(do.call(rbind, unique(tried)))
    names <- c(free_slot_names(plan), settings$extra$name, "score")
    list2DF(stats::setNames(lapply(seq_along(names), function(j) rows[, j]), names))
  }
  list(try = try_point, best = function() best, table = table)
}

# The slopes of a score's logarithm in the plan's free slots and the other parameter, or NULL.
log_slopes <- function(score, plan, positive = TRUE) {
  slopes <- attr(score, "gradient")
  if (!is.null(slopes)) {
    slopes[c(plan$free, length(slopes))] / if (positive) max(score, .Machine$double.xmin) else 1
  }
}
