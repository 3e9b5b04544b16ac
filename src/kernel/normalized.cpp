#include <cmath>
#include <utility>

#include "kernel/kernel.h"
#include "linalg/multiply.h"
#include "simd/ops.h"

namespace kernfit {
namespace {

class NormalizedKernel : public KernelInBothPrecisions<NormalizedKernel> {
 public:
  explicit NormalizedKernel(KernelPointer part) : part_(std::move(part)) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    part_->fill(tile, out);
    divide_by_norms(tile, out);
  }

  void fill_log(const Tile& tile, View<double> out) const override {
    part_->fill_log(tile, out);
    const auto take_logs = [](std::vector<double> values) {
      for (double& value : values) value = std::log(value);
      return values;
    };
    const auto x_logs = take_logs(inverse_norms<double>(tile.instructions, tile.x));
    const auto z_logs = take_logs(inverse_norms<double>(tile.instructions, tile.z));
    for (Index col = 0; col < out.cols; ++col) {
      for (Index row = 0; row < out.rows; ++row) out(row, col) += x_logs[row] + z_logs[col];
    }
  }

  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    part_->diagonal(instructions, x, out);
    for (Index i = 0; i < x.count(); ++i) out[i] = out[i] > 0 ? 1 : 0;
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    const auto scaled = Matrix<double>::copy_of(weight);
    divide_by_norms<double>(tile, scaled);
    part_->differentiate(tile, scaled, into);
    // The norms move too: with x at twice the rate of one argument, and with the weights in a sum.
    const Matrix<double> values(weight.rows, weight.cols);
    part_->fill(tile, values);
    const auto x_inverses = inverse_norms<double>(tile.instructions, tile.x);
    const auto z_inverses = inverse_norms<double>(tile.instructions, tile.z);
    const Matrix<double> on_x(weight.rows, weight.rows, 0);
    const Matrix<double> on_z(weight.cols, weight.cols, 0);
    for (Index col = 0; col < weight.cols; ++col) {
      on_z(col, col) = -z_inverses[col] * z_inverses[col] / 2;
      for (Index row = 0; row < weight.rows; ++row) {
        values(row, col) *= scaled(row, col);
        on_x(row, row) -= values(row, col) * x_inverses[row] * x_inverses[row];
      }
    }
    const Tile among_x{tile.instructions, tile.x, tile.x};
    if (into.slopes.data != nullptr) part_->differentiate(among_x, on_x, {into.slopes, {}});
    if (into.log_parameters.data == nullptr) return;
    for (Index row = 0; row < weight.rows; ++row) on_x(row, row) /= 2;
    part_->differentiate(among_x, on_x, {{}, into.log_parameters});
    const Matrix<double> of_z(weight.cols, into.log_parameters.cols, 0);
    part_->differentiate({tile.instructions, tile.z, tile.z}, on_z, {{}, of_z});
    multiply<double>(tile.instructions, values, of_z, into.log_parameters, Update::kAdd);
  }

  bool needs_main_thread() const override { return part_->needs_main_thread(); }

 private:
  template <typename T>
  std::vector<T> inverse_norms(InstructionSet instructions, const Rows& rows) const {
    std::vector<double> squares(rows.count());
    part_->diagonal(instructions, rows, squares.data());
    std::vector<T> inverses(rows.count());
    for (Index i = 0; i < rows.count(); ++i) {
      inverses[i] = static_cast<T>(squares[i] > 0 ? 1 / std::sqrt(squares[i]) : 0);
    }
    return inverses;
  }

  template <typename T>
  void divide_by_norms(const Tile& tile, View<T> values) const {
    const std::vector<T> x_inverses = inverse_norms<T>(tile.instructions, tile.x);
    const std::vector<T> z_inverses = inverse_norms<T>(tile.instructions, tile.z);
    const simd::Ops<T>& ops = simd::ops<T>(tile.instructions);
    for (Index col = 0; col < values.cols; ++col) {
      ops.multiply_each(z_inverses[col], x_inverses.data(), values.column(col), values.rows);
    }
  }

  KernelPointer part_;
};

}  // namespace

KernelPointer normalized_kernel(KernelPointer part) {
  return std::make_shared<NormalizedKernel>(std::move(part));
}

}  // namespace kernfit
