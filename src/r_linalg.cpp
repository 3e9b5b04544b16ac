// Dense algebra for the R side, which must not depend on the speed of R's BLAS.

#include "linalg/chain.h"
#include "linalg/cholesky.h"
#include "linalg/eigen.h"
#include "linalg/inverse.h"
#include "linalg/multiply.h"
#include "linalg/sparse.h"
#include "r_stored.h"

namespace kernfit {

SEXP as_r_stored(Stored matrix) { return Rcpp::XPtr<Stored>(new Stored(std::move(matrix))); }

const Stored& as_stored(SEXP pointer) { return *Rcpp::XPtr<Stored>(pointer); }

}  // namespace kernfit

using kernfit::as_output;
using kernfit::as_r_matrix;
using kernfit::as_runtime;
using kernfit::as_stored;
using kernfit::as_view;
using kernfit::new_r_matrix;

namespace {

const kernfit::Triangle<double>& as_double_factor(SEXP pointer) {
  return std::get<kernfit::Triangle<double>>(as_stored(pointer));
}

kernfit::Index size_of(SEXP pointer) {
  return std::visit([](const auto& held) { return held.size(); }, as_stored(pointer));
}

void require_equal(kernfit::Index first, kernfit::Index second) {
  if (first != second) throw std::invalid_argument("The matrices do not conform.");
}

// From a list with the `places` and `values` of src/linalg/sparse.h. It also has its number of
// columns, `size`.
kernfit::SparseRows as_sparse(const Rcpp::List& sparse) {
  const SEXP places = sparse["places"];
  if (TYPEOF(places) != INTSXP) throw std::invalid_argument("The places must be integers.");
  return {kernfit::as_integer_view(places), kernfit::view_of(sparse, "values")};
}

kernfit::Chain as_chain(const Rcpp::List& chain) {
  return {Rcpp::as<std::vector<double>>(chain["links"]),
          Rcpp::as<std::vector<double>>(chain["loadings"]), Rcpp::as<double>(chain["white"])};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_multiply(const Rcpp::NumericMatrix& left, const Rcpp::NumericMatrix& right,
                                  bool transpose_left, const Rcpp::List& job) {
  const auto first = transpose_left ? as_view(left).transposed() : as_view(left);
  require_equal(first.cols, right.nrow());
  Rcpp::NumericMatrix out = new_r_matrix(first.rows, right.ncol());
  const bool symmetric = transpose_left && left.begin() == right.begin();
  const kernfit::Runtime runtime = as_runtime(job);
  kernfit::multiply(runtime, first, as_view(right), as_output(out), kernfit::Update::kAssign,
                    symmetric ? kernfit::Part::kLower : kernfit::Part::kAll);
  if (symmetric) kernfit::mirror_lower(runtime, as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_sparse_cross(const Rcpp::List& left, const Rcpp::List& right,
                                      const Rcpp::List& job) {
  const kernfit::SparseRows first = as_sparse(left);
  const kernfit::SparseRows second = as_sparse(right);
  require_equal(first.values.rows, second.values.rows);
  Rcpp::NumericMatrix out = new_r_matrix(Rcpp::as<int>(left["size"]), Rcpp::as<int>(right["size"]));
  cross_multiply(as_runtime(job), first, second, as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_sparse_times(const Rcpp::List& left, const Rcpp::NumericMatrix& right,
                                      const Rcpp::List& job) {
  const kernfit::SparseRows rows = as_sparse(left);
  require_equal(Rcpp::as<int>(left["size"]), right.nrow());
  Rcpp::NumericMatrix out = new_r_matrix(rows.values.rows, right.ncol());
  multiply(as_runtime(job), rows, as_view(right), as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector core_sparse_forms(const Rcpp::List& sparse, const Rcpp::NumericMatrix& square,
                                      const Rcpp::List& job) {
  const kernfit::SparseRows rows = as_sparse(sparse);
  require_equal(Rcpp::as<int>(sparse["size"]), square.nrow());
  Rcpp::NumericVector out(rows.values.rows);
  quadratic_forms(as_runtime(job), rows, as_view(square), out.begin());
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_chain_times(const Rcpp::List& chain, const Rcpp::NumericMatrix& v,
                                     bool inverse, bool transposed) {
  const kernfit::Chain errors = as_chain(chain);
  require_equal(static_cast<kernfit::Index>(errors.innovation_sds().size()), v.nrow());
  Rcpp::NumericMatrix out = as_r_matrix(as_view(v));
  if (transposed) {
    errors.multiply_transposed(inverse, as_output(out));
  } else {
    errors.multiply(inverse, as_output(out));
  }
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List core_chain_diagonals(const Rcpp::List& chain) {
  const kernfit::Chain errors = as_chain(chain);
  return Rcpp::List::create(Rcpp::Named("sds") = errors.innovation_sds(),
                            Rcpp::Named("precisions") = errors.precisions());
}

// [[Rcpp::export(rng = false)]]
Rcpp::List core_eigen(const Rcpp::NumericMatrix& matrix, bool with_vectors) {
  const auto eigen = kernfit::symmetric_eigen(as_view(matrix), with_vectors);
  return Rcpp::List::create(Rcpp::Named("values") = eigen.values,
                            Rcpp::Named("vectors") = as_r_matrix(eigen.vectors));
}

// [[Rcpp::export(rng = false)]]
SEXP core_store(const Rcpp::NumericMatrix& square, const Rcpp::List& job) {
  require_equal(square.nrow(), square.ncol());
  return kernfit::as_r_stored(kernfit::lower_triangle_of(as_runtime(job), as_view(square)));
}

// [[Rcpp::export(rng = false)]]
void core_release(SEXP stored) { Rcpp::XPtr<kernfit::Stored>(stored).release(); }

// [[Rcpp::export(rng = false)]]
double core_stored_bytes(double size, bool single) {
  const auto rows = static_cast<kernfit::Index>(size);
  return single ? kernfit::Triangle<float>::bytes(rows) : kernfit::Triangle<double>::bytes(rows);
}

// [[Rcpp::export(rng = false)]]
void core_stored_update(SEXP stored, const Rcpp::NumericMatrix& left,
                        const Rcpp::NumericMatrix& right, const Rcpp::NumericVector& shift,
                        const Rcpp::List& job) {
  require_equal(size_of(stored), shift.size());
  kernfit::update(as_runtime(job), as_stored(stored), as_view(left), as_view(right), shift.begin());
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector core_stored_diagonal(SEXP stored) {
  Rcpp::NumericVector out(size_of(stored));
  const auto read = [&](const auto& held) {
    for (kernfit::Index i = 0; i < held.size(); ++i) out[i] = held(i, i);
  };
  std::visit(read, as_stored(stored));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_stored_times(SEXP stored, const Rcpp::NumericMatrix& v,
                                      const Rcpp::List& job) {
  require_equal(size_of(stored), v.nrow());
  Rcpp::NumericMatrix out = new_r_matrix(v.nrow(), v.ncol());
  kernfit::multiply(as_runtime(job), as_stored(stored), as_view(v), as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
bool core_factorise(SEXP stored, const Rcpp::List& job) {
  const kernfit::Runtime runtime = as_runtime(job);
  return std::visit([&](const auto& held) { return factorise(runtime, held); }, as_stored(stored));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_substitute(SEXP factor, const Rcpp::NumericMatrix& v, bool lower,
                                    bool upper, const Rcpp::List& job) {
  require_equal(size_of(factor), v.nrow());
  Rcpp::NumericMatrix out = as_r_matrix(as_view(v));
  kernfit::substitute(as_runtime(job), as_stored(factor), lower, upper, as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_whiten_rows(SEXP factor, const Rcpp::NumericMatrix& x,
                                     const Rcpp::List& job) {
  require_equal(size_of(factor), x.ncol());
  Rcpp::NumericMatrix out = as_r_matrix(as_view(x));
  kernfit::whiten_rows(as_runtime(job), as_double_factor(factor), as_output(out));
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector core_inverse_diagonal(SEXP factor, const Rcpp::List& job) {
  Rcpp::NumericVector out(size_of(factor));
  kernfit::inverse_diagonal(as_runtime(job), as_double_factor(factor), out.begin());
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_inverse(SEXP factor, const Rcpp::NumericMatrix& less,
                                 const Rcpp::List& job) {
  Rcpp::NumericMatrix out = new_r_matrix(size_of(factor), size_of(factor));
  kernfit::inverse(as_runtime(job), as_double_factor(factor), as_view(less), as_output(out));
  return out;
}
