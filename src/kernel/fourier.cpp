#include <array>
#include <cmath>
#include <stdexcept>

#include "kernel/learned.h"
#include "runtime/constants.h"
#include "simd/ops.h"

namespace kernfit {
namespace {

// The Taylor series of cos(2 pi t) in t^2, which has double accuracy for |t| <= 1/2.
constexpr std::array<double, 15> cosine_series() {
  std::array<double, 15> coefs{1};
  for (std::size_t i = 1; i < coefs.size(); ++i) {
    coefs[i] = -coefs[i - 1] * kTwoPi * kTwoPi / static_cast<double>(2 * i * (2 * i - 1));
  }
  return coefs;
}

// Adding and subtracting this rounds a smaller number to a whole one, without a library call.
constexpr double kRounder = 0x1.8p52;

class FourierKernel : public Kernel {
 public:
  explicit FourierKernel(KernelPointer inner_product) : inner_product_(std::move(inner_product)) {}

  void fill(const Tile& tile, View<double> out) const override {
    constexpr auto kSeries = cosine_series();
    inner_product_->fill(tile, out);
    for (Index col = 0; col < out.cols; ++col) {
      double* turns = out.column(col);
      for (Index row = 0; row < out.rows; ++row) {
        const double part = turns[row] - ((turns[row] + kRounder) - kRounder);
        turns[row] = std::min(part * part, 0.25);
      }
      simd::ops<double>(tile.instructions).series(kSeries.data(), kSeries.size(), turns, out.rows);
    }
  }

  void fill(const Tile& tile, View<float> out) const override {
    const Matrix<double> values(out.rows, out.cols);
    fill(tile, View<double>(values));
    copy_into(values, out);
  }

  void diagonal(InstructionSet /*instructions*/, const Rows& /*x*/,
                double* /*out*/) const override {
    throw std::invalid_argument("Fourier features have no diagonal.");
  }

  void differentiate(const Tile& /*tile*/, View<const double> /*weight*/,
                     const Derivatives& /*into*/) const override {
    throw std::invalid_argument("Fourier features are differentiated by shifting their phase.");
  }

 private:
  KernelPointer inner_product_;
};

}  // namespace

KernelPointer fourier_kernel(KernelPointer inner_product) {
  return std::make_shared<FourierKernel>(std::move(inner_product));
}

}  // namespace kernfit
