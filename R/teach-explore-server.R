# What `kernel_explore()` does when a control moves. The server holds each setting, and a slider
# only shows it, so a tuned value is not rounded to a slider's step.

explore_server <- function(problem) {
  function(input, output, session) {
    at <- shiny::reactiveVal(rounded_place(problem, problem$middle))
    lapply(names(explored_sides), function(side) {
      state <- follow_controls(side, problem, at, input, session)
      draw_side(side, problem, state, at, output)
    })
  }
}

rounded_place <- function(problem, place) {
  digits <- 3 - floor(problem$ends$bandwidth[2])
  round(place, if (inherits(problem$frame[[2]], "Date")) min(digits, 0) else digits)
}

# The side's state, as reactive values.
follow_controls <- function(side, problem, at, input, session) {
  id <- function(name) paste0(side, "_", name)
  state <- do.call(shiny::reactiveValues, first_state(problem, side))
  sliders <- c("bandwidth", explored_sides[[side]]$setting)
  lapply(sliders, function(name) {
    shiny::observeEvent(input[[id(name)]], {
      moved <- as.double(input[[id(name)]])
      state[[name]] <- if (name == "degree") moved else signif(10^moved, 3)
    })
  })
  shiny::observeEvent(input$kernel, priority = 2, state$kernel <- input$kernel)
  shiny::observeEvent(input[[id("click")]], at(rounded_place(problem, input[[id("click")]]$x)))
  # The page opens on the tuned fits. A kernel of the wrong kind leaves the settings as they are.
  shiny::observeEvent(input$tune, ignoreNULL = FALSE, priority = 1, {
    tuned <- in_plain_words(tuned_state(problem, side, shiny::reactiveValuesToList(state)))
    for (name in names(tuned)) {
      state[[name]] <- tuned[[name]]
    }
    for (name in setdiff(sliders, "degree")) {
      ends <- tuned$ends[[name]]
      value <- max(log10(tuned[[name]]), ends[1])
      shown <- list(id = id(name), min = ends[1], max = ends[2], value = value)
      session$sendCustomMessage("slider", shown)
    }
  })
  state
}

draw_side <- function(side, problem, state, at, output) {
  id <- function(name) paste0(side, "_", name)
  setting <- explored_sides[[side]]$setting
  # Reading only what a panel needs spares the error plot a refit at every bandwidth.
  read <- function(...) lapply(stats::setNames(nm = c(...)), function(name) state[[name]])
  fit <- shiny::reactive({
    settings <- read("kernel", "bandwidth", setting)
    in_plain_words(run_view(problem, fit_call(problem, side, settings)))
  })
  scan <- shiny::reactive({
    scanned <- scan_call(problem, side, read("kernel", setting, "ends", "tuned"))
    in_plain_words(run_view(problem, scanned))
  })
  # A refusal is said once, in the first panel.
  fitted <- function() shiny::req(tryCatch(fit(), validation = function(refusal) NULL))
  panel <- function(name, inputs, ...) {
    output[[id(name)]] <- shiny::renderPlot(res = 88, alt = explored_panels[[name]], {
      known <- inputs()
      graphics::par(mar = if (name == "weights") c(1.6, 4.2, 1.6, 1) else c(3, 4.2, 0.4, 1))
      calls <- panel_calls(problem, read("bandwidth"))[[name]]
      in_plain_words(do.call(run_view, c(list(problem, calls), known), quote = TRUE), ...)
    })
  }
  point <- function() eval(point_call(problem, at()), baseenv())
  panel("fit", function() list(fit = fit(), at = point()))
  panel("weights", function() list(fit = fitted(), at = point()), argument = no_weights_text)
  panel("tuning", function() list(fit = fitted(), scan = scan()))

  lapply(c("bandwidth", setting), function(name) {
    output[[id(paste0(name, "_value"))]] <- shiny::renderText(format(state[[name]], scipen = 3))
  })
  output[[id("ring")]] <- shiny::renderText({
    fitted()
    ring_text(bandwidth(scan())[[1]], state$ends$bandwidth, setting)
  })
  output[[id("code")]] <- shiny::renderText({
    fitted()
    explored_code(problem, side, shiny::reactiveValuesToList(state), at())
  })
}

ring_text <- function(best, ends, setting) {
  paste0(
    "The ring is at bandwidth ",
    format(signif(best, 3), scipen = 3),
    paste0(", the ", c("narrowest", "widest"), " on offer")[abs(log10(best) - ends) < 0.01],
    ", which has the least leave-one-out error for this ",
    setting,
    ". The black line is yours."
  )
}

no_weights_text <- paste(
  "The kernel reaches no row from this point, so there is no prediction.",
  "Widen the bandwidth, or click nearer the rows."
)

# A fitter's advice names arguments that the page lacks, so the page gives its own.
in_plain_words <- function(code, argument = NULL) {
  tryCatch(code, kernfit_error = function(error) {
    said <- conditionMessage(error)
    shiny::validate(
      if (!is.null(argument) && inherits(error, "kernfit_error_argument")) {
        argument
      } else if (grepl("not positive definite", said, fixed = TRUE)) {
        paste(
          "Ridge uses the kernel as an inner product, and this one is not positive definite.",
          "Choose one from \"Both kinds\" or \"Only positive definite\"."
        )
      } else if (grepl("can be negative", said, fixed = TRUE)) {
        paste(
          "A smoother uses the kernel's values as weights, and this one can be negative.",
          "Choose one from \"Both kinds\" or \"Only non-negative\"."
        )
      } else {
        paste0(gsub("`", "", sub("[.]( .*)?$", "", said)), ". Move a slider, or press the button.")
      }
    )
  })
}
