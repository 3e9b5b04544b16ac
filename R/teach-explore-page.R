# The layout of `kernel_explore()`. Shiny escapes every string here, and serves every file itself.

explored_panels <- c(
  fit = "The rows and the fitted curve",
  weights = "Each row's weight in one prediction",
  tuning = "The leave-one-out error at each bandwidth"
)

# The three plots share the window's height, so that a projector shows them all.
explore_style <- c(
  "body { max-width: 1400px; margin: 0 auto; color: #111; font-size: 15px; }",
  "h1, h2 { margin: 0; font-size: 20px; overflow-wrap: anywhere; }",
  "pre { white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere; }",
  ".bar { display: flex; flex-wrap: wrap; gap: 2px 1em; align-items: center; margin: 6px 0; }",
  ".bar .form-group { display: flex; gap: 0.5em; align-items: baseline; margin: 0; }",
  ".slider { flex: 1 1 9em; margin: 0; font-size: 17px; white-space: nowrap; }",
  ".fit { height: max(200px, 50vh - 105px) !important; }",
  ".weights, .tuning { height: max(120px, 25vh - 35px) !important; }",
  ".shiny-output-error-validation { color: #8F3B00; padding: 1em; font-size: 17px; }",
  ".shiny-output-error-validation:empty { padding: 0; }"
)

# The browser's own sliders obey the keyboard, whatever Shiny's version.
explore_script <- "
$(document).on('input', '.slider input', function () {
  clearTimeout(this.pending);
  this.pending = setTimeout(
    () => Shiny.setInputValue(this.id, Number(this.value), { priority: 'event' }), 120);
});
Shiny.addCustomMessageHandler('slider', (shown) => {
  Object.assign(document.getElementById(shown.id), shown);
});
"

explore_page <- function(problem) {
  kernels <- list(
    "Both kinds" = c("gaussian", "exponential", "matern", "cauchy", "triangular"),
    "Only non-negative" = c("box", "epanechnikov", "biweight", "tricube"),
    "Only positive definite" = list("sinc")
  )
  shiny::fluidPage(
    title = "kernfit",
    lang = "en",
    shiny::tags$style(shiny::HTML(explore_style)),
    shiny::tags$script(shiny::HTML(explore_script)),
    shiny::div(
      class = "bar",
      shiny::h1(paste(names(problem$frame), collapse = " against ")),
      shiny::selectInput("kernel", "Kernel", kernels, selectize = FALSE, width = "auto"),
      shiny::actionButton("tune", "Choose by cross-validation"),
      shiny::span("Click a fit to see its weights."),
      if (problem$dropped > 0) {
        shiny::span(paste0("Left out for missing values: ", count_of(problem$dropped, "row"), "."))
      }
    ),
    shiny::fluidRow(lapply(names(explored_sides), explore_column, problem))
  )
}

explore_column <- function(side, problem) {
  id <- function(name) paste0(side, "_", name)
  slider <- function(name, ends, step, value = mean(ends)) {
    shiny::tags$label(
      class = "slider",
      name,
      shiny::textOutput(id(paste0(name, "_value")), inline = TRUE),
      shiny::tags$input(
        id = id(name),
        type = "range",
        min = ends[1],
        max = ends[2],
        step = step,
        value = value
      )
    )
  }
  panel <- function(name) {
    drawn <- shiny::plotOutput(id(name), click = if (name == "fit") id("click"))
    shiny::tagAppendAttributes(drawn, class = name)
  }
  shiny::column(
    6,
    shiny::div(
      class = "bar",
      shiny::h2(explored_sides[[side]]$title),
      slider("bandwidth", problem$ends$bandwidth, 0.02),
      if (side == "ridge") {
        slider("lambda", problem$ends$lambda, 0.1)
      } else {
        slider("degree", c(0, 3), 1, 1)
      }
    ),
    lapply(names(explored_panels), panel),
    shiny::textOutput(id("ring"), shiny::p),
    shiny::verbatimTextOutput(id("code"))
  )
}
