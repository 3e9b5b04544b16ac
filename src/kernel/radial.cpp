#include <cmath>

#include "kernel/distances.h"
#include "kernel/kernel.h"
#include "kernel/panels.h"
#include "runtime/constants.h"

namespace kernfit {
namespace {

using simd::Map;

struct ProfileMaps {
  Map value;
  Map slope;
  // Of the squared length, or for the Manhattan profile of the length.
  double (*log_value)(double);
};

double log_matern(double s, double quadratic) {
  return std::isinf(s) ? -s : std::log1p(s + quadratic * s * s) - s;
}

ProfileMaps profile_of(Radial shape) {
  switch (shape) {
    case Radial::kGaussian:
      return {Map::kGaussian, Map::kGaussianSlope, [](double r2) { return -r2 / 2; }};
    case Radial::kExponential:
      return {Map::kExponential, Map::kExponentialSlope, [](double r2) { return -std::sqrt(r2); }};
    case Radial::kManhattan:
      return {Map::kExpOfMinus, Map::kExpOfMinus, [](double r) { return -r; }};
    case Radial::kMatern32:
      return {Map::kMatern32, Map::kMatern32Slope,
              [](double r2) { return log_matern(std::sqrt(3 * r2), 0); }};
    case Radial::kMatern52:
      return {Map::kMatern52, Map::kMatern52Slope,
              [](double r2) { return log_matern(std::sqrt(5 * r2), 1.0 / 3); }};
    default:
      return {Map::kCauchy, Map::kCauchySlope, [](double r2) { return -std::log1p(r2); }};
  }
}

class RadialKernel : public KernelInBothPrecisions<RadialKernel> {
 public:
  RadialKernel(Radial shape, const std::vector<Column>& columns)
      : profile_(profile_of(shape)),
        manhattan_(shape == Radial::kManhattan),
        coordinates_(coordinates_of(columns)) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    lengths(tile, out);
    const simd::Ops<T>& ops = simd::ops<T>(tile.instructions);
    out = out.joined();
    for (Index col = 0; col < out.cols; ++col) ops.map(profile_.value, out.column(col), out.rows);
  }

  void fill_log(const Tile& tile, View<double> out) const override {
    lengths(tile, out);
    for (Index col = 0; col < out.cols; ++col) {
      if (profile_.value == Map::kGaussian) {
        simd::ops<double>(tile.instructions).scale(-0.5, out.column(col), out.rows);
        continue;
      }
      std::transform(out.column(col), out.column(col) + out.rows, out.column(col),
                     profile_.log_value);
    }
  }

  void diagonal(InstructionSet /*instructions*/, const Rows& x, double* out) const override {
    std::fill_n(out, x.count(), 1.0);
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    const simd::Ops<double>& ops = simd::ops<double>(tile.instructions);
    const Panels<double> panels(tile, coordinates_);
    const Matrix<double> scaled(panels.x().rows, weight.cols, 0);
    lengths(tile, scaled.row_block({0, weight.rows}));
    for (Index col = 0; col < weight.cols; ++col) {
      ops.map(profile_.slope, scaled.column(col), weight.rows);
      ops.multiply_each(manhattan_ ? -1 : 1, weight.column(col), scaled.column(col), weight.rows);
    }
    const Matrix<double> slopes(scaled.rows, panels.x().cols);
    const Matrix<double> stretches(slopes.rows, slopes.cols);
    ops.accumulate_slopes(manhattan_, panels.pairs(), scaled, slopes, stretches);
    add_derivatives(tile.x, coordinates_, slopes, stretches, into);
    for (Index j = 0; j < slopes.cols; ++j) {
      const auto& [column, reading] = coordinates_[j];
      if (reading != Coordinate::Reading::kCosine || column.period_position == kNoPosition)
        continue;
      for (Index i = 0; i < into.log_parameters.rows; ++i) {
        into.log_parameters(i, column.period_position) +=
            stretches(i, j) + stretches(i, j + 1) - along_differences(tile, panels, i, j, scaled);
      }
    }
  }

 private:
  // Stretching the period, the bandwidth and x - z together changes nothing, so the period's
  // derivative follows from the bandwidth's and this: sum_k weight_ik (x_i - z_k) dk/dx_i, for the
  // periodic column whose cosine is coordinate j.
  double along_differences(const Tile& tile, const Panels<double>& panels, Index i, Index j,
                           View<const double> scaled) const {
    const Column& column = coordinates_[j].column;
    const View<double> x = panels.x();
    const View<double> z = panels.z();
    double total = 0;
    for (Index k = 0; k < tile.z.count(); ++k) {
      const double sine = x(i, j + 1) * z(k, j) - x(i, j) * z(k, j + 1);
      total += scaled(i, k) * sine * (tile.x(i, column.index) - tile.z(k, column.index));
    }
    return total * column.scale * column.scale * kTwoPi / column.period;
  }

  template <typename T>
  void lengths(const Tile& tile, View<T> out) const {
    if (!manhattan_) return squared_distances(tile, coordinates_, out);
    const Panels<T> panels(tile, coordinates_);
    simd::ops<T>(tile.instructions).combine(simd::Combine::kManhattan, panels.pairs(), out);
  }

  ProfileMaps profile_;
  bool manhattan_;
  std::vector<Coordinate> coordinates_;
};

}  // namespace

KernelPointer radial_kernel(Radial profile, const std::vector<Column>& columns) {
  return std::make_shared<RadialKernel>(profile, columns);
}

}  // namespace kernfit
