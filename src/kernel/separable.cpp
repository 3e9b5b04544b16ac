#include <cmath>

#include "kernel/distances.h"
#include "kernel/kernel.h"
#include "kernel/panels.h"

namespace kernfit {
namespace {

double sinc(double u) {
  if (u == 0) return 1;
  return std::isinf(u) ? 0 : std::sin(u) / u;
}

// The derivative of the profile's logarithm, inside its support.
double log_slope(Separable shape, double u) {
  const double length = std::abs(u);
  switch (shape) {
    case Separable::kBox:
      return 0;
    case Separable::kTriangular:
      return u == 0 ? 0 : -std::copysign(1, u) / (1 - length);
    case Separable::kEpanechnikov:
      return -2 * u / (1 - u * u);
    case Separable::kBiweight:
      return -4 * u / (1 - u * u);
    case Separable::kTricube:
      return -9 * u * length / (1 - length * length * length);
    default:
      return length < 1e-4 ? -u / 3 : 1 / std::tan(u) - 1 / u;
  }
}

simd::Combine combination_of(Separable shape) {
  switch (shape) {
    case Separable::kBox:
      return simd::Combine::kBox;
    case Separable::kTriangular:
      return simd::Combine::kTriangular;
    case Separable::kTricube:
      return simd::Combine::kTricube;
    default:
      return simd::Combine::kEpanechnikov;
  }
}

double scaled_difference(const Tile& tile, const Column& column, Index row, Index col) {
  const double difference = tile.x(row, column.index) - tile.z(col, column.index);
  return (column.categorical ? std::clamp(difference, -1.0, 1.0) : difference) * column.scale;
}

double profile_at(Separable shape, double length) {
  if (shape == Separable::kSinc) return sinc(length);
  if (length > 1) return 0;
  if (shape == Separable::kBox) return 1;
  if (shape == Separable::kTriangular) return 1 - length;
  if (shape == Separable::kTricube) return std::pow(1 - length * length * length, 3);
  const double parabola = (1 - length) * (1 + length);
  return shape == Separable::kBiweight ? parabola * parabola : parabola;
}

class SeparableKernel : public KernelInBothPrecisions<SeparableKernel> {
 public:
  SeparableKernel(Separable shape, const std::vector<Column>& columns, bool of_length)
      : shape_(shape), of_length_(of_length), coordinates_(coordinates_of(columns)) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    if (of_length_) return evaluate_of_length(tile, out);
    if (shape_ == Separable::kSinc) return evaluate_sinc(tile, out);
    const simd::Ops<T>& ops = simd::ops<T>(tile.instructions);
    ops.combine(combination_of(shape_), Panels<T>(tile, coordinates_).pairs(), out);
    if (shape_ != Separable::kBiweight) return;
    for (Index col = 0; col < out.cols; ++col) {
      ops.multiply_each(1, out.column(col), out.column(col), out.rows);
    }
  }

  void diagonal(InstructionSet /*instructions*/, const Rows& x, double* out) const override {
    std::fill_n(out, x.count(), 1.0);
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    const Matrix<double> values(weight.rows, weight.cols);
    evaluate<double>(tile, values);
    const Matrix<double> slopes(weight.rows, static_cast<Index>(coordinates_.size()), 0);
    const Matrix<double> stretches(slopes.rows, slopes.cols, 0);
    const Matrix<double> squares(of_length_ ? weight.rows : 0, weight.cols);
    if (of_length_) squared_distances<double>(tile, coordinates_, squares);
    for (Index j = 0; j < slopes.cols; ++j) {
      for (Index col = 0; col < weight.cols; ++col) {
        for (Index row = 0; row < weight.rows; ++row) {
          if (values(row, col) == 0) continue;
          const double u = scaled_difference(tile, coordinates_[j].column, row, col);
          if (u == 0) continue;
          const double at = of_length_ ? std::sqrt(squares(row, col)) : u;
          const double slope = weight(row, col) * values(row, col) * log_slope(shape_, at) * u / at;
          slopes(row, j) += slope;
          stretches(row, j) += slope * u;
        }
      }
    }
    add_derivatives(tile.x, coordinates_, slopes, stretches, into);
  }

 private:
  template <typename T>
  void evaluate_of_length(const Tile& tile, View<T> out) const {
    squared_distances(tile, coordinates_, out);
    for (Index col = 0; col < out.cols; ++col) {
      for (Index row = 0; row < out.rows; ++row) {
        out(row, col) = static_cast<T>(profile_at(shape_, std::sqrt(double{out(row, col)})));
      }
    }
  }

  template <typename T>
  void evaluate_sinc(const Tile& tile, View<T> out) const {
    set_all(out, 1);
    for (const Coordinate& coordinate : coordinates_) {
      for (Index col = 0; col < out.cols; ++col) {
        for (Index row = 0; row < out.rows; ++row) {
          out(row, col) *=
              static_cast<T>(sinc(scaled_difference(tile, coordinate.column, row, col)));
        }
      }
    }
  }

  Separable shape_;
  bool of_length_;
  std::vector<Coordinate> coordinates_;
};

}  // namespace

KernelPointer separable_kernel(Separable profile, const std::vector<Column>& columns,
                               bool of_length) {
  return std::make_shared<SeparableKernel>(profile, columns, of_length);
}

}  // namespace kernfit
