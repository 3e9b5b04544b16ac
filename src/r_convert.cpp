#include "r_convert.h"

#include <chrono>
#include <memory>

namespace kernfit {

Runtime as_runtime(const Rcpp::List& job) {
  using Clock = std::chrono::steady_clock;
  Runtime runtime;
  runtime.threads = Rcpp::as<int>(job["threads"]);
  runtime.memory = Rcpp::as<double>(job["memory"]);
  runtime.instructions =
      std::min(static_cast<InstructionSet>(Rcpp::as<int>(job["simd"])), widest_instruction_set());
  // Tasks copy runtimes, and only the main thread may copy an R object, so it is shared.
  const auto report = std::make_shared<Rcpp::Function>(Rcpp::as<Rcpp::Function>(job["report"]));
  const auto last = std::make_shared<Clock::time_point>(Clock::now());
  runtime.poll = [report, last](double done) {
    if (Clock::now() - *last < std::chrono::milliseconds(50)) return;
    Rcpp::unwindProtect([] {
      R_CheckUserInterrupt();
      return R_NilValue;
    });
    (*report)(done);
    *last = Clock::now();
  };
  return runtime;
}

View<const double> as_view(const Rcpp::NumericMatrix& matrix) {
  return {matrix.begin(), matrix.nrow(), matrix.ncol(), matrix.nrow()};
}

View<const double> view_of(const Rcpp::List& list, const char* name) {
  if (!list.containsElementNamed(name)) return {};
  SEXP values = list[name];
  if (Rf_isNull(values) != 0) return {};
  if (TYPEOF(values) != REALSXP) throw std::invalid_argument("A matrix is not of doubles.");
  const int cols = Rf_isMatrix(values) != 0 ? Rf_ncols(values) : 1;
  return {REAL(values), Rf_nrows(values), cols, Rf_nrows(values)};
}

View<const int> as_integer_view(const Rcpp::IntegerMatrix& matrix) {
  return {matrix.begin(), matrix.nrow(), matrix.ncol(), matrix.nrow()};
}

View<double> as_output(Rcpp::NumericMatrix& matrix) {
  return {matrix.begin(), matrix.nrow(), matrix.ncol(), matrix.nrow()};
}

Rows as_rows(const Rcpp::NumericMatrix& matrix) { return Rows::all(as_view(matrix)); }

Rcpp::NumericMatrix new_r_matrix(Index rows, Index cols) {
  Rcpp::NumericMatrix matrix(Rcpp::unwindProtect(
      [&] { return Rf_allocMatrix(REALSXP, static_cast<int>(rows), static_cast<int>(cols)); }));
  prefer_huge_pages(matrix.begin(), static_cast<std::size_t>(rows * cols) * sizeof(double));
  return matrix;
}

Rcpp::NumericMatrix as_r_matrix(View<const double> values) {
  Rcpp::NumericMatrix matrix = new_r_matrix(values.rows, values.cols);
  copy_into(values, as_output(matrix));
  return matrix;
}

std::vector<Index> as_indices(const Rcpp::IntegerVector& positions) {
  std::vector<Index> indices(positions.begin(), positions.end());
  for (Index& index : indices) --index;
  return indices;
}

Rcpp::IntegerVector as_positions(const std::vector<Index>& indices) {
  Rcpp::IntegerVector positions(indices.begin(), indices.end());
  for (int& position : positions) ++position;
  return positions;
}

}  // namespace kernfit
