#include "spatial/kd_tree.h"

#include <numeric>
#include <utility>

#include "runtime/constants.h"
#include "spatial/halving.h"

namespace kernfit {

Matrix<double> read_points(const Rows& rows, const std::vector<Coordinate>& coordinates) {
  Matrix<double> points(static_cast<Index>(coordinates.size()), rows.count());
  const Blocks blocks{rows.count(), 1024};
  for (Index block = 0; block < blocks.count(); ++block) {
    const Tile tile{InstructionSet::kBaseline, rows.slice({0, 1}), rows.slice(blocks[block])};
    copy_into(Panels<double>(tile, coordinates).z().transposed(), points.col_block(blocks[block]));
  }
  return points;
}

KdTree::KdTree(const Runtime& runtime, const Rows& rows, const std::vector<Coordinate>& coordinates,
               Index leaf_size)
    : points_(read_points(rows, coordinates)), order_(rows.count()) {
  for (const Coordinate& coordinate : coordinates) {
    scales_.push_back(coordinate.column.scale);
    caps_.push_back(coordinate.column.categorical ? 1 : kInfinity);
  }
  std::iota(order_.begin(), order_.end(), Index{0});
  ranges_ = halved_ranges(rows.count(), leaf_size);
  const Index leaves = (node_count() + 1) / 2;
  boxes_ = Matrix<double>(2 * dimension(), node_count());

  constexpr Index kPointsPerTask = 16384;
  for (Index width = 1; width <= leaves; width *= 2) {
    const Blocks tasks{width, ceil_div(kPointsPerTask * width, std::max<Index>(rows.count(), 1))};
    parallel_for(runtime, tasks.count(), [&](Index task) {
      for (Index i = tasks[task].first; i < tasks[task].end(); ++i) {
        const Index node = width - 1 + i;
        measure(node);
        if (!is_leaf(node)) split(node);
      }
    });
  }
}

void KdTree::measure(Index node) {
  for (Index j = 0; j < dimension(); ++j) {
    double least = kInfinity;
    double most = -least;
    for (Index i = ranges_[node].first; i < ranges_[node].end(); ++i) {
      least = std::min(least, point(i)[j]);
      most = std::max(most, point(i)[j]);
    }
    boxes_(j, node) = least;
    boxes_(dimension() + j, node) = most;
  }
}

// At the median of the widest coordinate. The points themselves move, so that a node's points
// stay together in memory.
void KdTree::split(Index node) {
  const auto width = [&](Index j) { return scaled(upper(node)[j] - lower(node)[j], j); };
  Index widest = 0;
  for (Index j = 1; j < dimension(); ++j) {
    if (width(j) > width(widest)) widest = j;
  }
  const Range own = ranges_[node];
  const Index half = ranges_[left(node)].count;

  const Buffer<double> keys(own.count);
  for (Index i = 0; i < own.count; ++i) keys[i] = point(own.first + i)[widest];
  std::nth_element(keys.data(), keys.data() + half, keys.data() + own.count);
  const double median = keys[half];
  // Points at the median fill what room the left side has for them.
  Index room = std::count(keys.data(), keys.data() + half, median);
  Index next = own.first;
  for (Index i = own.first; i < own.end(); ++i) {
    const double key = point(i)[widest];
    if (key > median || (key == median && room-- <= 0)) continue;
    for (Index j = 0; j < dimension(); ++j) std::swap(points_(j, i), points_(j, next));
    std::swap(order_[i], order_[next]);
    ++next;
  }
}

}  // namespace kernfit
