test_that("the page works in a browser, and listens only on loopback", {
  skip_if(nzchar(Sys.getenv("ASAN_OPTIONS")), "Chromium cannot run under a preloaded sanitizer")
  skip_without_browser()
  skip_if_not_installed("MASS")
  server <- callr::r_bg(
    function() print(kernfit::kernel_explore(accel ~ times, MASS::mcycle)),
    stdout = NULL,
    stderr = NULL
  )
  withr::defer(server$kill())
  url <- wait_for_port(server, "the page")
  expect_identical(listening_on(server)$laddr, "127.0.0.1")

  browser <- local_browser()
  set_viewport(browser, 1024, 660)
  browser("url", list(url = url))
  code <- function(side) element_text(browser, paste0("#", side, "_code"))
  count <- function(selector) run_script(browser, "return $(arguments[0]).length", selector)
  wait_for_code <- function(side, text) {
    wait_until(
      function() grepl(text, code(side)) && count(".shiny-busy, .recalculating") == 0,
      text
    )
  }
  shown_fit <- function(side) suppressWarnings(eval(str2expression(code(side))[[2]]))
  edge <- function(selector, side) {
    script <- "return $(arguments[0]).get().map(e => e.getBoundingClientRect()[arguments[1]])"
    max(unlist(run_script(browser, script, selector, side)))
  }

  wait_for_code("smooth", "bandwidth = 1.48")
  wait_until(function() count(".shiny-plot-output img") == 6, "six plots")
  keep_screenshot(browser, "tuned")
  expect_identical(count(".shiny-output-error"), 0L)
  expect_within(mean(residuals(shown_fit("smooth"), "loo")^2), 561.34, 0.01)
  # A screen of 1024 by 768 leaves a page about this much.
  expect_lte(edge(".tuning", "bottom"), 660)
  expect_match(element_text(browser, "#smooth_ring"), "The ring is .* 1.48")

  run_script(browser, "$('#tune').focus()")
  press_keys(browser, c("tab", "right", "right", "right", "tab", "left"))
  wait_for_code("smooth", "bandwidth = 1.[67].*degree = 0")
  press_keys(browser, c("tab", "tab", "home"))
  wait_for_code("ridge", "lambda = 1e-10")
  click_element(browser, "#ridge_fit", right = 150)
  wait_for_code("smooth", "at <- list\\(times = 4[0-9]")
  keep_screenshot(browser, "clicked")

  nothing <- stats::setNames(list(), character())
  browser(paste0(find_element(browser, "option[value=box]"), "/click"), nothing)
  run_script(browser, "$('#smooth_bandwidth').focus()")
  press_keys(browser, "home")
  wait_for_code("smooth", "\"box\", bandwidth = 0.1")
  click_element(browser, "#smooth_fit", right = 190)
  wait_until(function() grepl("reaches no row", element_text(browser, "#smooth_weights")), "advice")
  keep_screenshot(browser, "wrong-kind")
  expect_match(element_text(browser, "#ridge_fit"), "^[^`]*not positive definite[^`]*$")
  expect_identical(element_text(browser, "#ridge_weights"), "")
  expect_identical(count("#smooth_fit img"), 1L)

  click_element(browser, "#tune")
  best <- bandwidth(kernel_smooth(accel ~ times, MASS::mcycle, kernel = "box", degree = 0))
  wait_until(function() abs(bandwidth(shown_fit("smooth")) / best - 1) < 0.02, "the tuned box")
  browser(paste0(find_element(browser, "option[value=exponential]"), "/click"), nothing)
  click_element(browser, "#tune")
  wait_until(function() grepl("exponential", code("ridge")), "the exponential kernel")
  slider <- function() run_script(browser, "return Number($('#ridge_bandwidth').val())")
  wait_until(function() abs(slider() - log10(bandwidth(shown_fit("ridge")))) < 0.02, "the slider")

  set_viewport(browser, 360, 900)
  wait_until(function() edge("img", "right") <= 360, "narrow plots")
  keep_screenshot(browser, "phone")
  expect_lte(edge("h1, h2, .slider, .slider span, #tune, pre", "right"), 360)
  loaded <- run_script(browser, "return performance.getEntriesByType('resource').map(r => r.name)")
  expect_true(all(startsWith(unlist(loaded), url)))
})

explored <- function(formula, data) {
  problem <- explored_problem(design_of(formula, data))
  problem$data <- substitute(data)
  problem
}

test_that("the code shown draws the same three plots in a fresh R, whatever the formula", {
  skip_on_cran()
  skip_if_not_installed("callr")
  skip_if_not(capabilities("png"))
  air <- airquality
  air$`<b>day` <- as.Date("1973-05-01") + seq_len(nrow(air))
  air$hour <- as.POSIXct("1973-05-01", tz = "UTC") + 3600 * seq_len(nrow(air))
  folder <- withr::local_tempdir()
  formulas <- c(Ozone ~ Temp, log(Ozone) ~ log(Wind), sqrt(Ozone) ~ `<b>day`, Temp ~ hour)
  codes <- character()
  withr::with_png(file.path(folder, "page-%02d.png"), {
    for (formula in formulas) {
      problem <- explored(formula, air)
      at <- rounded_place(problem, problem$middle)
      for (side in names(explored_sides)) {
        state <- tuned_state(problem, side, first_state(problem, side))
        codes <- c(codes, explored_code(problem, side, state, at))
        run_view(
          problem,
          unlist(panel_calls(problem, state)),
          fit = run_view(problem, fit_call(problem, side, fit_settings(side, state))),
          scan = run_view(problem, scan_call(problem, side, state)),
          at = eval(point_call(problem, at))
        )
      }
    }
  })
  paste_code <- function(codes, air, path) {
    grDevices::png(path)
    for (code in codes) {
      eval(str2expression(code), list(air = air), globalenv())
    }
    grDevices::dev.off()
  }
  callr::r(paste_code, list(codes, air, file.path(folder, "code-%02d.png")))
  sums <- function(pattern) unname(tools::md5sum(list.files(folder, pattern, full.names = TRUE)))
  expect_length(unique(sums("^page")), 24)
  expect_identical(sums("^code"), sums("^page"))
})

test_that("the sliders hold what tuning chose, and the ring is at the button's bandwidth", {
  skip_if_not_installed("MASS")
  skip_if_not_installed("ggplot2")
  cases <- list(
    list(explored(unemploy ~ date, ggplot2::economics), "smooth", "gaussian"),
    list(explored(accel ~ times, MASS::mcycle), "ridge", "exponential")
  )
  for (side in names(explored_sides)) {
    for (problem in list(explored(log(mpg) ~ log(hp), mtcars), explored(dist ~ speed, cars))) {
      cases <- c(cases, list(list(problem, side, "gaussian")))
    }
  }
  for (case in cases) {
    problem <- case[[1]]
    side <- case[[2]]
    state <- tuned_state(problem, side, replace(first_state(problem, side), "kernel", case[3]))
    for (name in intersect(c("bandwidth", "lambda"), names(state))) {
      place <- log10(state[[name]])
      expect_within(median(c(state$ends[[name]], place)), place, 0.005)
    }
    scan <- run_view(problem, scan_call(problem, side, state))
    expect_equal(bandwidth(scan)[[1]], state$bandwidth, tolerance = 0.005)
    expect_equal(scan$score, min(scan$tuning$score))
    tuned <- run_view(problem, fit_call(problem, side, list(kernel = case[[3]], criterion = "loo")))
    expect_lt(min(abs(scan$tuning$bandwidth / bandwidth(tuned)[[1]] - 1)), 0.005)
  }
})

test_that("the page counts dropped rows, and keeps names as text", {
  skip_if_not_installed("shiny")
  air <- stats::setNames(airquality[c("Ozone", "Temp")], c("Ozone", "<b>heat"))
  page <- as.character(explore_page(explored(Ozone ~ ., air)))
  expect_match(page, "missing values: 37 rows")
  expect_no_match(page, "<b>")
})

test_that("data that the page cannot show are refused", {
  skip_if_not_installed("shiny")
  expect_data_error(kernel_explore(), "`formula`")
  expect_data_error(kernel_explore(mpg ~ wt + hp, mtcars), "one numeric predictor")
  expect_data_error(kernel_explore(Species ~ Petal.Width, iris), "numeric response")
  expect_data_error(kernel_explore(y ~ x, data.frame(x = 1, y = 1:9)), "constant")
  expect_data_error(kernel_explore(y ~ x, data.frame(x = 1:2001, y = 1)), "at most 2,000")
})
