#' Explore both kinds of kernel in a browser
#'
#' A page with a smoother and a ridge fit of the same data side by side. Choose a kernel, and move
#' the sliders for the bandwidths and `lambda`. Under each fit are its leave-one-out error at every
#' bandwidth, the weights behind the prediction at the place that you click, and the R code for
#' that view. A kernel of the wrong kind shows the fitter's own explanation.
#'
#' It needs the shiny package. The page is served on the loopback address, so only this computer
#' can reach it. Every move refits, so the data may have at most 2,000 rows.
#'
#' @param formula Formula with a numeric response and one numeric predictor, such as `y ~ x`.
#' @param data Data frame that holds the variables of `formula`.
#' @return A Shiny app, which runs when it is printed.
#' @examplesIf interactive() && requireNamespace("shiny") && requireNamespace("MASS")
#' kernel_explore(accel ~ times, MASS::mcycle)
#' @export
kernel_explore <- function(formula, data) {
  require_package("shiny", "kernel_explore()")
  if (missing(formula)) {
    abort("argument", "`formula` is needed, such as `y ~ x`.")
  }
  design <- explored_design(match.call(), formula, data)
  problem <- explored_problem(design)
  shiny::shinyApp(
    explore_page(problem),
    function(input, output, session) {
      at <- shiny::reactiveVal(signif(stats::median(design$x), 10))
      for (side in names(explored_sides)) {
        serve_side(side, problem, at, input, output, session)
      }
    },
    options = list(host = "127.0.0.1")
  )
}

# The design step expects all the arguments of a fitter's formula method.
explored_design <- function(call, formula, data, weights, subset, na.action) {
  formula_design(call, environment(), "kernel_explore")
}

most_explored_rows <- 2000

# `setting` is the fitter's second tuning argument.
explored_sides <- list(
  smooth = list(fitter = "kernel_smooth", setting = "degree", title = "Smoother"),
  ridge = list(fitter = "kernel_ridge", setting = "lambda", title = "Ridge")
)

# The fits use `frame`, which holds the predictor as it is plotted, so that a click is a new row.
explored_problem <- function(design) {
  simple <- identical(design$recipe$columns$kind, "numeric") &&
    is.vector(design$y, "numeric") &&
    is.null(design$offset)
  if (!simple) {
    abort("argument", "`formula` must have a numeric response and one numeric predictor: `y ~ x`.")
  }
  require_rows(design, 5)
  if (nrow(design$x) > most_explored_rows) {
    abort(
      "limit",
      "`data` has ",
      count_of(nrow(design$x), "row"),
      ", and the page refits at every move. Give it a sample of at most ",
      format_count(most_explored_rows),
      "."
    )
  }
  spread <- column_spreads(design)[[1]]
  if (spread == 0) {
    abort("data", "The predictor is constant, so there is no curve to explore. Choose another.")
  }
  frame <- data.frame(design$y, decode_column(design$recipe, 1, design$x[, 1]))
  names(frame) <- c(design$response_name, design$recipe$columns$name)
  list(
    frame = frame,
    recipe = design$recipe,
    formula = stats::formula(design$terms),
    data = design$call$data,
    # The sliders run over powers of 10.
    widths = round(log10(spread), 1) + c(-2, 1.5),
    lambdas = c(-10, 1)
  )
}

explored_fit <- function(problem, side, settings) {
  formula <- call("~", as.name(names(problem$frame)[1]), quote(.))
  arguments <- c(list(stats::as.formula(formula, baseenv()), problem$frame), settings)
  do.call(explored_sides[[side]]$fitter, arguments)
}

explored_point <- function(problem, at) {
  stats::setNames(data.frame(decode_column(problem$recipe, 1, at)), names(problem$frame)[2])
}

# The code is only shown, never run.
explored_code <- function(problem, side, settings, at) {
  data <- if (is.language(problem$data)) {
    problem$data
  } else if (!is.null(problem$data)) {
    quote(data)
  }
  fit <- as.call(c(as.name(explored_sides[[side]]$fitter), problem$formula, data, settings))
  point <- explored_point(problem, at)
  plain <- is.name(problem$formula[[3]]) && is.numeric(point[[1]])
  lines <- list(
    call("<-", quote(fit), fit),
    quote(plot(fit)),
    if (plain) bquote(plot(fit, "weights", at = .(as.call(c(quote(list), point)))))
  )
  paste(vapply(Filter(length, lines), deparse1, "", collapse = ""), collapse = "\n")
}

serve_side <- function(side, problem, at, input, output, session) {
  id <- function(name) paste0(side, "_", name)
  setting <- explored_sides[[side]]$setting
  from_slider <- function(name) signif(10^input[[id(name)]], 3)
  others <- shiny::reactive({
    value <- if (side == "ridge") from_slider(setting) else as.double(input[[id(setting)]])
    stats::setNames(list(input$kernel, value), c("kernel", setting))
  })
  settings <- shiny::reactive(append(others(), list(bandwidth = from_slider("bandwidth")), 1))
  refit <- function(settings) explain_refusal(explored_fit(problem, side, settings))
  fit <- shiny::reactive(refit(settings()))
  scan <- shiny::reactive({
    widths <- bw_grid(10^seq(problem$widths[1], problem$widths[2], length.out = 36))
    refit(c(others(), list(bandwidth = widths)))
  })

  shiny::observeEvent(input[[id("click")]], {
    digits <- 3 - floor(problem$widths[2])
    at(round(input[[id("click")]]$x, digits))
  })
  # The page opens on the tuned fits.
  shiny::observeEvent(input$tune, ignoreNULL = FALSE, {
    best <- refit(c(others()[c(TRUE, side == "smooth")], criterion = "loo"))
    shiny::updateSliderInput(session, id("bandwidth"), value = log10(bandwidth(best)[[1]]))
    if (side == "ridge") shiny::updateSliderInput(session, id(setting), value = log10(best$lambda))
  })

  output[[id("fit")]] <- render_panel(function() {
    shown <- settings()[-1]
    plot(fit(), main = toString(paste(names(shown), "=", shown)), ylim = padded_range(problem))
    graphics::abline(v = at(), lty = 2)
  })
  output[[id("tuning")]] <- render_panel(function() {
    plot(scan(), "tuning", main = "Leave-one-out error; black is your bandwidth", ylab = "Error")
    graphics::abline(v = settings()$bandwidth, lwd = 2)
  })
  output[[id("weights")]] <- render_panel(function() {
    plot(fit(), "weights", at = explored_point(problem, at()), ylab = "Weight")
  })
  output[[id("code")]] <- shiny::renderText(explored_code(problem, side, settings(), at()))
}

# Both sides keep one scale, however a fit swings.
padded_range <- function(problem) grDevices::extendrange(problem$frame[[1]], f = 0.1)

# Extreme settings are the point of the page, so warnings are dropped and errors are shown in it.
explain_refusal <- function(code) {
  tryCatch(suppressWarnings(code, classes = "kernfit_warning"), kernfit_error = function(error) {
    shiny::validate(conditionMessage(error))
  })
}

render_panel <- function(draw) {
  shiny::renderPlot(res = 88, {
    graphics::par(mar = c(3.2, 4.2, 2, 1))
    explain_refusal(draw())
  })
}
