# The look that every plot shares. Colours are Okabe and Ito's, which colour-blind readers can
# tell apart.

plot_colours <- list(
  fit = "#0072B2",
  mark = "#D55E00",
  data = "#4D4D4D",
  guide = "#8C8C8C",
  grid = "#EDEDED"
)

group_colours <- function(count) {
  safe <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
  if (count <= length(safe)) safe[seq_len(count)] else grDevices::hcl.colors(count, "viridis")
}

value_colours <- function(count = 64) grDevices::hcl.colors(count, "viridis")

faded <- function(colour, alpha) grDevices::adjustcolor(colour, alpha.f = alpha)

# Opens a frame around `x` and `y`. The user's graphical arguments in `...` override `defaults`.
# Returns those of them that style marks (`col`, `lwd`, `lty`, `pch`, `cex`).
open_frame <- function(x, y, defaults, ...) {
  # Else a logarithmic axis reads 5e-02.
  saved <- options(scipen = max(getOption("scipen"), 3))
  on.exit(options(saved))
  given <- list(...)
  marks <- names(given) %in% c("col", "lwd", "lty", "pch", "cex")
  look <- list(
    type = "n",
    bty = "l",
    tcl = -0.3,
    mgp = c(2, 0.5, 0),
    cex.axis = 0.85,
    cex.main = 1.1,
    font.main = 1
  )
  arguments <- utils::modifyList(utils::modifyList(look, defaults), given[!marks])
  if (is.factor(x)) {
    arguments$xaxt <- "n"
    arguments$xlim <- arguments$xlim %||% c(0.5, nlevels(x) + 0.5)
  }
  # Only the extent is drawn from, so that a million rows cost nothing here.
  extent <- function(values) {
    values <- if (is.factor(values)) as.integer(values) else values[is.finite(values)]
    if (length(values) > 0) range(values) else 0:1
  }
  own_axis <- !any(c("yaxt", "axes", "ann", "las") %in% names(arguments))
  frame <- if (own_axis) utils::modifyList(arguments, list(yaxt = "n", ylab = "")) else arguments
  do.call(graphics::plot, c(list(extent(x), extent(y)), frame), quote = TRUE)
  axis_look <- arguments[grepl("^(tcl|mgp|las|.*[.]axis)$", names(arguments))]
  if (is.factor(x)) {
    do.call(graphics::axis, c(list(1, seq_len(nlevels(x)), levels(x)), axis_look))
  }
  if (own_axis) {
    draw_y_axis(extent(y), arguments, axis_look)
  }
  if (is.factor(given[["col"]])) {
    given$col <- group_colours(nlevels(given$col))[given$col]
  }
  given[marks]
}

# The numbers lie level where the margin has room for them, and the title stands just beyond.
draw_y_axis <- function(values, arguments, axis_look) {
  numbers <- format(graphics::axTicks(2), trim = TRUE)
  powers <- if (graphics::par("ylog")) decades(graphics::par("usr")[3:4])
  if (length(powers) >= 3) {
    numbers <- as.expression(lapply(powers, function(power) bquote(10^.(power))))
    axis_look <- c(axis_look, list(at = 10^powers, labels = numbers))
  }
  inches <- max(graphics::strwidth(numbers, "inches", cex = arguments$cex.axis))
  line <- arguments$mgp[2] + inches / (graphics::par("csi") * graphics::par("mex")) + 0.4
  level <- !is.object(values) && line <= graphics::par("mar")[2] - 0.9
  ticks <- do.call(graphics::Axis, c(list(values, side = 2, las = as.integer(level)), axis_look))
  graphics::abline(h = as.double(ticks), col = plot_colours$grid)
  title <- c(
    list(line = if (level) max(2, line) else 2),
    arguments[grepl("^ylab$|[.]lab$", names(arguments))]
  )
  do.call(graphics::title, title, quote = TRUE)
}

# Round whole numbers between two logarithms.
decades <- function(ends) {
  powers <- unique(round(pretty(ends, 6)))
  powers[powers >= min(ends) & powers <= max(ends)]
}

# How far to shrink and fade this many points.
point_crowding <- function(count) min(1, (200 / count)^0.3)

# A point's area follows its row's `counts`, if any.
draw_points <- function(x, y, colour = plot_colours$data, style = list(), counts = NULL) {
  rows <- evenly_spaced(length(x))
  sizes <- if (is.null(counts)) 1 else pmax(2 * sqrt(counts[rows] / max(counts)), 0.3)
  if (is.factor(x)) {
    x <- as.integer(x) + 0.3 * ((seq_along(x) * 0.618034) %% 1 - 0.5)
  }
  crowding <- point_crowding(length(rows))
  graphics::points(
    x[rows],
    y[rows],
    col = faded(if (length(colour) > 1) colour[rows] else colour, 0.65 * crowding),
    pch = style$pch %||% 16,
    cex = style$cex %||% (0.9 * crowding * sizes)
  )
}

draw_curve <- function(x, y, colour = plot_colours$fit, style = list()) {
  graphics::lines(x, y, col = colour, lwd = style$lwd %||% 2.5, lty = style$lty %||% 1)
}

# A ribbon, broken wherever a limit is missing.
draw_band <- function(x, lower, upper, colour = plot_colours$fit) {
  known <- is.finite(lower) & is.finite(upper)
  for (run in split(which(known), cumsum(!known)[known])) {
    graphics::polygon(
      c(x[run], rev(x[run])),
      c(lower[run], rev(upper[run])),
      col = faded(colour, 0.2),
      border = NA
    )
  }
}

# One row of keys above the frame, where it hides no data.
draw_key <- function(labels, colours, ...) {
  defaults <- list(
    x = graphics::grconvertX(0.5, "npc"),
    y = graphics::grconvertY(1, "npc"),
    legend = labels,
    col = colours,
    xjust = 0.5,
    yjust = 0.15,
    ncol = min(length(labels), 10),
    x.intersp = 0.6,
    seg.len = 1,
    bty = "n",
    cex = 0.85,
    xpd = NA
  )
  key <- utils::modifyList(defaults, list(...))
  width <- do.call(graphics::legend, c(key, plot = FALSE))$rect$w
  key$cex <- key$cex * max(0.6, min(1, 1.1 * abs(diff(graphics::par("usr")[1:2]) / width)))
  do.call(graphics::legend, key)
}

# A colour scale above the frame's right corner. `marks` are the values that have contours, and
# `open` says of each end whether values beyond it share its colour.
draw_scale <- function(
  limits,
  label,
  colours = value_colours(),
  marks = NULL,
  open = c(FALSE, FALSE)
) {
  write <- function(x, y, text, pos) {
    graphics::text(x, y, text, pos = pos, offset = 0.25, cex = 0.8, xpd = NA)
  }
  ends <- paste0(ifelse(open, c("< ", "> "), ""), format_number(limits, 3))
  right <- 0.99 - graphics::strwidth(ends[2], "inches", cex = 0.8) / graphics::par("pin")[1]
  place <- function(shares) graphics::grconvertX(right - 0.45 * (1 - shares), "npc")
  x <- place(seq(0, 1, length.out = length(colours) + 1))
  top <- graphics::grconvertY(1, "npc", "inches")
  y <- graphics::grconvertY(top + graphics::par("csi") * c(0.15, 1, 0.55), "inches")
  graphics::rect(x[-length(x)], y[1], x[-1], y[2], col = colours, border = colours, xpd = NA)
  write(x[1], y[3], paste0(label, "   ", ends[1]), 2)
  write(x[length(x)], y[3], ends[2], 4)
  if (length(marks) > 0) {
    shares <- (marks - limits[1]) / diff(limits)
    draw_marks(marks, place(shares), range(x), y, colours[ceiling(shares * length(colours))])
  }
}

# A tick for each mark, and as many numbers as fit. They lie inside the scale, clear of any title.
draw_marks <- function(marks, at, ends, y, backgrounds) {
  light <- colSums(grDevices::col2rgb(backgrounds) * c(0.3, 0.59, 0.11)) > 128
  ink <- ifelse(light, "black", "white")
  graphics::segments(at, y[1], at, y[1] + 0.2 * (y[2] - y[1]), col = ink, xpd = NA)
  text <- format(marks, trim = TRUE)
  width <- max(abs(graphics::strwidth(text, cex = 0.65)))
  every <- ceiling(1.2 * width / min(abs(diff(at)), diff(ends)))
  inside <- which(pmin(at - ends[1], ends[2] - at) > width / 2)
  shown <- inside[(inside - inside[1]) %% every == 0]
  if (length(shown) > 0) {
    middle <- y[1] + 0.6 * (y[2] - y[1])
    graphics::text(at[shown], middle, text[shown], col = ink[shown], cex = 0.65, xpd = NA)
  }
}

has_layout <- function() any(graphics::par("mfrow") > 1)

# Runs `code` with the device cut into `count` panels, and then puts the settings back. Where the
# user has cut it already, the panels take the next places.
with_panels <- function(count, code) {
  if (count > 1 && !has_layout()) {
    across <- ceiling(sqrt(count))
    saved <- graphics::par(c("mfrow", "cex", "mex", "mar"))
    on.exit(graphics::par(saved))
    graphics::par(mfrow = c(ceiling(count / across), across), mar = c(3.4, 4.1, 2, 0.8))
  }
  code
}
