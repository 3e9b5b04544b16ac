#include "kernel/panels.h"

#include <array>
#include <cmath>
#include <limits>

#include "runtime/constants.h"

namespace kernfit {
namespace {

double angle_of(double value, double period) {
  return kTwoPi * (std::fmod(value, period) / period);
}

// The median of a few rows: inside the data, and not moved by an outlier.
double typical_value(const Rows& rows, Index column) {
  constexpr Index kSample = 5;
  std::array<double, kSample> sample{};
  for (Index i = 0; i < kSample; ++i) sample[i] = rows(i * rows.count() / kSample, column);
  std::nth_element(sample.begin(), sample.begin() + kSample / 2, sample.end());
  return sample[kSample / 2];
}

template <typename T>
void read_coordinate(const Rows& rows, const Coordinate& coordinate, double origin, T* out) {
  const Column& column = coordinate.column;
  if (coordinate.reading == Coordinate::Reading::kValue)
    return rows.gather(column.index, origin, out);
  for (Index i = 0; i < rows.count(); ++i) {
    const double angle = angle_of(rows(i, column.index), column.period);
    const bool cosine = coordinate.reading == Coordinate::Reading::kCosine;
    out[i] = static_cast<T>(column.period / kTwoPi * (cosine ? std::cos(angle) : std::sin(angle)));
  }
}

}  // namespace

std::vector<Coordinate> coordinates_of(const std::vector<Column>& columns) {
  std::vector<Coordinate> coordinates;
  for (const Column& column : columns) {
    if (column.scale == 0) continue;
    if (column.period > 0) {
      coordinates.push_back({column, Coordinate::Reading::kCosine});
      coordinates.push_back({column, Coordinate::Reading::kSine});
    } else {
      coordinates.push_back({column});
    }
  }
  return coordinates;
}

template <typename T>
Panels<T>::Panels(const Tile& tile, const std::vector<Coordinate>& coordinates, bool centred)
    : x_(round_up(tile.x.count(), simd::kPanelPadding), static_cast<Index>(coordinates.size())),
      z_(tile.z.count(), x_.cols),
      scale_(coordinates.size()),
      cap_(coordinates.size()) {
  constexpr double kLargest = std::numeric_limits<T>::max();
  for (Index j = 0; j < x_.cols; ++j) {
    const Column& column = coordinates[j].column;
    const double origin = centred ? typical_value(tile.z, column.index) : 0;
    read_coordinate(tile.x, coordinates[j], origin, x_.column(j));
    read_coordinate(tile.z, coordinates[j], origin, z_.column(j));
    std::fill(x_.column(j) + tile.x.count(), x_.column(j) + x_.rows, x_(0, j));
    scale_[j] = static_cast<T>(std::min(column.scale, kLargest));
    cap_[j] = column.categorical ? 1 : std::numeric_limits<T>::infinity();
    any_capped_ = any_capped_ || column.categorical;
  }
}

void add_derivatives(const Rows& x, const std::vector<Coordinate>& coordinates,
                     View<const double> slopes, View<const double> stretches,
                     const Derivatives& into) {
  for (Index j = 0; j < slopes.cols; ++j) {
    const auto& [column, reading] = coordinates[j];
    for (const Index position : {column.bandwidth_position, column.stretch_position}) {
      for (Index i = 0; position != kNoPosition && i < into.log_parameters.rows; ++i) {
        into.log_parameters(i, position) -= stretches(i, j);
      }
    }
    if (into.slopes.data == nullptr || column.categorical) continue;
    for (Index i = 0; i < x.count(); ++i) {
      double turn = 1;
      if (reading != Coordinate::Reading::kValue) {
        const double angle = angle_of(x(i, column.index), column.period);
        turn = reading == Coordinate::Reading::kCosine ? -std::sin(angle) : std::cos(angle);
      }
      into.slopes(i, column.index) += slopes(i, j) * column.scale * turn;
    }
  }
}

template class Panels<float>;
template class Panels<double>;

}  // namespace kernfit
