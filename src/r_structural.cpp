#include "r_convert.h"
#include "structural/filter.h"

using kernfit::as_output;
using kernfit::as_runtime;
using kernfit::as_view;
using kernfit::new_r_matrix;
using kernfit::view_of;
using Rcpp::Named;
namespace structural = kernfit::structural;

namespace {

// From the list that `structural_process()` makes, which must outlive the result.
structural::Process as_process(const Rcpp::List& process) {
  return {REAL(process["times"]),
          view_of(process, "loadings"),
          view_of(process, "phases"),
          Rcpp::as<std::vector<std::vector<int>>>(process["harmonics"]),
          Rcpp::as<std::vector<double>>(process["variances"]),
          Rcpp::as<std::vector<double>>(process["rates"])};
}

structural::Filtered<const double> as_filtered(const Rcpp::List& filtered) {
  return {view_of(filtered, "gains"), REAL(filtered["variances"]), REAL(filtered["precisions"])};
}

std::vector<structural::Dependence> as_dependences(const Rcpp::List& process) {
  const auto weights = kernfit::as_indices(process["weight"]);
  const auto ranges = kernfit::as_indices(process["range"]);
  const auto shapes = kernfit::as_indices(process["shape"]);
  const auto slopes = Rcpp::as<std::vector<double>>(process["shape_slope"]);
  std::vector<structural::Dependence> dependences(slopes.size());
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    dependences[i] = {weights.at(i), ranges.at(i), shapes.at(i), slopes[i]};
  }
  return dependences;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List core_structural_filter(const Rcpp::List& process, const std::vector<double>& noises,
                                  const Rcpp::List& job) {
  const structural::Process model = as_process(process);
  Rcpp::NumericMatrix gains = new_r_matrix(structural::Cursor(model).width(), model.size());
  Rcpp::NumericVector variances = Rcpp::no_init(model.size());
  Rcpp::NumericVector precisions = Rcpp::no_init(model.size());
  const bool definite = filter(as_runtime(job), model, noises.data(),
                               {as_output(gains), variances.begin(), precisions.begin()});
  return Rcpp::List::create(Named("gains") = gains, Named("variances") = variances,
                            Named("precisions") = precisions, Named("definite") = definite);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_structural_solve(const Rcpp::List& process, const Rcpp::List& filtered,
                                          const Rcpp::NumericMatrix& v, const Rcpp::List& job) {
  Rcpp::NumericMatrix out = new_r_matrix(v.nrow(), v.ncol());
  solve(as_runtime(job), as_process(process), as_filtered(filtered), as_view(v), as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List core_structural_invert(const Rcpp::List& process, const Rcpp::List& filtered,
                                  bool ranges, const Rcpp::List& job) {
  const auto inverse = invert(as_runtime(job), as_process(process), as_filtered(filtered), ranges);
  return Rcpp::List::create(Named("explained") = inverse.explained,
                            Named("by_variance") = inverse.by_variance,
                            Named("by_range") = inverse.by_range);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_structural_times(const Rcpp::List& process, const Rcpp::NumericMatrix& v,
                                          const Rcpp::List& job) {
  Rcpp::NumericMatrix out = new_r_matrix(v.nrow(), v.ncol());
  multiply(as_runtime(job), as_process(process), as_view(v), as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_structural_changes(const Rcpp::List& process, const std::vector<double>& v,
                                            int n_parameters, const Rcpp::List& job) {
  const structural::Process model = as_process(process);
  Rcpp::NumericMatrix out = new_r_matrix(model.size(), n_parameters);
  multiply_changes(as_runtime(job), model, as_dependences(process), v.data(), as_output(out));
  return out;
}
