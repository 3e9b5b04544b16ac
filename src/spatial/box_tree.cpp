#include "spatial/box_tree.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/constants.h"
#include "spatial/halving.h"
#include "spatial/kd_tree.h"

namespace kernfit {
namespace {

double log_profile(Radial profile, double length) {
  if (std::isinf(length)) return -kInfinity;
  switch (profile) {
    case Radial::kGaussian:
      return -length * length / 2;
    case Radial::kMatern32:
      return std::log1p(std::sqrt(3.0) * length) - std::sqrt(3.0) * length;
    case Radial::kMatern52:
      return 2 * std::log1p(std::sqrt(5.0) * length) - std::sqrt(5.0) * length;
    case Radial::kCauchy:
      return -std::log1p(length * length);
    default:
      return -length;
  }
}

std::vector<Index> sorted_order(const Rows& rows, Index column) {
  std::vector<std::pair<double, Index>> keyed(rows.count());
  for (Index i = 0; i < rows.count(); ++i) keyed[i] = {rows(i, column), i};
  if (!std::is_sorted(keyed.begin(), keyed.end())) std::sort(keyed.begin(), keyed.end());
  std::vector<Index> order(rows.count());
  for (Index i = 0; i < rows.count(); ++i) order[i] = keyed[i].second;
  return order;
}

}  // namespace

std::vector<Index> spatial_order(const Runtime& runtime, const Rows& rows,
                                 const std::vector<Column>& columns) {
  const std::vector<Coordinate> coordinates = coordinates_of(columns);
  if (coordinates.size() == 1) return sorted_order(rows, coordinates[0].column.index);
  if (!coordinates.empty() && rows.count() > 0) {
    return KdTree(runtime, rows, coordinates, 32).order();
  }
  std::vector<Index> order(rows.count());
  std::iota(order.begin(), order.end(), Index{0});
  return order;
}

BoxTree::BoxTree(const Runtime& runtime, View<const double> points,
                 const std::optional<Shape>& shape)
    : shape_(shape) {
  ranges_ = halved_ranges(points.rows, kLeafSize);
  const Index leaves = (node_count() + 1) / 2;
  if (!shape) return;
  for (const auto* part : {&shape->numeric, &shape->factors}) {
    columns_.insert(columns_.end(), part->begin(), part->end());
  }
  const auto count = static_cast<Index>(columns_.size());
  boxes_ = Matrix<double>(2 * count, node_count());
  const Blocks tasks{leaves, 1024};
  parallel_for(runtime, tasks.count(), [&](Index task) {
    for (Index leaf = tasks[task].first; leaf < tasks[task].end(); ++leaf) {
      const Index node = leaves - 1 + leaf;
      for (Index j = 0; j < count; ++j) {
        const double* values = points.column(columns_[j].index);
        double least = kInfinity;
        double most = -kInfinity;
        for (Index i = ranges_[node].first; i < ranges_[node].end(); ++i) {
          least = std::min(least, values[i]);
          most = std::max(most, values[i]);
        }
        boxes_(2 * j, node) = least;
        boxes_(2 * j + 1, node) = most;
      }
    }
  });
  for (Index node = leaves - 2; node >= 0; --node) {
    for (Index j = 0; j < 2 * count; j += 2) {
      boxes_(j, node) = std::min(boxes_(j, 2 * node + 1), boxes_(j, 2 * node + 2));
      boxes_(j + 1, node) = std::max(boxes_(j + 1, 2 * node + 1), boxes_(j + 1, 2 * node + 2));
    }
  }
}

BoxTree::Gap BoxTree::gap(Index node, const Rows& targets, Index target, double multiple) const {
  if (!shape_) return {0, 0};
  double numeric_squares = 0;
  double factor_squares = 0;
  double longest = 0;
  const double* box = boxes_.column(node);
  for (std::size_t j = 0; j < columns_.size(); ++j) {
    const Column& column = columns_[j];
    if (column.period > 0) continue;
    const double value = targets(target, column.index);
    const double difference = std::max(std::max(box[2 * j] - value, value - box[2 * j + 1]), 0.0);
    const double u = (column.categorical ? std::min(difference, 1.0) : difference) * column.scale;
    if (j < shape_->numeric.size()) {
      numeric_squares += u * u;
      longest = std::max(longest, u);
    } else {
      factor_squares += u * u;
    }
  }
  const double length = std::sqrt(numeric_squares) / multiple;
  const double factors = -factor_squares / (2 * multiple * multiple);
  if (shape_->is_compact())
    return {longest > multiple * (1 + 1e-12) ? -kInfinity : factors, length};
  return {log_profile(std::get<Radial>(shape_->profile), length) + factors, length};
}

}  // namespace kernfit
