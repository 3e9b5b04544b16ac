# A linear term x may be partly a smooth function s of another term's predictors. The penalty
# shrinks that term's function, and the coefficient of x takes up what is lost along s, so it is
# biased (Rice 1986; Speckman 1988). The bias vanishes if the term's kernel can follow s freely. So
# the last stage of the search sees the response plus a multiple of s. The fit is of the response
# alone.

# The last stage again with that response, or NULL where no linear term is confounded.
unconfounded_stage <- function(found) {
  stage <- found$stage
  problem <- stage$problem
  system <- stage$systems[[1]]
  design <- system$design
  is_open <- is.null(problem$lambda) && problem$criterion$name != "reml"
  if (
    !all(
      is_open,
      length(stage$systems) == 1,
      is.null(dim(design$y)) && !is.factor(design$y)
    )
  ) {
    return(NULL)
  }
  curves <- Filter(function(term) term_dimension(term, design) > 0, problem$terms)
  linear <- linear_columns_without(
    stage$model$basis,
    design,
    unlist(lapply(curves, `[`, c("columns", "by")))
  )
  smooth <- smooth_parts(linear, design, lapply(curves, `[[`, "columns"))
  roots <- sqrt(design_weights(design))
  basis <- qr(roots * unpenalised_basis(stage$model$basis, design$x))
  rest <- qr(roots * scale(linear - smooth, scale = FALSE))
  if (all(smooth == 0) || rest$rank < ncol(linear)) {
    return(NULL)
  }
  # Each direction of `ratios` is a combination of the columns, and its singular value is the size
  # of that one's smooth part over the size of its rest. With no rest, nothing tells the two apart.
  ratios <- svd(
    smooth[, rest$pivot, drop = FALSE] %*% backsolve(qr.R(rest), diag(rest$rank)) * roots
  )
  kept <- which(ratios$d > 0.2 & ratios$d < 10)
  if (length(kept) == 0) {
    return(NULL)
  }
  directions <- scale_columns(ratios$u[, kept, drop = FALSE], ratios$d[kept])
  # The sign is the one that the response already has, lest the two cancel.
  signs <- sign(crossprod(directions, qr.resid(basis, roots * response_less_offset(design))))
  system$design$y <- design$y +
    confounder_size * sqrt(found$noise) * c(directions %*% signs) / roots
  # Where the dispersion is free, it may take up what no curve can follow, as in least squares.
  is_free <- isTRUE(problem$pooled$estimates_dispersion) && is.null(problem$pooled$least_dispersion)
  stage <- with_systems(stage, list(system), if (!is_free) stage$dispersion)
  replace(stage, c("moves", "has_working_rows", "keeps"), list(c(try_narrower), TRUE, NULL))
}

# In standard errors of the coefficient. A term of d degrees of freedom then leaves a bias of at
# most d / (4 times this) standard errors.
confounder_size <- 10

# The linear terms' columns that are free of the design columns `used` by curves.
linear_columns_without <- function(recipe, design, used) {
  free <- vapply(
    term_variables(design)$linear,
    function(names) !any(variable_columns(design, names) %in% used),
    NA
  )
  linear_columns(recipe, design$x)[, recipe$assign[recipe$kept] %in% which(free), drop = FALSE]
}
