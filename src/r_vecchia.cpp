#include "r_convert.h"
#include "vecchia/kriging.h"
#include "vecchia/likelihood.h"

using kernfit::as_output;
using kernfit::as_runtime;
using kernfit::as_view;
using kernfit::Index;
using kernfit::new_r_matrix;
using kernfit::view_of;

namespace {

// From a list with `spec`, `x` and `noises`.
kernfit::NoisyKernel as_noisy(const Rcpp::List& matrix) {
  return {{kernfit::as_kernel(matrix["spec"]), kernfit::Rows::all(view_of(matrix, "x"))},
          view_of(matrix, "noises").data};
}

// From a list with the `x` and the leaf's `spec` that say which rows are near.
kernfit::Levels as_levels(const kernfit::Runtime& runtime, const Rcpp::List& space, Index fewest) {
  return {runtime, view_of(space, "x"), kernfit::columns_of(space["spec"]), fewest};
}

kernfit::NeighborBlocks as_blocks(const Rcpp::List& blocks) {
  return {kernfit::as_indices(blocks["rows"]), kernfit::as_indices(blocks["starts"]),
          kernfit::as_indices(blocks["own_starts"])};
}

const int* integers_of(const Rcpp::List& list, const char* name) {
  return list.containsElementNamed(name) ? INTEGER(list[name]) : nullptr;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List core_neighbor_blocks(const Rcpp::List& space, int neighbors, int own, int most_per_level,
                                const Rcpp::List& job) {
  const kernfit::Runtime runtime = as_runtime(job);
  const kernfit::Levels levels = as_levels(runtime.part(0, 0.5), space, neighbors + own);
  const auto blocks =
      neighbor_blocks(runtime.part(0.5, 1), levels, {neighbors, own, most_per_level});
  return Rcpp::List::create(Rcpp::Named("rows") = kernfit::as_positions(blocks.rows),
                            Rcpp::Named("starts") = kernfit::as_positions(blocks.starts),
                            Rcpp::Named("own_starts") = kernfit::as_positions(blocks.own_starts));
}

// The parts of `Whitened`, with the optional one that `also` names: "solved", "product" or "none".
// NULL if singular.
// [[Rcpp::export(rng = false)]]
SEXP core_whiten_blocks(const Rcpp::List& matrix, const Rcpp::List& blocks,
                        const Rcpp::NumericMatrix& columns, double jitter, const std::string& also,
                        const Rcpp::List& job) {
  const kernfit::NeighborBlocks parts = as_blocks(blocks);
  const Index own = parts.own_starts.back();
  Rcpp::NumericMatrix values = new_r_matrix(own, columns.ncol());
  Rcpp::NumericMatrix solved = new_r_matrix(own, also == "solved" ? columns.ncol() : 0);
  Rcpp::NumericVector diagonal(also == "solved" ? own : 0);
  Rcpp::NumericMatrix product =
      new_r_matrix(columns.nrow(), also == "product" ? columns.ncol() : 0);
  const kernfit::Whitened out{as_output(values), as_output(solved),
                              also == "solved" ? diagonal.begin() : nullptr, as_output(product)};
  const auto determinant =
      whiten_blocks(as_runtime(job), as_noisy(matrix), parts, as_view(columns), jitter, out);
  if (!determinant) return R_NilValue;
  return Rcpp::List::create(Rcpp::Named("values") = values, Rcpp::Named("solved") = solved,
                            Rcpp::Named("diagonal") = diagonal, Rcpp::Named("product") = product,
                            Rcpp::Named("log_determinant") = *determinant);
}

// There are no `changes` where `residuals` has no column.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_differentiate_blocks(const Rcpp::List& matrix, const Rcpp::List& blocks,
                                     const Rcpp::NumericMatrix& columns,
                                     const Rcpp::NumericMatrix& residuals, int parameters,
                                     const Rcpp::List& job) {
  const kernfit::NeighborBlocks parts = as_blocks(blocks);
  Rcpp::NumericMatrix gradients = new_r_matrix(parameters + 1, parts.count());
  Rcpp::NumericMatrix changes =
      new_r_matrix(parts.own_starts.back() * residuals.ncol(), parameters + 2);
  differentiate_blocks(as_runtime(job), as_noisy(matrix), parts, as_view(columns),
                       as_view(residuals), as_output(gradients), as_output(changes));
  return Rcpp::List::create(Rcpp::Named("gradients") = gradients, Rcpp::Named("changes") = changes);
}

// `targets` has `x`, `points`, and perhaps `groups` and `row_groups`.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_krige(const Rcpp::List& matrix, const Rcpp::List& space, const Rcpp::List& targets,
                      int near, int far, const Rcpp::NumericMatrix& columns,
                      const Rcpp::NumericMatrix& squared_columns, bool with_weights,
                      const Rcpp::List& job) {
  const kernfit::Runtime runtime = as_runtime(job);
  const kernfit::KrigingTargets at{view_of(targets, "x"), view_of(targets, "points"),
                                   integers_of(targets, "groups"),
                                   integers_of(targets, "row_groups")};
  Rcpp::NumericMatrix values = new_r_matrix(at.x.rows, columns.ncol());
  Rcpp::NumericMatrix squares = new_r_matrix(at.x.rows, squared_columns.ncol());
  Rcpp::NumericVector variances(at.x.rows);
  Rcpp::NumericMatrix weights = new_r_matrix(at.x.rows, with_weights ? columns.nrow() : 0);
  set_all(as_output(weights), 0);
  krige(runtime, as_noisy(matrix), as_levels(runtime.part(0, 0), space, far), at, {near, far},
        as_view(columns), as_view(squared_columns),
        {as_output(values), as_output(squares), variances.begin(), as_output(weights)});
  return Rcpp::List::create(Rcpp::Named("values") = values, Rcpp::Named("squares") = squares,
                            Rcpp::Named("variances") = variances, Rcpp::Named("weights") = weights);
}
