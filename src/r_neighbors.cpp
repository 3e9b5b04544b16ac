#include "r_neighbors.h"

#include <algorithm>

namespace kernfit {
namespace {

std::vector<Column> metric_of(const Rcpp::List& index) {
  const Rcpp::NumericVector scales = index["scales"];
  const Rcpp::NumericVector periods = index["periods"];
  const Rcpp::LogicalVector categorical = index["categorical"];
  std::vector<Column> columns;
  for (R_xlen_t j = 0; j < scales.size(); ++j) {
    columns.push_back({j, scales[j], categorical[j] != 0, periods[j]});
  }
  return columns;
}

}  // namespace

NeighborIndex::NeighborIndex(const Rcpp::List& index, const Runtime& runtime)
    : points(Rcpp::as<Rcpp::NumericMatrix>(index["points"])),
      counts(Rcpp::as<Rcpp::IntegerVector>(index["counts"])),
      search(runtime.part(0, 0), as_rows(points), metric_of(index)) {}

Index NeighborIndex::count(SEXP queries) const {
  return Rf_isNull(queries) != 0 ? points.nrow() : Rf_nrows(queries);
}

void NeighborIndex::visit(const Runtime& runtime, SEXP queries, Index k,
                          const NeighborVisitor& visitor) const {
  // Enough points to hold k rows. A query may leave out all the rows of its own point.
  const Index fewest = *std::min_element(counts.begin(), counts.end());
  const Index enough = std::min(k, k / fewest + 2);
  if (Rf_isNull(queries) != 0) return search.visit_points(runtime, enough, visitor);
  search.visit(runtime, as_rows(Rcpp::NumericMatrix(queries)), enough, visitor);
}

}  // namespace kernfit

using kernfit::Index;

// One column for each of the rising `ks`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_neighbor_bandwidths(const Rcpp::List& index, SEXP queries,
                                             const std::vector<int>& ks, bool leave_out,
                                             const Rcpp::List& job) {
  const kernfit::Runtime runtime = kernfit::as_runtime(job);
  const kernfit::NeighborIndex neighbors(index, runtime);
  const int* counts = neighbors.counts.begin();
  Rcpp::NumericMatrix result =
      kernfit::new_r_matrix(neighbors.count(queries), static_cast<Index>(ks.size()));
  const kernfit::View<double> out = kernfit::as_output(result);
  neighbors.visit(runtime, queries, Index{ks.back()} + 1,
                  [&](Index query, const kernfit::Neighbors& found) {
                    kernfit::NeighborWalk walk(found, counts, leave_out ? 1 : 0);
                    for (Index j = 0; j < out.cols; ++j) {
                      out(query, j) = kernfit::neighbor_bandwidth(found, walk.reach(ks[j]));
                    }
                  });
  return result;
}

// Sums of the points' `values`, with a row per query, and for each k a column per value. Query i
// does not count `left_out[i]` rows, and its sums skip the point `own[i]`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_neighbor_sums(const Rcpp::List& index, SEXP queries,
                                       const std::vector<int>& ks,
                                       const Rcpp::NumericMatrix& values,
                                       const std::vector<int>& own,
                                       const std::vector<int>& left_out, const Rcpp::List& job) {
  const kernfit::Runtime runtime = kernfit::as_runtime(job);
  const kernfit::NeighborIndex neighbors(index, runtime);
  const int* counts = neighbors.counts.begin();
  const kernfit::View<const double> summed = kernfit::as_view(values);
  const auto sizes = static_cast<Index>(ks.size());
  const Index rows = neighbors.count(queries);
  Rcpp::NumericMatrix result = kernfit::new_r_matrix(rows, sizes * summed.cols);
  double* out = result.begin();
  neighbors.visit(
      runtime, queries, Index{ks.back()} + 1, [&](Index query, const kernfit::Neighbors& found) {
        kernfit::sum_over_neighbors(found, {found, counts, left_out[query]}, ks, own[query] - 1,
                                    summed,
                                    {out + query, sizes, summed.cols, rows, rows * summed.cols});
      });
  return result;
}

// 1 where a point, in the column, is among the neighbours of a query, in the row.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_neighbor_marks(const Rcpp::List& index, SEXP queries, int k,
                                        const Rcpp::List& job) {
  const kernfit::Runtime runtime = kernfit::as_runtime(job);
  const kernfit::NeighborIndex neighbors(index, runtime);
  const int* counts = neighbors.counts.begin();
  Rcpp::NumericMatrix result =
      kernfit::new_r_matrix(neighbors.count(queries), neighbors.points.nrow());
  const kernfit::View<double> out = kernfit::as_output(result);
  kernfit::set_all(out, 0);
  neighbors.visit(runtime, queries, k, [&](Index query, const kernfit::Neighbors& found) {
    const Index reach = kernfit::NeighborWalk(found, counts, 0).reach(k);
    for (Index i = 0; i < reach; ++i) out(query, found[i].index) = 1;
  });
  return result;
}
