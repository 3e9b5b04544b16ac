# A move of R/search-moves.R. One bandwidth cannot suit both fine detail and the broad features that
# carry a fit across a gap, so a curve or a map on many rows may have a part for each.
try_broad_part <- function(stage, best, term) {
  own <- stage$problem$terms[[term]]
  form <- best$parameters$forms[[term]]
  if (!TRUE %in% own$choices$broad || form$broad || length(term_rows(best$parameters, term)) == 0) {
    return(best)
  }
  # A broad part carries a trend too.
  form[c("broad", "trend")] <- list(TRUE, own$choices$trend[1])
  form$nu_broad <- own$open$nu_broad %||% form$nu
  form$nu <- if (2.5 %in% own$choices$nu) 2.5 else form$nu
  parameters <- with_form(best$parameters, stage$problem, term, form)
  # A fine part that the first neighbours missed must be weak.
  is_weak <- stage$extent == "all"
  starts <- two_part_starts(parameters, best, if (is_weak) 0.03 else c(0.9, 0.3), stage)
  rival <- maximise(stage, parameters, starts, ties = NULL)
  wins <- function(rival) {
    is_better(rival, best, stage, form_price(form, best$parameters$forms[[term]], own))
  }
  # On all the rows, a weak part is worth Newton's steps only if a start already shows it.
  if (!is_weak || wins(rival)) {
    rival <- maximise(stage, parameters, list(rival$theta), 8)
  }
  if (wins(rival)) rival else best
}

# The kernel of `best` becomes the broad part, over a fine one of each scale that the rows could
# show, which has these `shares` of the noise. Or it becomes the fine part, under a broad one.
two_part_starts <- function(parameters, best, shares, stage) {
  rows <- searched_rows(parameters)
  multiples <- alike_multiples(best, rows)
  least <- min(multiples)
  start_at <- function(fine, stretch, broad, noise) {
    theta <- replace(
      parameters$table$value,
      rows,
      fine / least * multiples * parameters$table$unit[rows]
    )
    theta[searched_rows(parameters, "stretch")] <- stretch
    theta[searched_rows(parameters, "broad")] <- broad
    with_signal(theta, parameters, 1, (1 + broad) / noise)
  }
  unexplained <- best$unexplained %||% 1
  over_detail <- function(fine, share) {
    start_at(fine, least / fine, 1 / (share * unexplained), 1 / share - 1)
  }
  grid <- expand.grid(
    share = shares,
    fine = finer_multiples(length(rows), nrow(stage$design$x), least)
  )
  own <- least *
    matching_width(parameters$forms[[1]]$nu) /
    matching_width(best$parameters$forms[[1]]$nu)
  as_detail <- start_at(own, 1 / own, 3, multiples_of(best)[best$parameters$table$role == "lambda"])
  c(Map(over_detail, grid$fine, grid$share), if (least < 0.3) list(as_detail))
}
