#include "kernel/kernel.h"
#include "linalg/multiply.h"
#include "simd/ops.h"

namespace kernfit {
namespace {

// <x - origin, z - origin>. A factor counts as one 0/1 column per level, which adds 1 where the
// levels agree.
class LinearKernel : public KernelInBothPrecisions<LinearKernel> {
 public:
  explicit LinearKernel(const std::vector<Column>& columns) {
    for (const Column& column : columns) {
      (column.categorical ? factors_ : numbers_).push_back(column);
    }
  }

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    multiply(tile.instructions, numbers_of<T>(tile.x), numbers_of<T>(tile.z).transposed(), out);
    std::vector<T> codes(out.rows);
    for (const Column& factor : factors_) {
      tile.x.gather(factor.index, 0, codes.data());
      for (Index col = 0; col < out.cols; ++col) {
        const auto code = static_cast<T>(tile.z(col, factor.index));
        for (Index row = 0; row < out.rows; ++row)
          out.column(col)[row] += codes[row] == code ? 1 : 0;
      }
    }
  }

  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    const simd::Ops<double>& ops = simd::ops<double>(instructions);
    std::fill_n(out, x.count(), static_cast<double>(factors_.size()));
    const Buffer<double> squares(x.count());
    for (const Column& column : numbers_) {
      x.gather(column.index, column.origin, squares.data());
      ops.multiply_each(1, squares.data(), squares.data(), x.count());
      ops.add_scaled(1, squares.data(), out, x.count());
    }
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    if (into.slopes.data == nullptr) return;
    const Matrix<double> slopes(weight.rows, static_cast<Index>(numbers_.size()));
    multiply<double>(tile.instructions, weight, numbers_of<double>(tile.z), slopes);
    for (Index j = 0; j < slopes.cols; ++j) {
      for (Index i = 0; i < slopes.rows; ++i) into.slopes(i, numbers_[j].index) += slopes(i, j);
    }
  }

 private:
  template <typename T>
  Matrix<T> numbers_of(const Rows& rows) const {
    Matrix<T> panel(rows.count(), static_cast<Index>(numbers_.size()));
    for (Index j = 0; j < panel.cols; ++j) {
      rows.gather(numbers_[j].index, numbers_[j].origin, panel.column(j));
    }
    return panel;
  }

  std::vector<Column> numbers_;
  std::vector<Column> factors_;
};

}  // namespace

KernelPointer linear_kernel(const std::vector<Column>& columns) {
  return std::make_shared<LinearKernel>(columns);
}

}  // namespace kernfit
