# The eigenvalues of K / n, and the share eigenvalue / (eigenvalue + lambda) of each direction that
# the fit keeps. A sample of rows estimates the leading ones.
spectrum_of <- function(fit, job, most = 1000) {
  design <- design_subset(fit$design, scattered(nrow(fit$design$x), most))
  count <- nrow(design$x)
  roots <- sqrt(design_weights(design))
  q <- projected_system(fit, design)$q
  if (is_polynomial(fit)) {
    features <- roots * polynomial_features(fit$map, design$x, job)
    values <- svd(without_basis(features, q), 0, 0)$d^2 / count
  } else {
    gram <- roots * scale_columns(core_gram(fit_spec(fit), design$x, NULL, job), roots)
    values <- core_eigen(without_basis(t(without_basis(gram, q)), q), FALSE)$values / count
  }
  if (fit$penalty == "coef") {
    values <- sort(values^2, decreasing = TRUE) * (fit$rank %||% fit$n_rows)
  }
  values <- values[values > 1e-15^(1 + is_polynomial(fit)) * max(values, .Machine$double.xmin)]
  list(values = values, kept = values / (values + fit$lambda), rows = count)
}

plot_spectrum <- function(fit, job, ...) {
  spectrum <- spectrum_of(fit, job)
  values <- spectrum$values
  if (length(values) == 0) {
    abort("argument", "The kernel is constant on these data, so there is no \"spectrum\" to plot.")
  }
  rank <- seq_along(values)
  xlab <- paste0(
    "Direction",
    if (spectrum$rows < fit$n_rows) paste0(" (from ", count_of(spectrum$rows, "row"), ")")
  )
  # In the user's own layout the plot takes one place, so the eigenvalues stand alone.
  alone <- has_layout()
  total <- format_number(sum(spectrum$kept), 3)
  with_panels(2, {
    ylab <- if (fit$penalty == "coef") "Eigenvalue of K K / n" else "Eigenvalue of K / n"
    shown <- c(values, fit$lambda[fit$lambda > 0])
    style <- open_frame(rank, shown, list(xlab = xlab, ylab = ylab, log = "xy"), ...)
    colour <- style$col %||% plot_colours$fit
    draw_points(rank, values, colour, style)
    if (fit$lambda > 0) {
      graphics::abline(h = fit$lambda, col = plot_colours$mark, lty = 2, lwd = 2)
      key <- paste0("lambda", if (alone) paste(", which keeps", total, "df"))
      draw_key(key, plot_colours$mark, lty = 2, lwd = 2)
    }
    if (!alone) {
      open_frame(rank, 0:1, list(xlab = xlab, ylab = "Share kept by the fit", log = "x"), ...)
      draw_curve(rank, spectrum$kept, colour, list(lwd = 1))
      draw_points(rank, spectrum$kept, colour, style)
      draw_key(paste("shares sum to", total, "df"), colour, lty = 1)
    }
  })
}
