// Functions of one kernel's value: power series and the exponential.

#include <cmath>
#include <utility>

#include "kernel/kernel.h"
#include "simd/ops.h"

namespace kernfit {
namespace {

// A power series, or without coefficients the exponential.
class Transform : public KernelInBothPrecisions<Transform> {
 public:
  Transform(KernelPointer part, std::vector<double> coefs, Weight weight)
      : part_(std::move(part)), coefs_(std::move(coefs)), weight_(weight) {
    for (std::size_t power = 1; power < coefs_.size(); ++power) {
      slope_coefs_.push_back(static_cast<double>(power) * coefs_[power]);
    }
    if (coefs_.size() == 1) slope_coefs_.push_back(0);
  }

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    part_->fill(tile, out);
    apply(tile.instructions, coefs_, out);
  }

  // A multiple or a power follows from its part's logarithm, wherever that part is positive.
  void fill_log(const Tile& tile, View<double> out) const override {
    if (coefs_.empty()) return part_->fill(tile, out);
    Kernel::fill_log(tile, out);
    const auto is_zero = [](double coef) { return coef == 0; };
    if (coefs_.size() == 1 || !std::all_of(coefs_.begin(), coefs_.end() - 1, is_zero)) return;
    const Matrix<double> logs(out.rows, out.cols);
    part_->fill_log(tile, logs);
    const auto power = static_cast<double>(coefs_.size() - 1);
    const double shift = std::log(coefs_.back());
    for (Index col = 0; col < out.cols; ++col) {
      for (Index row = 0; row < out.rows; ++row) {
        if (std::isfinite(logs(row, col))) out(row, col) = shift + power * logs(row, col);
      }
    }
  }

  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    part_->diagonal(instructions, x, out);
    apply<double>(instructions, coefs_, {out, x.count(), 1, x.count()});
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    const simd::Ops<double>& ops = simd::ops<double>(tile.instructions);
    const Matrix<double> chained(weight.rows, weight.cols);
    part_->fill(tile, chained);
    if (weight_.position != kNoPosition && into.log_parameters.data != nullptr) {
      std::vector<double> terms(weight.rows);
      for (Index col = 0; col < weight.cols; ++col) {
        std::copy_n(chained.column(col), weight.rows, terms.data());
        ops.multiply_each(1, weight.column(col), terms.data(), weight.rows);
        ops.add_scaled(weight_.rate * coefs_[1], terms.data(),
                       into.log_parameters.column(weight_.position), weight.rows);
      }
    }
    apply<double>(tile.instructions, slope_coefs_, chained);
    for (Index col = 0; col < weight.cols; ++col) {
      ops.multiply_each(1, weight.column(col), chained.column(col), weight.rows);
    }
    part_->differentiate(tile, chained, into);
  }

  bool needs_main_thread() const override { return part_->needs_main_thread(); }

 private:
  template <typename T>
  static void apply(InstructionSet instructions, const std::vector<double>& coefs, View<T> values) {
    const simd::Ops<T>& ops = simd::ops<T>(instructions);
    values = values.joined();
    for (Index col = 0; col < values.cols; ++col) {
      if (coefs.empty()) {
        ops.map(simd::Map::kExp, values.column(col), values.rows);
      } else {
        ops.series(coefs.data(), static_cast<Index>(coefs.size()), values.column(col), values.rows);
      }
    }
  }

  KernelPointer part_;
  std::vector<double> coefs_;
  std::vector<double> slope_coefs_;
  Weight weight_;
};

}  // namespace

KernelPointer series_kernel(KernelPointer part, std::vector<double> coefs, Weight weight) {
  return std::make_shared<Transform>(std::move(part), std::move(coefs), weight);
}

KernelPointer exp_kernel(KernelPointer part) {
  return std::make_shared<Transform>(std::move(part), std::vector<double>{}, Weight{});
}

}  // namespace kernfit
