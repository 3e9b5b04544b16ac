#include "kernel/distances.h"

#include "linalg/multiply.h"

namespace kernfit {
namespace {

// From this many coordinates, a matrix product beats plain differences.
constexpr std::size_t kManyCoordinates = 16;

// From this many, it pays to scale the rows rather than their differences. That costs bits, so it
// is done only for rows within kMostReach bandwidths of the tile's origin.
constexpr std::size_t kSeveralCoordinates = 3;
constexpr double kMostReach = 16;

// A distance below this share of the two squared norms has lost more than six bits.
constexpr double kNear = 1.0 / 64;

// Divides centred panels by their bandwidths, and gives the largest magnitude in them.
template <typename T>
T scale_panels(const simd::Ops<T>& ops, const Panels<T>& panels) {
  T reach = 0;
  for (const View<T>& points : {panels.x(), panels.z()}) {
    for (Index j = 0; j < points.cols; ++j) {
      reach = std::max(reach, ops.scale(panels.pairs().scale[j], points.column(j), points.rows));
    }
  }
  return reach;
}

// |x|^2 + |z|^2 - 2 <x, z>, with near pairs redone by differences. False when they are so many
// that the whole tile should be.
template <typename T>
bool distances_by_product(const Tile& tile, const std::vector<Coordinate>& coordinates,
                          const Panels<T>& scaled, View<T> out) {
  const simd::Ops<T>& ops = simd::ops<T>(tile.instructions);
  const auto squared_norms = [&](View<T> points) {
    std::vector<T> norms(points.rows, 0);
    std::vector<T> squares(points.rows);
    for (Index j = 0; j < points.cols; ++j) {
      std::copy_n(points.column(j), points.rows, squares.data());
      ops.multiply_each(1, points.column(j), squares.data(), points.rows);
      ops.add_scaled(1, squares.data(), norms.data(), points.rows);
    }
    return norms;
  };
  const View<T> x = scaled.x().row_block({0, out.rows});
  const std::vector<T> x_norms = squared_norms(x);
  const std::vector<T> z_norms = squared_norms(scaled.z());
  multiply(tile.instructions, x, scaled.z().transposed(), out);

  constexpr auto kShare = static_cast<T>(kNear);
  Index allowance = out.rows * out.cols / 64 + 2;
  for (Index col = 0; col < out.cols; ++col) {
    const Index inexact = ops.distances_from_products(out.column(col), x_norms.data(), z_norms[col],
                                                      kShare, out.rows);
    if (inexact == 0) continue;
    allowance -= inexact;
    if (allowance < 0) return false;
    for (Index row = 0; row < out.rows; ++row) {
      if (out(row, col) >= kShare * (x_norms[row] + z_norms[col])) continue;
      double total = 0;
      for (const Coordinate& coordinate : coordinates) {
        const Column& column = coordinate.column;
        const double u = (tile.x(row, column.index) - tile.z(col, column.index)) * column.scale;
        total += u * u;
      }
      out(row, col) = static_cast<T>(total);
    }
  }
  return true;
}

bool is_plain(const Coordinate& coordinate) {
  return !coordinate.column.categorical && coordinate.reading == Coordinate::Reading::kValue;
}

}  // namespace

template <typename T>
void squared_distances(const Tile& tile, const std::vector<Coordinate>& coordinates, View<T> out) {
  const simd::Ops<T>& ops = simd::ops<T>(tile.instructions);
  if (coordinates.size() >= kSeveralCoordinates && std::min(out.rows, out.cols) >= 16 &&
      std::all_of(coordinates.begin(), coordinates.end(), is_plain)) {
    const Panels<T> panels(tile, coordinates, true);
    const T reach = scale_panels(ops, panels);
    const bool many = coordinates.size() >= kManyCoordinates;
    if (many && distances_by_product(tile, coordinates, panels, out)) return;
    if (reach <= kMostReach) return ops.squared_lengths(panels.x(), panels.z(), out);
  }
  const Panels<T> panels(tile, coordinates);
  ops.combine(simd::Combine::kSquaredLength, panels.pairs(), out);
}

template void squared_distances(const Tile&, const std::vector<Coordinate>&, View<float>);
template void squared_distances(const Tile&, const std::vector<Coordinate>&, View<double>);

}  // namespace kernfit
