# The criterion at every setting in `fit$tuning`, with the choice marked. Several bandwidths are
# shown by the geometric mean of those that are finite.
plot_tuning <- function(fit, ...) {
  if (is.null(fit$tuning)) {
    abort("argument", "Nothing was tuned, so there is no \"tuning\" plot. Leave a setting as NULL.")
  }
  tuning <- fit$tuning[is.finite(fit$tuning$score), , drop = FALSE]
  chosen_in <- function(tuning) last_minimum(abs(tuning$score - fit$score), 0)
  if (!is.null(tuning$criterion)) {
    own <- c(criterion_tag(fit$criterion), tuning$criterion[chosen_in(tuning)])
    tuning <- tuning[tuning$criterion %in% own, , drop = FALSE]
  }
  tuning <- before_epochs(tuning)
  axes <- tuning_axes(tuning)
  chosen <- chosen_in(tuning)
  if (!is.null(tuning$rows)) {
    # Scores compare only on the same rows, so each sample's best is levelled with the choice.
    best <- stats::ave(tuning$score, tuning$rows, FUN = min)
    tuning$score <- tuning$score - best + best[chosen]
  }
  label <- paste("Score by", sub(",.*", "", fit$criterion$label))
  if (length(axes) >= 2 && is.null(tuning$kernel)) {
    key <- if (isTRUE(fit$criterion$auto)) "CV error" else "score"
    draw_tuning_map(axes, tuning$score, chosen, key, ...)
  } else {
    if (length(axes) == 0) {
      axes <- list(Setting = seq_len(nrow(tuning)))
    }
    draw_tuning_curve(axes[1], tuning, chosen, label, ...)
  }
}

varied_settings <- function(tuning) {
  varies <- vapply(tuning, function(values) is.numeric(values) && length(unique(values)) > 1, TRUE)
  tuning[varies & !names(tuning) %in% c("score", "rows", "rank")]
}

tuning_axes <- function(tuning) {
  settings <- varied_settings(tuning)
  widths <- startsWith(names(settings), "bandwidth")
  axes <- as.list(settings[!widths])
  axes <- axes[order(names(axes) != "lambda")]
  if (any(widths)) {
    name <- if (sum(widths) == 1) names(settings)[widths] else "bandwidths (geometric mean)"
    logs <- log(as.matrix(settings[widths]))
    if (sum(widths) > 1) {
      logs[is.infinite(logs)] <- NA
    }
    axes <- c(stats::setNames(list(exp(rowMeans(logs, na.rm = TRUE))), name), axes)
  }
  Filter(function(values) !anyNA(values), axes)
}

# R cannot label a logarithmic axis among the smallest numbers.
log_axis <- function(values, name) if (all(values > 1e-300)) name else ""

draw_tuning_curve <- function(axis, tuning, chosen, label, ...) {
  along <- axis[[1]]
  score <- tuning$score
  # The worst settings can be worse by orders of magnitude, which would hide the minimum.
  top <- min(score) +
    4 * (stats::quantile(unique(signif(score, 3)), 0.6, names = FALSE) - min(score))
  defaults <- list(xlab = names(axis), ylab = label, log = log_axis(along, "x"))
  shown <- range(if (top > min(score)) pmin(score, top) else score)
  # The ring needs room below the least score.
  style <- open_frame(along, shown - c(0.08 * diff(shown), 0), defaults, ...)
  groups <- factor(tuning$kernel %||% rep("", length(score)), unique(tuning$kernel %||% ""))
  colours <- rep_len(style$col %||% group_colours(nlevels(groups)), nlevels(groups))
  if (length(varied_settings(tuning)) <= 1) {
    for (rows in split(order(along), groups[order(along)])) {
      draw_curve(along[rows], score[rows], colours[groups[rows[1]]], list(lwd = style$lwd %||% 1.5))
    }
  }
  draw_points(along, score, colours[groups], style)
  graphics::abline(v = along[chosen], col = plot_colours$mark, lty = 2)
  mark_choice(along[chosen], score[chosen])
  if (nlevels(groups) > 1) draw_key(levels(groups), colours, pch = 16)
}

draw_tuning_map <- function(axes, score, chosen, key, ...) {
  scales <- paste0(log_axis(axes[[1]], "x"), log_axis(axes[[2]], "y"))
  defaults <- list(
    xlab = names(axes)[1],
    ylab = names(axes)[2],
    log = scales,
    mgp = c(3.1, 0.5, 0),
    cex.axis = 0.85
  )
  style <- open_frame(axes[[1]], axes[[2]], defaults, ...)
  colours <- rev(value_colours())
  limits <- c(min(score), stats::quantile(score, 0.85, names = FALSE))
  shade <- findInterval(score, seq(limits[1], limits[2], length.out = length(colours)))
  worst_first <- order(-score)
  graphics::points(
    axes[[1]][worst_first],
    axes[[2]][worst_first],
    pch = 21,
    bg = colours[shade[worst_first]],
    col = plot_colours$guide,
    cex = style$cex %||% 2
  )
  mark_choice(axes[[1]][chosen], axes[[2]][chosen], size = 3)
  draw_scale(limits, key, colours)
}

mark_choice <- function(x, y, size = 1.8) {
  graphics::points(x, y, col = plot_colours$mark, cex = size, lwd = 2.5)
}
