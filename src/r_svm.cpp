#include "r_convert.h"
#include "svm/machines.h"

using kernfit::as_output;
using kernfit::Index;
using kernfit::view_of;

// `plan` has the `sizes` of the groups, and the other fields of Machines.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_fit_machines(const Rcpp::List& spec, const Rcpp::NumericMatrix& x,
                             const Rcpp::List& plan, const Rcpp::IntegerVector& folds,
                             const Rcpp::List& job) {
  const auto number = [&](const char* name) { return *view_of(plan, name).data; };
  const auto sizes = view_of(plan, "sizes");
  const auto costs = view_of(plan, "costs");
  std::vector<kernfit::Range> groups;
  for (Index i = 0; i < sizes.rows; ++i)
    groups.push_back({i > 0 ? groups.back().end() : 0, static_cast<Index>(sizes(i, 0))});
  const kernfit::Machines machines{
      groups,
      view_of(plan, "weights").data,
      view_of(plan, "targets").data,
      number("epsilon"),
      number("nu"),
      folds.begin(),
      folds.size() > 0 ? *std::max_element(folds.begin(), folds.end()) : 0,
      {costs.data, costs.data + costs.rows},
      number("tolerance"),
      number("most_steps"),
      number("stores") != 0};
  const Index tasks = machines.pairs() * std::max<Index>(machines.fold_count, 1);
  Rcpp::NumericMatrix values = kernfit::new_r_matrix(x.nrow(), machines.rivals() * costs.rows);
  Rcpp::NumericMatrix intercepts = kernfit::new_r_matrix(tasks, costs.rows);
  Rcpp::NumericMatrix gaps = kernfit::new_r_matrix(tasks, costs.rows);
  kernfit::fit_machines(kernfit::as_runtime(job), {kernfit::as_kernel(spec), kernfit::as_rows(x)},
                        machines, {as_output(values), as_output(intercepts), as_output(gaps)});
  return Rcpp::List::create(Rcpp::Named("values") = values, Rcpp::Named("intercepts") = intercepts,
                            Rcpp::Named("gaps") = gaps);
}
