#include "spatial/neighbors.h"

#include <cmath>
#include <numeric>

#include "kernel/distances.h"
#include "runtime/constants.h"
#include "spatial/candidates.h"

namespace kernfit {
namespace {

constexpr Index kLeafSize = 24;

// A tree prunes little until there are many more points than corners of a cube.
bool tree_pays(Index points, std::size_t dimension) {
  return dimension <= 3 || (dimension < 30 && points >= Index{32} << dimension);
}

}  // namespace

NeighborSearch::NeighborSearch(const Runtime& runtime, const Rows& points,
                               const std::vector<Column>& columns)
    : points_(points), coordinates_(coordinates_of(columns)) {
  // With every column removed, all points are at distance 0.
  if (coordinates_.empty()) coordinates_.push_back({Column{0, 0}});
  if (tree_pays(points.count(), coordinates_.size())) {
    tree_.emplace(runtime, points, coordinates_, kLeafSize);
  }
}

Blocks NeighborSearch::tree_tasks(Index queries, Index k) const {
  const Index visited = std::min(points_.count(), (k + kLeafSize) << tree_->dimension());
  return {queries, std::clamp<Index>(500000 / std::max<Index>(visited, 1), 1, 512)};
}

void NeighborSearch::visit(const Runtime& runtime, const Rows& queries, Index k,
                           const NeighborVisitor& visitor) const {
  if (!tree_) return visit_by_tiles(runtime, queries, k, visitor);
  const Blocks tasks = tree_tasks(queries.count(), k);
  parallel_for(runtime, tasks.count(), [&](Index task) {
    const Matrix<double> own = read_points(queries.slice(tasks[task]), coordinates_);
    Candidates candidates;
    for (Index i = 0; i < own.cols; ++i) {
      candidates.start(k, own.column(i), coordinates_);
      descend(*tree_, 0, own.column(i), candidates, [](Index /*point*/) { return true; });
      visitor(tasks[task].first + i, candidates.finish());
    }
  });
}

void NeighborSearch::visit_points(const Runtime& runtime, Index k,
                                  const NeighborVisitor& visitor) const {
  // In the tree's order, one query leaves in the cache what the next one needs.
  const std::vector<Index> order = local_order();
  std::vector<Index> sources(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) sources[i] = points_.source_row(order[i]);
  visit(runtime, Rows::listed(points_.data, sources.data(), points_.count()), k,
        [&](Index query, const Neighbors& neighbors) { visitor(order[query], neighbors); });
}

std::vector<Index> NeighborSearch::local_order() const {
  if (tree_) return tree_->order();
  std::vector<Index> order(points_.count());
  std::iota(order.begin(), order.end(), Index{0});
  return order;
}

void NeighborSearch::visit_by_tiles(const Runtime& runtime, const Rows& queries, Index k,
                                    const NeighborVisitor& visitor) const {
  const Blocks blocks{points_.count(), 512};
  const Index work = points_.count() * static_cast<Index>(coordinates_.size()) + 1000 * k;
  const Blocks tasks{queries.count(), std::clamp<Index>(Index{4000000000} / work, 16, 384)};
  parallel_for(runtime, tasks.count(), [&](Index task) {
    const Rows own = queries.slice(tasks[task]);
    const Matrix<double> places = read_points(own, coordinates_);
    std::vector<Candidates> candidates(own.count());
    for (Index i = 0; i < own.count(); ++i) candidates[i].start(k, places.column(i), coordinates_);
    const Matrix<double> storage(blocks.size, own.count());
    for (Index block = 0; block < blocks.count(); ++block) {
      const Range range = blocks[block];
      const View<double> squares = storage.row_block({0, range.count});
      squared_distances({runtime.instructions, points_.slice(range), own}, coordinates_, squares);
      for (Index i = 0; i < own.count(); ++i) {
        const double* column = squares.column(i);
        for (Index row = 0; row < range.count; ++row) {
          candidates[i].offer(column[row], range.first + row);
        }
        candidates[i].settle();
      }
    }
    for (Index i = 0; i < own.count(); ++i) visitor(tasks[task].first + i, candidates[i].finish());
  });
}

double neighbor_bandwidth(const Neighbors& neighbors, Index reach) {
  for (auto i = static_cast<std::size_t>(std::max<Index>(reach, 1) - 1); i < neighbors.size();
       ++i) {
    if (neighbors[i].distance > 0) return neighbors[i].distance;
  }
  return kInfinity;
}

void sum_over_neighbors(const Neighbors& neighbors, NeighborWalk walk, const std::vector<int>& ks,
                        Index skipped, View<const double> values, View<double> sums) {
  Index taken = 0;
  for (Index j = 0; j < sums.rows; ++j) {
    const Index reach = walk.reach(ks[j]);
    for (Index col = 0; col < values.cols; ++col) {
      double total = j > 0 ? sums(j - 1, col) : 0;
      for (Index i = taken; i < reach; ++i) {
        if (neighbors[i].index != skipped) total += values(neighbors[i].index, col);
      }
      sums(j, col) = total;
    }
    taken = reach;
  }
}

}  // namespace kernfit
