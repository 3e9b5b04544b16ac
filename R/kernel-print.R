#' @export
format.kernfit_kernel <- function(x, ...) kernel_label(x)

#' @export
print.kernfit_kernel <- function(x, ...) {
  leaves <- kernel_leaves(x)
  names <- vapply(leaves, function(leaf) if (is.null(x$parts)) "k(x, z)" else leaf$type, "")
  formulas <- unique(paste(names, "=", vapply(leaves, leaf_formula, "")))
  if (any(vapply(leaves, has_bandwidth, TRUE))) {
    formulas <- c(formulas, "with u = (x - z) / bandwidth, of length r")
  }
  kind <- paste0(
    if (x$nonnegative) "non-negative" else "can be negative",
    ", ",
    if (!x$positive_definite) "not ",
    "positive definite",
    if (x$positive_definite && has_spline(x)) " given its polynomials"
  )
  writeLines(c(paste("Kernel:", kernel_label(x)), paste0("  ", formulas), paste("Kind:  ", kind)))
  invisible(x)
}

# The call that builds the kernel, with long vectors cut short.
kernel_label <- function(kernel, bandwidths = TRUE) {
  part <- function(bracketed = character()) {
    vapply(
      kernel$parts,
      function(part) {
        label <- kernel_label(part, bandwidths)
        if (part$type %in% bracketed) paste0("(", label, ")") else label
      },
      ""
    )
  }
  switch(
    kernel$type,
    sum = if (is_structural(kernel)) structural_label(kernel) else paste(part(), collapse = " + "),
    product = paste(part("sum"), collapse = " * "),
    multiple = if (is.na(kernel$multiple)) {
      part("sum")
    } else {
      paste(format_number(kernel$multiple), "*", part("sum"))
    },
    power = paste0(part(c("sum", "product", "multiple", "power")), "^", kernel$power),
    exp = paste0("exp(", part(), ")"),
    directed = paste(part(), "along", count_of(ncol(kernel$directions), "learned direction")),
    normalize = paste0("k_normalize(", part(), ")"),
    on = paste0("k_on(", part(), ", ", vector_label(kernel$columns), ")"),
    leaf_label(kernel, bandwidths)
  )
}

leaf_label <- function(leaf, bandwidths) {
  hidden <- c(
    "season",
    "type",
    "nonnegative",
    "positive_definite",
    "format",
    "limits",
    "least_rows",
    "calibration",
    "correlation",
    "terms",
    "integrates_groups",
    "zero"
  )
  hidden <- c(hidden, if (!bandwidths) c("bandwidth", "stretch"))
  parameters <- Filter(is.atomic, Filter(length, unclass(leaf)[setdiff(names(leaf), hidden)]))
  if (identical(parameters$metric, "euclidean")) {
    parameters$metric <- NULL
  }
  arguments <- sprintf("%s = %s", names(parameters), vapply(parameters, vector_label, ""))
  paste0("k_", leaf$type, "(", paste(arguments, collapse = ", "), ")")
}

vector_label <- function(values, most = 5) {
  if (inherits(values, "difftime")) {
    return(sprintf(
      "as.difftime(%s, units = \"%s\")",
      vector_label(as.double(values)),
      units(values)
    ))
  }
  shown <- utils::head(values, most)
  shown <- if (is.character(shown)) encodeString(shown, quote = "\"") else format_number(shown)
  if (length(values) == 1) {
    return(shown)
  }
  paste0("c(", paste(c(shown, if (length(values) > most) "..."), collapse = ", "), ")")
}

leaf_formula <- function(leaf) UseMethod("leaf_formula")

#' @export
leaf_formula.kernfit_kernel <- function(leaf) {
  switch(
    leaf$type,
    gaussian = "exp(-r^2 / 2)",
    exponential = if (leaf$metric == "manhattan") "exp(-sum(abs(u)))" else "exp(-r)",
    matern = c(
      "exp(-r)",
      "(1 + sqrt(3) r) exp(-sqrt(3) r)",
      "(1 + sqrt(5) r + 5 r^2 / 3) exp(-sqrt(5) r)"
    )[leaf$nu + 0.5],
    cauchy = "1 / (1 + r^2)",
    periodic = "exp(-r^2 / 2), where x - z is the chord (period / pi) sin(pi (x - z) / period)",
    triangular = "prod(max(1 - abs(u), 0))",
    box = "1 where max(abs(u)) <= 1, else 0",
    epanechnikov = "prod(max(1 - u^2, 0))",
    biweight = "prod(max(1 - u^2, 0)^2)",
    tricube = "prod(max(1 - abs(u)^3, 0)^3)",
    sinc = "prod(sin(u) / u)",
    linear = "<x, z>",
    cosine = "<x, z> / (|x| |z|)",
    polynomial = "(<x, z> + offset)^degree",
    series = "sum over t of coefs[t + 1] <x, z>^t",
    arccos = "|x| |z| (sin(t) + (pi - t) cos(t)) / pi, at the angle t once bias is appended",
    ntk = "the inner product of a wide ReLU network's gradients in its weights",
    spline = "c |x - z|^(2 order - d), times log |x - z| where d is even",
    spectrum = "the inner product of the counts of substrings",
    `function` = "f(x, z)",
    precomputed = "an entry of the matrix given as x"
  )
}
