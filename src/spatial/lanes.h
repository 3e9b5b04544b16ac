#pragma once

#include <algorithm>
#include <vector>

#include "spatial/box_tree.h"
#include "spatial/monomials.h"

namespace kernfit {

// Whether `LaneBlock` can serve this kernel.
inline bool suits_lanes(const LocalKernel& kernel, const std::vector<Axis>& axes) {
  return kernel.shape && kernel.shape->is_gaussian() && !kernel.shape->is_periodic() &&
         kernel.shape->numeric.size() == axes.size();
}

// A search tolerates this much, and then single precision serves.
constexpr double kSingleTolerance = 1e-4;

// A few targets that meet the leaves of a tree together, for simd/gaussian_lanes.h.
template <typename T>
class LaneBlock {
 public:
  static constexpr Index kTargets = simd::kLaneTargets;

  // `power` is that of the kernel.
  LaneBlock(InstructionSet instructions, const Shape& shape, const std::vector<Axis>& axes,
            View<const double> sources, View<const double> values, double power)
      : ops_(simd::ops<T>(instructions)),
        sources_(sources),
        values_(values),
        axes_(static_cast<Index>(axes.size())) {
    for (const auto* part : {&shape.numeric, &shape.factors}) {
      for (const Column& column : *part) {
        const double unit = part == &shape.numeric ? axes[columns_.size()].unit : 1;
        const double ratio = std::min(column.scale * unit, 1e15);
        columns_.push_back(column);
        scales_.push_back(kSingle ? 1 / unit : 1);
        per_unit_.push_back(static_cast<T>(kSingle ? 1 : 1 / unit));
        rates_.push_back(static_cast<T>(-power * ratio * ratio / 2));
      }
    }
    const auto count = static_cast<Index>(columns_.size());
    origin_.assign(count, 0);
    lanes_ = Matrix<T>(kTargets, count);
    packed_ = Matrix<T>(BoxTree::kLeafSize, count + values.cols);
    workspace_ = Matrix<T>(kTargets * simd::kLaneSources, count);
  }

  // Returns the relative error that rounding the coordinates adds to a sum.
  double place(const Rows& targets, const Index* listed, Index count) {
    double reach = 0;
    for (Index j = 0; j < lanes_.cols; ++j) {
      if (kSingle) origin_[j] = targets(listed[count / 2], columns_[j].index);
      for (Index i = 0; i < kTargets; ++i) {
        const double value = targets(listed[std::min(i, count - 1)], columns_[j].index);
        lanes_(i, j) = narrowed((value - origin_[j]) * scales_[j]);
        if (j < axes_) reach = std::max<double>(reach, std::abs(lanes_(i, j)));
      }
    }
    return kSingle ? 3e-8 * (16 + reach) : 0;
  }

  // Calls `add(pairs)` for each leaf under `node`, but for the nodes that `skips()`.
  template <typename Skips, typename Add>
  void walk(const BoxTree& tree, Index node, const Skips& skips, const Add& add) {
    if (skips(node)) return;
    if (tree.is_leaf(node)) return add(pack(tree.range(node)));
    walk(tree, 2 * node + 1, skips, add);
    walk(tree, 2 * node + 2, skips, add);
  }

  // The numeric columns and then the factors, with the log kernel of a difference of 1 in each.
  const std::vector<Column>& columns() const { return columns_; }
  double rate(Index j) const { return rates_[j]; }

 private:
  static constexpr bool kSingle = std::is_same_v<T, float>;

  static T narrowed(double value) {
    return static_cast<T>(kSingle ? std::clamp(value, -1e15, 1e15) : value);
  }

  simd::LanePairs<T> pack(Range leaf) {
    const Index rows = round_up(leaf.count, simd::kLaneSources);
    const Index count = lanes_.cols;
    for (Index j = 0; j < packed_.cols; ++j) {
      const bool coordinate = j < count;
      const double* from =
          coordinate ? sources_.column(columns_[j].index) : values_.column(j - count);
      T* to = packed_.column(j);
      ops_.pack(from + leaf.first, coordinate ? origin_[j] : 0, coordinate ? scales_[j] : 1, to,
                leaf.count);
      std::fill(to + leaf.count, to + rows, coordinate ? to[0] : T{0});
    }
    return {packed_.block({0, rows}, {0, count}),
            packed_.block({0, rows}, {count, values_.cols}),
            lanes_.data,
            per_unit_.data(),
            rates_.data(),
            axes_,
            workspace_.data};
  }

  const simd::Ops<T>& ops_;
  View<const double> sources_;
  View<const double> values_;
  Index axes_;
  std::vector<Column> columns_;
  // Single precision gets its coordinates centred and scaled first.
  std::vector<double> origin_;
  std::vector<double> scales_;
  std::vector<T> per_unit_;
  std::vector<T> rates_;
  Matrix<T> lanes_;
  Matrix<T> packed_;
  Matrix<T> workspace_;
};

}  // namespace kernfit
