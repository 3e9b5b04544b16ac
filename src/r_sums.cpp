#include "r_sums.h"

#include <string>

#include "spatial/box_tree.h"
#include "spatial/kernel_sums.h"

namespace kernfit {

LocalKernel as_local_kernel(const Rcpp::List& local) {
  if (local.containsElementNamed("spec")) return {as_kernel(local["spec"]), std::nullopt};
  Shape shape{profile_named(Rcpp::as<std::string>(local["profile"])).value(), {}, {}};
  const Rcpp::NumericVector scales = local["scales"];
  const Rcpp::NumericVector periods = local["periods"];
  const Rcpp::LogicalVector numeric = local["numeric"];
  const Rcpp::LogicalVector categorical = local["categorical"];
  for (R_xlen_t j = 0; j < scales.size(); ++j) {
    if (scales[j] == 0) continue;
    (numeric[j] != 0 ? shape.numeric : shape.factors)
        .push_back({j, scales[j], categorical[j] != 0, periods[j], j});
  }
  return {shape.kernel(), shape};
}

}  // namespace kernfit

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_kernel_sums(const Rcpp::List& local, const Rcpp::NumericMatrix& x,
                                     const Rcpp::NumericVector& weights,
                                     const Rcpp::NumericMatrix& at,
                                     const Rcpp::IntegerVector& without, bool logarithm,
                                     const Rcpp::List& job) {
  Rcpp::NumericMatrix out = kernfit::new_r_matrix(at.nrow(), 1);
  kernfit::kernel_sums(
      kernfit::as_runtime(job),
      {kernfit::as_local_kernel(local), kernfit::as_view(x), weights.begin(), kernfit::as_view(at),
       kernfit::as_indices(without), logarithm, job["tolerance"]},
      out.begin());
  return out;
}

// A column of scale 0 plays no part.
// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector core_spatial_order(const Rcpp::NumericMatrix& x,
                                       const Rcpp::NumericVector& scales, const Rcpp::List& job) {
  std::vector<kernfit::Column> columns;
  for (R_xlen_t j = 0; j < scales.size(); ++j) columns.push_back({j, scales[j]});
  return kernfit::as_positions(
      kernfit::spatial_order(kernfit::as_runtime(job), kernfit::as_rows(x), columns));
}
