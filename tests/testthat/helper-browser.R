# Headless Chromium, driven over the WebDriver protocol. Everything stays on the loopback address.

skip_without_browser <- function() {
  testthat::skip_on_cran()
  for (package in c("callr", "curl", "httpuv", "jsonlite", "processx", "ps", "shiny")) {
    testthat::skip_if_not_installed(package)
  }
  testthat::skip_if(!all(nzchar(Sys.which(c("chromium", "chromedriver")))), "needs Chromium")
}

wait_until <- function(ready, what) {
  deadline <- Sys.time() + 90
  while (!isTRUE(ready())) {
    if (Sys.time() > deadline) {
      stop("Gave up waiting for ", what, call. = FALSE)
    }
    Sys.sleep(0.1)
  }
}

listening_on <- function(process) {
  sockets <- ps::ps_connections(process$as_ps_handle())
  sockets[sockets$state %in% "CONN_LISTEN", ]
}

wait_for_port <- function(process, what) {
  wait_until(function() nrow(listening_on(process)) > 0, what)
  paste0("http://127.0.0.1:", listening_on(process)$lport[1])
}

webdriver_request <- function(url, body = NULL, method = if (is.null(body)) "GET" else "POST") {
  handle <- curl::new_handle(customrequest = method, noproxy = "*", timeout = 90)
  if (!is.null(body)) {
    curl::handle_setopt(handle, postfields = jsonlite::toJSON(body, auto_unbox = TRUE))
  }
  response <- curl::curl_fetch_memory(url, handle)
  value <- jsonlite::parse_json(rawToChar(response$content))$value
  if (response$status_code != 200) {
    stop(value$message, call. = FALSE)
  }
  value
}

# Returns a function that sends one WebDriver command.
local_browser <- function(frame = parent.frame()) {
  driver <- processx::process$new(Sys.which("chromedriver"), "--port=0", cleanup_tree = TRUE)
  withr::defer(driver$kill_tree(), frame)
  flags <- c(
    "--headless",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    paste0("--disable-", c("gpu", "quic", "background-networking", "component-update", "sync")),
    if (Sys.info()[["effective_user"]] == "root") "--no-sandbox"
  )
  options <- list(`goog:chromeOptions` = list(binary = Sys.which("chromium")[[1]], args = flags))
  url <- paste0(wait_for_port(driver, "ChromeDriver"), "/session")
  session <- webdriver_request(url, list(capabilities = list(alwaysMatch = options)))
  url <- paste0(url, "/", session$sessionId)
  withr::defer(webdriver_request(url, method = "DELETE"), frame)
  function(command, body = NULL) webdriver_request(paste0(url, "/", command), body)
}

run_script <- function(browser, script, ...) {
  browser("execute/sync", list(script = script, args = list(...)))
}

find_element <- function(browser, selector) {
  paste0("element/", browser("element", list(using = "css selector", value = selector))[[1]])
}

element_text <- function(browser, selector) {
  browser(paste0(find_element(browser, selector), "/text"))
}

# Presses the mouse this many pixels to the right of an element's middle.
click_element <- function(browser, selector, right = 0) {
  element <- browser("element", list(using = "css selector", value = selector))
  moves <- list(
    list(type = "pointerMove", origin = element, x = right, y = 0),
    list(type = "pointerDown", button = 0),
    list(type = "pointerUp", button = 0)
  )
  browser("actions", list(actions = list(list(type = "pointer", id = "mouse", actions = moves))))
}

# Keys are WebDriver's code points, and go to whatever has the focus.
press_keys <- function(browser, keys) {
  codes <- c(tab = "\ue004", left = "\ue012", right = "\ue014", home = "\ue011")[keys]
  presses <- lapply(rep(unname(codes), each = 2), function(code) list(value = code))
  presses <- Map(c, presses, type = c("keyDown", "keyUp"))
  browser("actions", list(actions = list(list(type = "key", id = "keys", actions = presses))))
}

set_viewport <- function(browser, width, height) {
  size <- list(width = width, height = height, deviceScaleFactor = 1, mobile = FALSE)
  browser("goog/cdp/execute", list(cmd = "Emulation.setDeviceMetricsOverride", params = size))
}

# Screenshots are kept when KERNFIT_SCREENSHOTS names a folder.
keep_screenshot <- function(browser, name) {
  folder <- Sys.getenv("KERNFIT_SCREENSHOTS")
  if (nzchar(folder)) {
    writeBin(jsonlite::base64_dec(browser("screenshot")), file.path(folder, paste0(name, ".png")))
  }
}
