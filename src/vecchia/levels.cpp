#include "vecchia/levels.h"

#include <numeric>

namespace kernfit {

Levels::Levels(const Runtime& runtime, View<const double> points,
               const std::vector<Column>& columns, Index fewest)
    : coordinates_(coordinates_of(columns)) {
  constexpr Index kLeafSize = 16;
  // With every column removed, all points are at distance 0.
  if (coordinates_.empty()) coordinates_.push_back({Column{0, 0}});
  std::vector<Index> rows(points.rows);
  std::iota(rows.begin(), rows.end(), Index{0});
  while (true) {
    const auto count = static_cast<Index>(rows.size());
    KdTree tree(runtime, Rows::listed(points, rows.data(), count), coordinates_, kLeafSize);
    std::vector<Index> kept;
    for (Index i = 1; i < count; i += kThinning) kept.push_back(rows[tree.order()[i]]);
    levels_.push_back({std::move(rows), std::move(tree)});
    if (count <= std::max(fewest, kThinning)) return;
    rows = std::move(kept);
  }
}

}  // namespace kernfit
