# The arguments of each low-level graphics call that `code` makes, under the call's name.
drawn_by <- function(code) {
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  force(code)
  calls <- lapply(grDevices::recordPlot()[[1]], function(item) as.list(item[[2]]))
  names <- vapply(calls, function(call) if (is.list(call[[1]])) call[[1]]$name else "", "")
  split(lapply(calls, `[`, -1), sub("^C_", "", names))
}

# The `x`, `y`, `pch`, `col` and `bg` of each set of points.
drawn_points_of <- function(drawn) {
  sets <- Filter(function(arguments) arguments[[2]] == "p", drawn$plotXY)
  lapply(sets, function(arguments) {
    c(arguments[[1]][c("x", "y")], stats::setNames(arguments[c(3, 5, 6)], c("pch", "col", "bg")))
  })
}

drawn_text <- function(drawn) {
  unlist(lapply(c(drawn$text, drawn$mtext, drawn$title), Filter, f = is.character))
}
