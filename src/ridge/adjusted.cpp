#include "ridge/adjusted.h"

#include "simd/ops.h"

namespace kernfit {
namespace {

template <typename T>
Matrix<T> rows_of(View<const double> values, Rows rows) {
  rows.data = values;
  return rows.copy<T>();
}

class AdjustedKernel : public KernelInBothPrecisions<AdjustedKernel> {
 public:
  AdjustedKernel(KernelPointer part, const Adjustment& by) : part_(std::move(part)), by_(by) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    part_->fill(tile, out);
    weigh(tile, out);
    subtract(tile, by_.left, by_.right, out);
    subtract(tile, by_.right, by_.left, out);
  }

  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    part_->diagonal(instructions, x, out);
    for (Index i = 0; i < x.count(); ++i) {
      const Index row = x.source_row(i);
      if (by_.roots.cols > 0) out[i] *= by_.roots(row, 0) * by_.roots(row, 0);
      for (Index j = 0; j < by_.left.cols; ++j) out[i] -= 2 * by_.left(row, j) * by_.right(row, j);
    }
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    const auto weighed = Matrix<double>::copy_of(weight);
    weigh<double>(tile, weighed);
    part_->differentiate(tile, weighed, into);
  }

  bool needs_main_thread() const override { return part_->needs_main_thread(); }

 private:
  template <typename T>
  void weigh(const Tile& tile, View<T> out) const {
    if (by_.roots.cols == 0) return;
    const simd::Ops<T>& ops = simd::ops<T>(tile.instructions);
    const Matrix<T> down = rows_of<T>(by_.roots, tile.x);
    const Matrix<T> across = rows_of<T>(by_.roots, tile.z);
    for (Index col = 0; col < out.cols; ++col) {
      ops.multiply_each(across(col, 0), down.data, out.column(col), out.rows);
    }
  }

  template <typename T>
  static void subtract(const Tile& tile, View<const double> first, View<const double> second,
                       View<T> out) {
    const simd::Ops<T>& ops = simd::ops<T>(tile.instructions);
    const Matrix<T> down = rows_of<T>(first, tile.x);
    const Matrix<T> across = rows_of<T>(second, tile.z);
    for (Index col = 0; col < out.cols; ++col) {
      for (Index j = 0; j < down.cols; ++j) {
        ops.add_scaled(-across(col, j), down.column(j), out.column(col), out.rows);
      }
    }
  }

  KernelPointer part_;
  Adjustment by_;
};

}  // namespace

KernelPointer adjusted_kernel(KernelPointer part, const Adjustment& adjustment) {
  return std::make_shared<AdjustedKernel>(std::move(part), adjustment);
}

}  // namespace kernfit
