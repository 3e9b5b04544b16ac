# Errors, warnings and messages, and the checks of arguments that raise them.
#
# Messages are pasted together and never interpolated, so that users' text stays text.

abort <- function(cause, ...) {
  stop(errorCondition(paste0(...), class = paste0("kernfit_error", c(paste0("_", cause), ""))))
}

warn <- function(cause, ...) {
  classes <- paste0("kernfit_warning", c(paste0("_", cause), ""))
  warning(warningCondition(paste0(...), class = classes))
}

inform <- function(cause, ...) {
  condition <- simpleMessage(paste0(..., "\n"))
  class(condition) <- c(paste0("kernfit_message", c(paste0("_", cause), "")), class(condition))
  message(condition)
}

# "`a`, `b` and 3 more"
list_names <- function(names, quote = "`", last = "and", most = 6) {
  shown <- paste0(quote, utils::head(names, most), quote)
  if (length(names) > most) {
    shown <- c(shown, paste(length(names) - most, "more"))
  }
  if (length(shown) == 1) {
    return(shown)
  }
  paste(paste(shown[-length(shown)], collapse = ", "), last, shown[length(shown)])
}

count_of <- function(count, noun, plural = paste0(noun, "s")) {
  paste(format_count(count), if (count == 1) noun else plural)
}

format_count <- function(count) formatC(count, format = "f", digits = 0, big.mark = ",")

format_number <- function(x, digits = 4) {
  vapply(x, format, character(1), digits = digits, USE.NAMES = FALSE)
}

format_bytes <- function(bytes) {
  format(structure(bytes, class = "object_size"), units = "auto", standard = "IEC")
}

`%||%` <- function(x, fallback) if (is.null(x)) fallback else x

quietly <- function(code) {
  suppressMessages(suppressWarnings(code, classes = "kernfit_warning"), classes = "kernfit_message")
}

# The `value` of `code`, and the warnings and messages that it `said`, which `released()` gives.
holding_conditions <- function(code) {
  said <- list()
  hold <- function(condition) {
    said[[length(said) + 1]] <<- condition
    invokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
  }
  value <- withCallingHandlers(code, kernfit_warning = hold, kernfit_message = hold)
  list(value = value, said = said)
}

released <- function(held) {
  for (condition in held$said) {
    if (inherits(condition, "warning")) warning(condition) else message(condition)
  }
  held[["value"]]
}

# Checks of arguments. Each returns the value to use.

is_number <- function(x) is.numeric(x) && length(x) == 1 && !is.na(x)

check_flag <- function(x, name) {
  if (!isTRUE(x) && !isFALSE(x)) {
    abort("argument", "`", name, "` must be TRUE or FALSE.")
  }
  x
}

check_whole <- function(x, name, lowest = 1, highest = .Machine$integer.max) {
  if (!is_number(x) || x != round(x) || x < lowest || x > highest) {
    limit <- if (highest < .Machine$integer.max) paste(" to", format_count(highest)) else " up"
    abort("argument", "`", name, "` must be one whole number, from ", lowest, limit, ".")
  }
  as.integer(x)
}

check_positive <- function(x, name, zero = FALSE) {
  if (!is_number(x) || !is.finite(x) || x < 0 || (x == 0 && !zero)) {
    abort("argument", "`", name, "` must be one finite number, ", if (zero) "0 or ", "above 0.")
  }
  as.double(x)
}

check_share <- function(x, name) {
  if (!is_number(x) || x <= 0 || x >= 1) {
    abort("argument", "`", name, "` must be one number between 0 and 1.")
  }
  as.double(x)
}

# So many rows span one dimension fewer.
default_dims <- function(dims, count) {
  if (count <= dims) {
    warn(
      "rows",
      count_of(count, "distinct row"),
      " are too few for `dims` ",
      dims,
      ", so it is ",
      count - 1,
      "."
    )
  }
  min(dims, count - 1)
}

# Like `match.arg()`, it takes an unambiguous abbreviation.
check_choice <- function(x, name, choices, also = NULL) {
  found <- if (is.character(x) && length(x) == 1) pmatch(tolower(x), choices) else NA
  if (is.na(found)) {
    listed <- list_names(c(paste0("\"", choices, "\""), also), quote = "", last = "or", most = 20)
    abort("argument", "`", name, "` must be ", listed, ".")
  }
  choices[found]
}

# Refuses whatever reached the caller's `...`, and suggests the argument that was meant.
check_dots_empty <- function(...) {
  if (...length() == 0) {
    return(invisible())
  }
  given <- ...names()
  given <- given[!is.na(given) & nzchar(given)]
  if (length(given) == 0) {
    abort("argument", "An unnamed argument is not used. Pass everything after the data by name.")
  }
  known <- setdiff(names(formals(sys.function(sys.parent()))), "...")
  # Other packages' names for it.
  meant <- if (given[1] %in% c("bw", "h", "span", "sigma")) "bandwidth" else given[1]
  distance <- utils::adist(meant, known, ignore.case = TRUE)
  hint <- if (min(distance) <= min(2, nchar(meant) - 1)) {
    paste0("Did you mean `", known[which.min(distance)], "`?")
  } else {
    paste0("The arguments are ", list_names(known, most = 20), ".")
  }
  abort("argument", "There is no argument ", list_names(given, last = "or"), ". ", hint)
}

require_package <- function(package, what) {
  if (!requireNamespace(package, quietly = TRUE)) {
    abort(
      "package",
      "`",
      what,
      "` needs the ",
      package,
      " package. Install it with `install.packages(\"",
      package,
      "\")`."
    )
  }
}

# A value that costs much may come as a function that computes it.
value_of <- function(value) if (is.function(value)) value() else value
