#pragma once

#include <cmath>
#include <limits>

#include "runtime/constants.h"
#include "spatial/neighbors.h"

namespace kernfit {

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

// Offers the points under `node` that may be among the nearest, and that `admits(point)`.
template <typename Admits>
void descend(const KdTree& tree, Index node, const double* query, Candidates& candidates,
             const Admits& admits) {
  if (tree.is_leaf(node)) {
    const Range range = tree.range(node);
    for (Index i = range.first; i < range.end(); ++i) {
      double total = 0;
      for (Index j = 0; j < tree.dimension(); ++j) {
        const double u = tree.scaled(std::abs(tree.point(i)[j] - query[j]), j);
        total += u * u;
      }
      if (total <= candidates.bound() && admits(tree.order()[i]))
        candidates.offer(total, tree.order()[i]);
    }
    return candidates.settle();
  }
  Neighbor near{tree.squared_gap(KdTree::left(node), query, query), KdTree::left(node)};
  Neighbor far{tree.squared_gap(KdTree::right(node), query, query), KdTree::right(node)};
  if (far.distance < near.distance) std::swap(near, far);
  if (near.distance <= candidates.bound()) descend(tree, near.index, query, candidates, admits);
  if (far.distance <= candidates.bound()) descend(tree, far.index, query, candidates, admits);
}

}  // namespace kernfit
