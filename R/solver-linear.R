# A formula's linear terms, as unpenalised functions. The solvers see orthonormal combinations of
# `lm()`'s columns, so that no result depends on their units or origin.

# The recipe of R/solver-basis.R. `names` lists all of `lm()`'s columns and then a spline's
# polynomials, of which those that are `kept` are not aliased. `assign` gives each its linear term,
# or NA. `to_coefficients` takes the solver's `beta` to the kept columns' own.
linear_recipe <- function(design, intercept, splines) {
  additive <- design$additive
  recipe <- list(
    intercept = intercept,
    linear = `attr<-`(additive$linear, "intercept", as.integer(intercept)),
    labels = additive$variables,
    coding = design$recipe[c("variables", "columns")],
    splines = if (!is.null(splines$powers)) splines,
    spreads = apply(design$x, 2, function(values) max(values) - min(values))
  )
  frame <- linear_frame(recipe, design$x)
  single <- names(Filter(function(values) nlevels(values) == 1, frame))
  if (length(single) > 0) {
    abort("data", list_names(single), " has one level, so it has no contrasts. Leave it out.")
  }
  # As in `lm()`, a matrix of contrasts is lost with the levels that do not occur.
  suits <- function(contrasts, values) !is.matrix(contrasts) || nrow(contrasts) == nlevels(values)
  own <- additive$contrasts
  recipe$contrasts <- own[as.logical(unlist(Map(suits, own, frame[names(own)])))]
  values <- stated_columns(recipe, design$x, frame)
  recipe[c("contrasts", "assign")] <- list(attr(values, "contrasts"), attr(values, "assign"))
  recipe$names <- colnames(values)
  of_spline <- is.na(recipe$assign)
  # A spline needs a constant, which `0 + group` has among its columns.
  if (
    !intercept && !is.null(recipe$splines) && !spans_constant(values[, !of_spline, drop = FALSE])
  ) {
    refuse_spline_without_constant()
  }
  centred <- if (intercept) seq_along(of_spline) > 1 else of_spline
  centre <- colMeans(count_shares(design) * values) * centred
  decomposed <- qr(values - rep(centre, each = nrow(values)))
  recipe$kept <- decomposed$pivot[seq_len(decomposed$rank)]
  recipe$centre <- centre[recipe$kept]
  inverse <- orthonormalising(decomposed)
  recipe$to_orthonormal <- recipe$to_coefficients <- inverse
  if (recipe$intercept) {
    recipe$to_coefficients[1, ] <- inverse[1, ] - recipe$centre %*% inverse
  }
  recipe
}

# The matrix that makes the independent columns of a QR decomposition orthogonal, with a mean square
# of 1.
orthonormalising <- function(decomposed) {
  first <- seq_len(decomposed$rank)
  if (length(first) == 0) {
    return(diag(0))
  }
  upper <- decomposed$qr[first, first, drop = FALSE]
  backsolve(upper * sign(diag(upper)), diag(length(first))) * sqrt(nrow(decomposed$qr))
}

# The recipe whose functions leave out the columns of one linear `term`. `x` has the design's rows.
without_linear_term <- function(recipe, term, x) {
  rest <- !recipe$assign[recipe$kept] %in% term
  recipe$to_orthonormal <- matrix(0, length(rest), sum(rest))
  recipe$to_orthonormal[rest, ] <- orthonormalising(qr(
    linear_columns(recipe, x)[, rest, drop = FALSE],
    tol = 0
  ))
  recipe
}

spans_constant <- function(values) max(abs(qr.resid(qr(values), rep(1, nrow(values))))) < 1e-8

linear_frame <- function(recipe, x) {
  columns <- lapply(stats::setNames(nm = recipe$labels), function(label) {
    values <- decode_variable(label, recipe$coding, x)
    seen <- column_variable(recipe$coding, match(label, recipe$coding$columns$variable))$seen
    if (is.ordered(values)) factor(values, seen) else values
  })
  structure(columns, class = "data.frame", row.names = seq_len(nrow(x)), terms = recipe$linear)
}

stated_columns <- function(recipe, x, frame = linear_frame(recipe, x)) {
  contrasts <- if (length(recipe$contrasts) > 0) recipe$contrasts
  values <- stats::model.matrix(recipe$linear, frame, contrasts)
  rownames(values) <- NULL
  if (is.null(recipe$splines)) {
    return(values)
  }
  polynomials <- unpenalised_basis(recipe$splines, x)[, -1, drop = FALSE]
  structure(
    cbind(values, polynomials),
    contrasts = attr(values, "contrasts"),
    assign = c(attr(values, "assign"), rep(NA, ncol(polynomials)))
  )
}

# The kept columns. A spline's are centred, and with an intercept so are the others.
linear_columns <- function(recipe, x) {
  stated_columns(recipe, x)[, recipe$kept, drop = FALSE] - rep(recipe$centre, each = nrow(x))
}

# A term is linear in each of its columns, so a long step gives its slope exactly.
linear_slopes <- function(recipe, x, beta) {
  coefs <- replace(numeric(length(recipe$names)), recipe$kept, recipe$to_orthonormal %*% beta)
  stated <- !is.na(recipe$assign)
  slopes <- basis_slopes(recipe$splines, x, c(0, coefs[!stated]))
  columns <- recipe$coding$columns
  here <- stated_columns(recipe, x)
  for (j in which(columns$kind == "numeric" & columns$variable %in% recipe$labels)) {
    step <- recipe$spreads[j] + (recipe$spreads[j] == 0)
    change <- stated_columns(recipe, `[<-`(x, , j, x[, j] + step)) - here
    slopes[, j] <- slopes[, j] + change %*% (coefs * stated) / step
  }
  slopes
}
