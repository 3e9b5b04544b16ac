#include "kernel/operator.h"
#include "kernel/permuted.h"
#include "r_convert.h"

using kernfit::as_kernel;
using kernfit::as_output;
using kernfit::as_rows;
using kernfit::as_runtime;
using kernfit::KernelOperator;
using kernfit::new_r_matrix;

namespace {

KernelOperator as_operator(const Rcpp::List& spec, const Rcpp::NumericMatrix& x, SEXP z) {
  if (Rf_isNull(z) != 0) return {as_kernel(spec), as_rows(x)};
  return {as_kernel(spec),
          as_rows(x),
          {{REAL(z), Rf_nrows(z), Rf_ncols(z), Rf_nrows(z)}, {0, Rf_nrows(z)}}};
}

}  // namespace

// In these, `z` is a double matrix, or NULL for the symmetric matrix of `x`.

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_gram(const Rcpp::List& spec, const Rcpp::NumericMatrix& x, SEXP z,
                              const Rcpp::List& job) {
  const KernelOperator matrix = as_operator(spec, x, z);
  Rcpp::NumericMatrix out = new_r_matrix(matrix.rows(), matrix.cols());
  matrix.fill(as_runtime(job), as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_gram_times(const Rcpp::List& spec, const Rcpp::NumericMatrix& x, SEXP z,
                                    const Rcpp::NumericMatrix& v, const Rcpp::List& job) {
  Rcpp::NumericMatrix out = new_r_matrix(x.nrow(), v.ncol());
  as_operator(spec, x, z).multiply(as_runtime(job), kernfit::as_view(v), as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_gram_slopes(const Rcpp::List& spec, const Rcpp::NumericMatrix& x, SEXP z,
                                     const Rcpp::NumericVector& coefs, const Rcpp::List& job) {
  Rcpp::NumericMatrix out = new_r_matrix(x.nrow(), x.ncol());
  as_operator(spec, x, z).differentiate(as_runtime(job), coefs.begin(), {as_output(out), {}});
  return out;
}

// The derivatives of K coefs in the logarithms of the kernel's parameters.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_gram_changes(const Rcpp::List& spec, const Rcpp::NumericMatrix& x, SEXP z,
                                      const Rcpp::NumericVector& coefs, int parameters,
                                      const Rcpp::List& job) {
  Rcpp::NumericMatrix out = new_r_matrix(x.nrow(), parameters);
  as_operator(spec, x, z).differentiate(as_runtime(job), coefs.begin(), {{}, as_output(out)});
  return out;
}

// [[Rcpp::export(rng = false)]]
std::vector<double> core_permuted_products(const Rcpp::List& x_spec, const Rcpp::NumericMatrix& x,
                                           const Rcpp::List& y_spec, const Rcpp::NumericMatrix& y,
                                           const Rcpp::IntegerMatrix& orders,
                                           const Rcpp::List& job) {
  return permuted_products(as_runtime(job), as_operator(x_spec, x, R_NilValue),
                           as_operator(y_spec, y, R_NilValue), kernfit::as_integer_view(orders));
}

// The rows as a warped kernel's part sees them, or the `slopes` of those coordinates.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_warp(const Rcpp::List& spec, const Rcpp::NumericMatrix& x, bool slopes) {
  const std::vector<kernfit::Warp> warps = kernfit::as_warps(spec);
  Rcpp::NumericMatrix out = new_r_matrix(x.nrow(), static_cast<kernfit::Index>(warps.size()));
  double* next = out.begin();
  for (const kernfit::Warp& warp : warps) {
    const double* values = kernfit::as_view(x).column(warp.column);
    if (slopes) {
      std::transform(values, values + x.nrow(), next, [&](double at) { return warp.slope(at); });
    } else {
      warp.read(as_rows(x), next);
    }
    next += x.nrow();
  }
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector core_gram_diagonal(const Rcpp::List& spec, const Rcpp::NumericMatrix& x,
                                       const Rcpp::List& job) {
  Rcpp::NumericVector out(x.nrow());
  as_operator(spec, x, R_NilValue).diagonal(as_runtime(job), out.begin());
  return out;
}

// Plain vectors and matrices of numbers, side by side. Unlike `unlist()`, it converts as it copies
// and asks for huge pages, which matters at millions of rows.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_bind_columns(const Rcpp::List& parts, int rows, int cols) {
  Rcpp::NumericMatrix out = new_r_matrix(rows, cols);
  double* next = out.begin();
  for (SEXP part : parts) {
    const R_xlen_t count = Rf_xlength(part);
    if (count > out.end() - next) throw std::invalid_argument("The predictors differ in length.");
    if (TYPEOF(part) == REALSXP) {
      next = std::copy_n(REAL_RO(part), count, next);
    } else {
      const int* whole = TYPEOF(part) == LGLSXP ? LOGICAL_RO(part) : INTEGER_RO(part);
      next = std::transform(whole, whole + count, next,
                            [](int value) { return value == NA_INTEGER ? NA_REAL : value; });
    }
  }
  if (next != out.end()) throw std::invalid_argument("The predictors differ in length.");
  return out;
}
