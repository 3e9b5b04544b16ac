#include "kernel/pivoted.h"
#include "linalg/inverse.h"
#include "linalg/squares.h"
#include "r_stored.h"
#include "ridge/adjusted.h"
#include "ridge/gradient.h"
#include "ridge/normal.h"
#include "ridge/toeplitz.h"
#include "ridge/trial.h"

using kernfit::as_output;
using kernfit::as_runtime;
using kernfit::as_view;
using kernfit::KernelOperator;
using kernfit::new_r_matrix;
using kernfit::view_of;

namespace {

// From a list with `spec`, `x`, and any of an adjustment's `roots`, `left` and `right`.
KernelOperator as_symmetric(const Rcpp::List& matrix) {
  const kernfit::Adjustment by{view_of(matrix, "roots"), view_of(matrix, "left"),
                               view_of(matrix, "right")};
  return {adjusted_kernel(kernfit::as_kernel(matrix["spec"]), by),
          kernfit::Rows::all(view_of(matrix, "x"))};
}

// From a list with `spec`, `x`, `centres`, `further` and perhaps `weights`.
kernfit::Regressors as_regressors(const Rcpp::List& rows) {
  return {{kernfit::as_kernel(rows["spec"]), kernfit::Rows::all(view_of(rows, "x")),
           kernfit::Rows::all(view_of(rows, "centres"))},
          view_of(rows, "further"),
          view_of(rows, "weights")};
}

template <typename T>
SEXP store(const KernelOperator& matrix, const kernfit::Runtime& runtime) {
  kernfit::Triangle<T> triangle(matrix.rows());
  matrix.fill(runtime, triangle);
  return kernfit::as_r_stored(std::move(triangle));
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP core_store_kernel(const Rcpp::List& matrix, bool single, const Rcpp::List& job) {
  return single ? store<float>(as_symmetric(matrix), as_runtime(job))
                : store<double>(as_symmetric(matrix), as_runtime(job));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_kernel_times(const Rcpp::List& matrix, const Rcpp::NumericMatrix& v,
                                      bool single, const Rcpp::List& job) {
  Rcpp::NumericMatrix out = new_r_matrix(v.nrow(), v.ncol());
  if (single) {
    as_symmetric(matrix).multiply<float>(as_runtime(job), as_view(v), as_output(out));
  } else {
    as_symmetric(matrix).multiply<double>(as_runtime(job), as_view(v), as_output(out));
  }
  return out;
}

// A negative `seed` asks for greedy pivots.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_pivoted_cholesky(const Rcpp::List& matrix, int rank, double tolerance, int seed,
                                 const Rcpp::List& job) {
  const KernelOperator kernel = as_symmetric(matrix);
  kernfit::PivotRule rule{tolerance, {}};
  if (seed >= 0) rule.seed = seed;
  Rcpp::NumericMatrix factor = new_r_matrix(kernel.rows(), rank);
  const auto pivots = pivoted_cholesky(as_runtime(job), kernel, rule, as_output(factor));
  const auto found = static_cast<kernfit::Index>(pivots.rows.size());
  if (found < rank) factor = kernfit::as_r_matrix(as_view(factor).col_block({0, found}));
  return Rcpp::List::create(Rcpp::Named("factor") = factor,
                            Rcpp::Named("rows") = kernfit::as_positions(pivots.rows),
                            Rcpp::Named("residual") = pivots.residual);
}

// NULL where the kernel matrix has too high a rank.
// [[Rcpp::export(rng = false)]]
SEXP core_low_rank_inverse(const Rcpp::List& matrix, double mu, const Rcpp::List& job) {
  const auto found =
      low_rank_inverse(as_runtime(job), as_symmetric(matrix), view_of(matrix, "q"), mu);
  if (!found) return R_NilValue;
  return Rcpp::List::create(Rcpp::Named("z") = kernfit::as_r_matrix(found->z),
                            Rcpp::Named("diagonal") = found->diagonal,
                            Rcpp::Named("log_determinant") = found->log_determinant);
}

// P y, with the `part` of P that is asked for: "whole", "diagonal" or "none". NULL if singular.
// [[Rcpp::export(rng = false)]]
SEXP core_full_inverse(const Rcpp::List& matrix, double mu, const Rcpp::NumericMatrix& y,
                       const std::string& part, const Rcpp::List& job) {
  const kernfit::Runtime runtime = as_runtime(job);
  const auto found =
      full_inverse(runtime.part(0, 0.4), as_symmetric(matrix), view_of(matrix, "q"), mu);
  if (!found) return R_NilValue;
  Rcpp::NumericMatrix alpha = new_r_matrix(y.nrow(), y.ncol());
  multiply(runtime.part(0.4, 0.4), *found, as_view(y), as_output(alpha));
  const int side = part == "whole" ? y.nrow() : 0;
  Rcpp::NumericMatrix whole = new_r_matrix(side, side);
  Rcpp::NumericVector diagonal(y.nrow());
  if (part == "whole") {
    inverse(runtime.part(0.4, 1), found->factor, found->less, as_output(whole));
    for (int i = 0; i < side; ++i) diagonal[i] = whole(i, i);
  } else if (part == "diagonal") {
    inverse_diagonal(runtime.part(0.4, 1), *found, diagonal.begin());
  }
  return Rcpp::List::create(Rcpp::Named("alpha") = alpha, Rcpp::Named("whole") = whole,
                            Rcpp::Named("diagonal") = diagonal,
                            Rcpp::Named("log_determinant") = found->log_determinant);
}

// The same for a Toeplitz kernel matrix, with the `lag_sums` of P.
// [[Rcpp::export(rng = false)]]
SEXP core_toeplitz_inverse(const Rcpp::List& matrix, double mu, const Rcpp::NumericMatrix& y,
                           const Rcpp::List& job) {
  const auto found =
      toeplitz_inverse(as_runtime(job), as_symmetric(matrix), view_of(matrix, "q"), as_view(y), mu);
  if (!found) return R_NilValue;
  return Rcpp::List::create(Rcpp::Named("alpha") = kernfit::as_r_matrix(found->alpha),
                            Rcpp::Named("lag_sums") = found->lag_sums,
                            Rcpp::Named("log_determinant") = found->log_determinant);
}

// [[Rcpp::export(rng = false)]]
std::vector<double> core_criterion_gradient(const Rcpp::List& matrix, const Rcpp::List& sensitivity,
                                            int parameters, const Rcpp::List& job) {
  const kernfit::Sensitivity parts{
      view_of(sensitivity, "whole"),       view_of(sensitivity, "z"),
      Rcpp::as<double>(sensitivity["mu"]), Rcpp::as<double>(sensitivity["multiple"]),
      view_of(sensitivity, "left"),        view_of(sensitivity, "right"),
      view_of(sensitivity, "squares")};
  if (const double* lag_sums = view_of(sensitivity, "lag_sums").data) {
    return toeplitz_gradient(as_runtime(job), as_symmetric(matrix), lag_sums, parts.multiple,
                             parts.left, parts.right, parameters);
  }
  return criterion_gradient(as_runtime(job), as_symmetric(matrix), parts, parameters);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_normal_matrix(const Rcpp::List& rows, SEXP whitener,
                                       const Rcpp::List& job) {
  const kernfit::Regressors regressors = as_regressors(rows);
  const auto* lower = Rf_isNull(whitener) != 0
                          ? nullptr
                          : &std::get<kernfit::Triangle<double>>(kernfit::as_stored(whitener));
  Rcpp::NumericMatrix out = new_r_matrix(regressors.cols(), regressors.cols());
  normal_matrix(as_runtime(job), regressors, lower, as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_normal_product(const Rcpp::List& rows, const Rcpp::NumericMatrix& v,
                                        const Rcpp::NumericMatrix& y, const Rcpp::List& job) {
  const kernfit::Regressors regressors = as_regressors(rows);
  Rcpp::NumericMatrix out = new_r_matrix(regressors.cols(), v.ncol() + y.ncol());
  normal_product(as_runtime(job), regressors, as_view(v), as_view(y), as_output(out));
  return out;
}

// The sum of U U' v over `parts`, each a list with a matrix `u` and the `rows` of v that it meets.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_sum_of_squares_times(const Rcpp::List& parts, const Rcpp::NumericMatrix& v,
                                              const Rcpp::List& job) {
  std::vector<kernfit::SparseSquare> squares;
  for (const Rcpp::List part : parts) {
    squares.push_back({kernfit::as_indices(part["rows"]), view_of(part, "u")});
  }
  Rcpp::NumericMatrix out = new_r_matrix(v.nrow(), v.ncol());
  multiply_squares(as_runtime(job), squares, as_view(v), as_output(out));
  return out;
}
