#pragma once

#include <vector>

#include "runtime/runtime.h"
#include "spatial/local_kernel.h"

namespace kernfit {

// An order of the rows that keeps near ones together: sorted if there is one column, and
// otherwise the order of a k-d tree.
std::vector<Index> spatial_order(const Runtime& runtime, const Rows& rows,
                                 const std::vector<Column>& columns);

// Boxes around halves, quarters, ... of the rows as they stand. Rows in `spatial_order()` get a
// k-d tree's boxes in one pass, so a search over bandwidths orders its rows only once. Any other
// order is slower and still right. Nodes are numbered as in spatial/halving.h.
class BoxTree {
 public:
  static constexpr Index kLeafSize = 128;

  // How near a box comes to a point.
  struct Gap {
    // An upper bound on the logarithm of the kernel, which is minus infinity outside its support.
    double log_kernel;
    // The distance in the numeric columns, in bandwidths.
    double length;
  };

  // Without a shape there are no boxes, and every gap is 0.
  BoxTree(const Runtime& runtime, View<const double> points, const std::optional<Shape>& shape);

  Index node_count() const { return static_cast<Index>(ranges_.size()); }
  bool is_leaf(Index node) const { return 2 * node + 1 >= node_count(); }
  Range range(Index node) const { return ranges_[node]; }

  // From one of the `targets`, with every bandwidth multiplied.
  Gap gap(Index node, const Rows& targets, Index target, double multiple = 1) const;

 private:
  std::optional<Shape> shape_;
  std::vector<Column> columns_;
  std::vector<Range> ranges_;
  // For each node, the least and the greatest value of each column.
  Matrix<double> boxes_;
};

}  // namespace kernfit
