# One bandwidth cannot suit both fine detail and the broad features that carry a fit across a gap.
# Where the rows are many, a curve or a map may have a part for each (R/kernel-blend.R).

# The better of the trial `best` and one with two parts. The starts give the fine part these
# `shares` of what `best` leaves unexplained.
with_broad_part <- function(proxy, open, best, shares) {
  form <- best$plan$form
  if (!TRUE %in% open$choices$broad || form$broad || length(searched_rows(best$plan)) == 0) {
    return(best)
  }
  form$broad <- TRUE
  form$nu_broad <- open$kernel$nu_broad %||% form$nu
  form$nu <- if (2.5 %in% open$choices$nu) 2.5 else form$nu
  plan <- form_plan(proxy, open, form)
  search <- blend_search(proxy, plan, "last")
  start <- tune(search, two_part_starts(plan, best, shares, nrow(proxy$design$x)), NULL)
  # A weak part that the start does not show is not worth a climb on all the rows.
  if (max(shares) < 0.1 && !is_better_form(start, best, proxy$responses)) {
    return(best)
  }
  trial <- climb_search(search, list(start$setting), 8)
  if (is_better_form(trial, best, proxy$responses)) trial else best
}

# The kernel of `best` becomes the broad part, over detail of each scale that `count` rows could
# show. Or it becomes the fine part, under a broad one.
two_part_starts <- function(plan, best, shares, count) {
  multiples <- bandwidth_multiples(best$plan, with_alike_bandwidths(best$plan, best$setting))
  least <- min(multiples)
  rows <- searched_rows(plan)
  start_at <- function(fine, stretch, broad, noise) {
    setting <- replace(plan$table$value, rows, fine / least * multiples * plan$table$unit[rows])
    setting[searched_rows(plan, "stretch")] <- stretch
    setting[searched_rows(plan, "broad")] <- broad
    with_lambda(plan, setting, noise / (1 + broad))
  }
  unexplained <- best$score / (best$signal %||% best$score)
  over_detail <- function(fine, share) {
    start_at(fine, least / fine, 1 / (share * unexplained), 1 / share - 1)
  }
  grid <- expand.grid(share = shares, fine = finer_multiples(plan, count, least))
  own <- least * matching_width(plan$form$nu) / matching_width(best$plan$form$nu)
  as_detail <- start_at(own, 1 / own, 3, lambda_multiple(best$plan, best$setting))
  c(Map(over_detail, grid$fine, grid$share), if (least < 0.3) list(as_detail))
}
