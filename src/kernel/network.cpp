// The kernels of an infinitely wide ReLU network: arc-cosine (Cho and Saul, 2009) and neural
// tangent (Jacot, Gabriel and Hongler, 2018). Each is |x| |z| times a function of the angle.

#include <cmath>
#include <utility>

#include "kernel/kernel.h"
#include "runtime/constants.h"

namespace kernfit {
namespace {

// Past this cosine, acos() loses more than two digits.
constexpr double kNearlyParallel = 1 - 1e-4;

struct Angle {
  double radians;
  double sine;
  // 1 - cosine, which keeps its digits at small angles.
  double versine;

  static Angle from_versine(double versine) {
    const double sine = std::sqrt(versine * (2 - versine));
    return {versine < 0.5 ? std::asin(sine) : std::acos(1 - versine), sine, versine};
  }
};

// The kernel between rows of length 1, and its derivative in their cosine.
struct Layer {
  double value;
  double slope;
};

template <bool kWithSlope>
Layer last_layer(const Network& network, Angle angle) {
  Layer feature{1 - angle.versine, 1};
  Layer tangent = feature;
  for (int layer = 1;; ++layer) {
    // The share of units that are active at both rows, among those active at one.
    const double shared = 1 - angle.radians / kPi;
    const double gain = (angle.sine - angle.radians * feature.value) / kPi;
    const double versine = std::clamp(angle.versine - gain, 0.0, 1.0);
    if constexpr (kWithSlope) {
      // The tangent kernel has a kink between parallel rows, where the two sides cancel.
      const double shared_slope = angle.sine > 0 ? feature.slope / (kPi * angle.sine) : 0;
      feature.slope *= shared;
      tangent.slope = feature.slope + tangent.slope * shared + tangent.value * shared_slope;
    }
    feature.value = 1 - versine;
    tangent.value = feature.value + tangent.value * shared;
    if (layer == network.depth) return network.tangent ? tangent : feature;
    angle = Angle::from_versine(versine);
  }
}

class NetworkKernel : public KernelInBothPrecisions<NetworkKernel> {
 public:
  NetworkKernel(Network network, std::vector<Column> columns)
      : network_(network), columns_(std::move(columns)), linear_(linear_kernel(columns_)) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    for_each_pair(tile, [&](Index row, Index col, double x_length, double z_length, Angle angle) {
      out(row, col) =
          static_cast<T>(x_length * z_length * last_layer<false>(network_, angle).value);
    });
  }

  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    linear_->diagonal(instructions, x, out);
    const double terms = network_.tangent ? network_.depth + 1 : 1;
    for (Index i = 0; i < x.count(); ++i) out[i] = terms * (out[i] + network_.bias * network_.bias);
  }

  // For k = |x| |z| F(c), dk/dx = F'(c) z + (F(c) - c F'(c)) x |z| / |x|.
  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    if (into.slopes.data == nullptr) return;
    const Matrix<double> along_z(weight.rows, weight.cols);
    std::vector<double> along_x(weight.rows, 0);
    for_each_pair(tile, [&](Index row, Index col, double x_length, double z_length, Angle angle) {
      const auto [value, slope] = last_layer<true>(network_, angle);
      along_z(row, col) = weight(row, col) * slope;
      if (x_length == 0) return;
      along_x[row] +=
          weight(row, col) * (value - (1 - angle.versine) * slope) * z_length / x_length;
    });
    linear_->differentiate(tile, along_z, into);
    for (const Column& column : columns_) {
      for (Index row = 0; row < weight.rows && !column.categorical; ++row) {
        into.slopes(row, column.index) += along_x[row] * tile.x(row, column.index);
      }
    }
  }

 private:
  std::vector<double> lengths(InstructionSet instructions, const Rows& rows) const {
    std::vector<double> values(rows.count());
    linear_->diagonal(instructions, rows, values.data());
    for (double& value : values) value = std::sqrt(value + network_.bias * network_.bias);
    return values;
  }

  template <typename Visit>
  void for_each_pair(const Tile& tile, const Visit& visit) const {
    const Matrix<double> products(tile.x.count(), tile.z.count());
    linear_->fill(tile, products);
    const std::vector<double> x_lengths = lengths(tile.instructions, tile.x);
    const std::vector<double> z_lengths = lengths(tile.instructions, tile.z);
    for (Index col = 0; col < products.cols; ++col) {
      for (Index row = 0; row < products.rows; ++row) {
        const double a = x_lengths[row];
        const double b = z_lengths[col];
        const double cosine =
            a * b > 0 ? (products(row, col) + network_.bias * network_.bias) / (a * b) : 0;
        visit(row, col, a, b,
              std::abs(cosine) < kNearlyParallel
                  ? Angle::from_versine(1 - cosine)
                  : angle_from_chord(tile, row, col, 1 / a, std::copysign(1 / b, cosine)));
      }
    }
  }

  // From the length of x_scale * x - z_scale * z. A negative `z_scale` measures from -z.
  Angle angle_from_chord(const Tile& tile, Index row, Index col, double x_scale,
                         double z_scale) const {
    const auto square = [](double value) { return value * value; };
    double chord = square(network_.bias * (x_scale - z_scale));
    for (const Column& column : columns_) {
      const double x = tile.x(row, column.index);
      const double z = tile.z(col, column.index);
      if (!column.categorical) {
        chord += square((x - z) * x_scale + z * (x_scale - z_scale));
      } else {
        chord += x == z ? square(x_scale - z_scale) : square(x_scale) + square(z_scale);
      }
    }
    const Angle angle = Angle::from_versine(chord / 2);
    return z_scale > 0 ? angle : Angle{kPi - angle.radians, angle.sine, 2 - angle.versine};
  }

  Network network_;
  std::vector<Column> columns_;
  KernelPointer linear_;
};

}  // namespace

KernelPointer network_kernel(Network network, const std::vector<Column>& columns) {
  return std::make_shared<NetworkKernel>(network, columns);
}

}  // namespace kernfit
