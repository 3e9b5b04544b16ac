#include "kernel/spline.h"

#include <cmath>
#include <utility>

#include "kernel/distances.h"
#include "linalg/multiply.h"

namespace kernfit {
namespace {

double whole_power(double base, int power) {
  double value = 1;
  for (int i = 0; i < power; ++i) value *= base;
  return value;
}

class PolyharmonicKernel : public KernelInBothPrecisions<PolyharmonicKernel> {
 public:
  PolyharmonicKernel(int power, double multiple, const std::vector<Column>& columns)
      : power_(power), multiple_(multiple), coordinates_(coordinates_of(columns)) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    squared_distances(tile, coordinates_, out);
    for (Index col = 0; col < out.cols; ++col) {
      for (Index row = 0; row < out.rows; ++row) {
        out(row, col) = static_cast<T>(value_at(out(row, col)));
      }
    }
  }

  void diagonal(InstructionSet /*instructions*/, const Rows& x, double* out) const override {
    std::fill_n(out, x.count(), 0.0);
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    if (into.slopes.data == nullptr) return;
    const Panels<double> panels(tile, coordinates_);
    const Matrix<double> scaled(panels.x().rows, weight.cols, 0);
    squared_distances(tile, coordinates_, scaled.row_block({0, weight.rows}));
    for (Index col = 0; col < weight.cols; ++col) {
      for (Index row = 0; row < weight.rows; ++row) {
        scaled(row, col) = weight(row, col) * slope_at(scaled(row, col));
      }
    }
    const Matrix<double> slopes(scaled.rows, panels.x().cols);
    const Matrix<double> stretches(slopes.rows, slopes.cols);
    simd::ops<double>(tile.instructions)
        .accumulate_slopes(false, panels.pairs(), scaled, slopes, stretches);
    add_derivatives(tile.x, coordinates_, slopes, stretches, {into.slopes, {}});
  }

 private:
  double value_at(double squared) const {
    if (squared == 0) return 0;
    const double rest = power_ % 2 == 1 ? std::sqrt(squared) : std::log(squared) / 2;
    return multiple_ * whole_power(squared, power_ / 2) * rest;
  }

  // dk/du_j over u_j.
  double slope_at(double squared) const {
    if (squared == 0) return 0;
    const double from_log = power_ % 2 == 1 ? 0 : multiple_ * whole_power(squared, power_ / 2);
    return (power_ * value_at(squared) + from_log) / squared;
  }

  int power_;
  double multiple_;
  std::vector<Coordinate> coordinates_;
};

// With L(x) the Lagrange polynomials and H(x) = k(x, anchors) - L(x) k(anchors, anchors) / 2, this
// is k(x, z) - L(x) H(z)' - H(x) L(z)'.
class AnchoredKernel : public KernelInBothPrecisions<AnchoredKernel> {
 public:
  AnchoredKernel(KernelPointer part, Interpolation interpolation)
      : part_(std::move(part)),
        at_(std::move(interpolation)),
        anchors_(terms(), *std::max_element(at_.columns.begin(), at_.columns.end()) + 1, 0),
        half_among_anchors_(terms(), terms()) {
    for (Index j = 0; j < at_.anchors.cols; ++j) {
      for (Index i = 0; i < terms(); ++i) {
        anchors_(i, at_.columns[j]) = at_.centre[j] + at_.reach[j] * at_.anchors(i, j);
      }
    }
    part_->fill({InstructionSet::kBaseline, anchors(), anchors()}, half_among_anchors_);
    for (Index i = 0; i < half_among_anchors_.size(); ++i) half_among_anchors_.data[i] /= 2;
  }

  // Always in double, because the terms cancel.
  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    const Matrix<double> values(out.rows, out.cols);
    part_->fill(tile, values);
    const Sides x = sides(tile.instructions, tile.x);
    const Sides z = sides(tile.instructions, tile.z);
    multiply<double>(tile.instructions, x.l, z.h.transposed(), values, Update::kSubtract);
    multiply<double>(tile.instructions, x.h, z.l.transposed(), values, Update::kSubtract);
    copy_into(values, out);
  }

  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    part_->diagonal(instructions, x, out);
    const Sides own = sides(instructions, x);
    for (Index term = 0; term < terms(); ++term) {
      for (Index i = 0; i < x.count(); ++i) out[i] -= 2 * own.l(i, term) * own.h(i, term);
    }
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    if (into.slopes.data == nullptr) return;
    const InstructionSet instructions = tile.instructions;
    part_->differentiate(tile, weight, into);
    const Sides z = sides(instructions, tile.z);
    const Matrix<double> on_h(weight.rows, terms(), 0);
    const Matrix<double> on_l(weight.rows, terms(), 0);
    multiply<double>(instructions, weight, z.l, on_h, Update::kSubtract);
    multiply<double>(instructions, weight, z.h, on_l, Update::kSubtract);
    multiply<double>(instructions, on_h, half_among_anchors_, on_l, Update::kSubtract);
    part_->differentiate({instructions, tile.x, anchors()}, on_h, into);
    for (Index j = 0; j < at_.powers.cols; ++j) {
      const Matrix<double> slopes = lagrange(instructions, tile.x, j);
      for (Index term = 0; term < terms(); ++term) {
        for (Index i = 0; i < weight.rows; ++i) {
          into.slopes(i, at_.columns[j]) += on_l(i, term) * slopes(i, term);
        }
      }
    }
  }

 private:
  struct Sides {
    Matrix<double> l;
    Matrix<double> h;
  };

  Index terms() const { return at_.powers.rows; }
  Rows anchors() const { return Rows::all(anchors_); }

  Sides sides(InstructionSet instructions, const Rows& rows) const {
    Sides result{lagrange(instructions, rows), Matrix<double>(rows.count(), terms())};
    part_->fill({instructions, rows, anchors()}, result.h);
    multiply<double>(instructions, result.l, half_among_anchors_, result.h, Update::kSubtract);
    return result;
  }

  // L(x), or its derivative in one coordinate.
  Matrix<double> lagrange(InstructionSet instructions, const Rows& rows, Index derived = -1) const {
    const Matrix<double> monomials(rows.count(), terms(), 1);
    for (Index j = 0; j < at_.powers.cols; ++j) {
      for (Index term = 0; term < terms(); ++term) {
        const auto power = static_cast<int>(at_.powers(term, j));
        const double factor = j == derived ? power / at_.reach[j] : 1;
        for (Index i = 0; i < rows.count(); ++i) {
          const double u = (rows(i, at_.columns[j]) - at_.centre[j]) / at_.reach[j];
          monomials(i, term) *= factor * whole_power(u, j == derived ? power - 1 : power);
        }
      }
    }
    Matrix<double> values(rows.count(), terms());
    multiply<double>(instructions, monomials, at_.lagrange, values);
    return values;
  }

  KernelPointer part_;
  Interpolation at_;
  Matrix<double> anchors_;
  Matrix<double> half_among_anchors_;
};

}  // namespace

KernelPointer polyharmonic_kernel(int power, double multiple, const std::vector<Column>& columns) {
  return std::make_shared<PolyharmonicKernel>(power, multiple, columns);
}

KernelPointer anchored_kernel(KernelPointer part, Interpolation interpolation) {
  return std::make_shared<AnchoredKernel>(std::move(part), std::move(interpolation));
}

}  // namespace kernfit
