#' Explore both kinds of kernel in a browser
#'
#' A page with a smoother and a ridge fit of the same data side by side. Choose a kernel, and move
#' the sliders for the bandwidths and `lambda`, by mouse or arrow keys. Under each fit are the
#' weights behind the prediction at the place that you click, its leave-one-out error at every
#' bandwidth, and R code that draws all three. The page opens on the settings with the least such
#' error, and a button returns to them. A kernel of the wrong kind is explained, and not fitted.
#'
#' It needs the shiny package. The page is served on the loopback address, so only this computer
#' can reach it. Every move refits, so the data may have at most 2,000 rows.
#'
#' @param formula Formula with a numeric response and one numeric predictor, such as `y ~ x`.
#' @param data Data frame that holds the variables of `formula`.
#' @return A Shiny app, which runs when it is printed.
#' @examplesIf interactive() && requireNamespace("shiny")
#' kernel_explore(Ozone ~ Temp, airquality)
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
    explore_server(problem),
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

# The page fits `frame`, which holds the predictor as it is plotted, so that a click is a new row.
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
    dropped = length(design$na.action),
    middle = stats::median(design$x),
    # The sliders run over powers of 10, and grow to hold a tuned value.
    ends = list(bandwidth = round(log10(spread), 1) + c(-2, 1.5), lambda = c(-10, 1))
  )
}

# A side's state is its `kernel`, `bandwidth` and second setting, the sliders' `ends`, and the
# bandwidth that was last `tuned`, which the error plot includes.
first_state <- function(problem, side) {
  c(
    list(kernel = "gaussian", bandwidth = signif(10^mean(problem$ends$bandwidth), 3)),
    if (side == "ridge") list(lambda = 0.001) else list(degree = 1),
    list(ends = problem$ends)
  )
}

# The error plot has the last word, so that its ring and the button agree.
tuned_state <- function(problem, side, state) {
  free <- state[c("kernel", if (side == "smooth") "degree")]
  best <- run_view(problem, fit_call(problem, side, c(free, criterion = "loo")))
  holding <- function(ends, value) {
    range(ends, round(log10(value), 1) + c(-0.3, 0.3))
  }
  if (side == "ridge") {
    state$lambda <- signif(best$lambda, 3)
    state$ends$lambda <- holding(problem$ends$lambda, state$lambda[state$lambda > 0])
  }
  state$tuned <- signif(Filter(is.finite, unname(bandwidth(best))), 3)
  state$ends$bandwidth <- holding(problem$ends$bandwidth, state$tuned)
  scan <- run_view(problem, scan_call(problem, side, state))
  state$bandwidth <- signif(bandwidth(scan)[[1]], 3)
  state
}
