#include "spatial/neighbors.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "kernel/distances.h"
#include "runtime/constants.h"

namespace kernfit {
namespace {

constexpr Index kLeafSize = 24;

// Distances within this share of each other are tied.
constexpr double kTieShare = 1e-10;

// Collects one query's nearest points from offers in any order.
class Candidates {
 public:
  // Far from the origin, the data themselves were rounded, which also blurs a tie.
  void start(Index k, const double* query, const std::vector<Coordinate>& coordinates) {
    k_ = static_cast<std::size_t>(k);
    slack_ = 0;
    for (std::size_t j = 0; j < coordinates.size(); ++j) {
      slack_ = std::max(slack_, std::abs(query[j]) * coordinates[j].column.scale);
    }
    slack_ *= 4 * std::numeric_limits<double>::epsilon();
    bound_ = kInfinity;
    due_ = k_;
    found_.clear();
  }

  // No squared distance above this can be among the nearest.
  double bound() const { return bound_; }

  void offer(double squared_distance, Index index) {
    if (squared_distance <= bound_) found_.push_back({squared_distance, index});
  }

  // Call after each batch of offers.
  void settle() {
    if (found_.size() >= due_) tighten();
  }

  const Neighbors& finish() {
    if (found_.size() > k_) tighten();
    std::sort(found_.begin(), found_.end(), Nearer());
    double tie = 0;
    for (Neighbor& neighbor : found_) {
      const double distance = std::sqrt(neighbor.distance);
      if (distance > farthest_tie(tie)) tie = distance;
      neighbor.distance = tie;
    }
    return found_;
  }

 private:
  struct Nearer {
    bool operator()(const Neighbor& a, const Neighbor& b) const { return a.distance < b.distance; }
  };

  double farthest_tie(double distance) const {
    return distance > 0 ? distance * (1 + kTieShare) + slack_ : 0;
  }

  void tighten() {
    const auto last = found_.begin() + static_cast<std::ptrdiff_t>(k_ - 1);
    std::nth_element(found_.begin(), last, found_.end(), Nearer());
    const double reach = farthest_tie(std::sqrt(last->distance));
    bound_ = reach * reach;
    const auto beyond = [&](const Neighbor& neighbor) { return neighbor.distance > bound_; };
    found_.erase(std::remove_if(last + 1, found_.end(), beyond), found_.end());
    due_ = 2 * found_.size();
  }

  Neighbors found_;
  std::size_t k_ = 1;
  std::size_t due_ = 1;
  double slack_ = 0;
  double bound_ = kInfinity;
};

void descend(const KdTree& tree, Index node, const double* query, Candidates& candidates) {
  if (tree.is_leaf(node)) {
    const Range range = tree.range(node);
    for (Index i = range.first; i < range.end(); ++i) {
      double total = 0;
      for (Index j = 0; j < tree.dimension(); ++j) {
        const double u = tree.scaled(std::abs(tree.point(i)[j] - query[j]), j);
        total += u * u;
      }
      candidates.offer(total, tree.order()[i]);
    }
    return candidates.settle();
  }
  Neighbor near{tree.squared_gap(KdTree::left(node), query, query), KdTree::left(node)};
  Neighbor far{tree.squared_gap(KdTree::right(node), query, query), KdTree::right(node)};
  if (far.distance < near.distance) std::swap(near, far);
  if (near.distance <= candidates.bound()) descend(tree, near.index, query, candidates);
  if (far.distance <= candidates.bound()) descend(tree, far.index, query, candidates);
}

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
      descend(*tree_, 0, own.column(i), candidates);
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
