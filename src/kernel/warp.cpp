#include "kernel/warp.h"

#include <cmath>
#include <utility>

namespace kernfit {
namespace {

// The last piece that starts at or below x. It halves without branching, which rows in no order
// would mispredict.
std::size_t piece_of(const std::vector<double>& knots, double x) {
  std::size_t first = 0;
  for (std::size_t count = knots.size() - 1; count > 1; count -= count / 2) {
    first += knots[first + count / 2] <= x ? count / 2 : 0;
  }
  return first;
}

// It loses relative accuracy near 0, which a difference of two values does not need.
double quick_asinh(double u) {
  const double size = std::abs(u);
  if (size > 1e100) return std::asinh(u);
  return std::copysign(std::log(size + std::sqrt(size * size + 1)), u);
}

class WarpedKernel : public KernelInBothPrecisions<WarpedKernel> {
 public:
  WarpedKernel(KernelPointer part, std::vector<Warp> warps)
      : part_(std::move(part)), warps_(std::move(warps)) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    part_->fill({tile.instructions, Rows::all(warped(tile.x)), Rows::all(warped(tile.z))}, out);
  }

  void fill_log(const Tile& tile, View<double> out) const override {
    part_->fill_log({tile.instructions, Rows::all(warped(tile.x)), Rows::all(warped(tile.z))}, out);
  }

  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    part_->diagonal(instructions, Rows::all(warped(x)), out);
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    const Matrix<double> x = warped(tile.x);
    const Matrix<double> slopes(x.rows, x.cols, 0);
    part_->differentiate({tile.instructions, Rows::all(x), Rows::all(warped(tile.z))}, weight,
                         {slopes, into.log_parameters});
    for (Index j = 0; j < x.cols; ++j) {
      const Warp& warp = warps_[j];
      for (Index i = 0; i < into.slopes.rows; ++i) {
        into.slopes(i, warp.column) += slopes(i, j) * warp.slope(tile.x(i, warp.column));
      }
    }
  }

 private:
  Matrix<double> warped(const Rows& rows) const {
    Matrix<double> out(rows.count(), static_cast<Index>(warps_.size()));
    for (Index j = 0; j < out.cols; ++j) {
      const Warp& warp = warps_[j];
      for (Index i = 0; i < out.rows; ++i) out(i, j) = warp.at(rows(i, warp.column));
    }
    return out;
  }

  KernelPointer part_;
  std::vector<Warp> warps_;
};

}  // namespace

double Warp::at(double x) const {
  if (knots.empty()) {
    x = std::clamp(x, low, high);
    return std::isinf(width) ? x : multiple * quick_asinh((x - centre) / width);
  }
  x = std::clamp(x, knots.front(), knots.back());
  const std::size_t k = piece_of(knots, x);
  return values[k] + (values[k + 1] - values[k]) * ((x - knots[k]) / (knots[k + 1] - knots[k]));
}

double Warp::slope(double x) const {
  if (knots.empty()) {
    if (x < low || x > high) return 0;
    return std::isinf(width) ? 1 : multiple / std::hypot(width, x - centre);
  }
  if (x < knots.front() || x > knots.back()) return 0;
  const auto of_piece = [&](std::size_t k) {
    return (values[k + 1] - values[k]) / (knots[k + 1] - knots[k]);
  };
  const std::size_t k = piece_of(knots, x);
  const double before = x > knots[k] ? of_piece(k) : (k > 0 ? of_piece(k - 1) : 0);
  return (before + (x < knots.back() ? of_piece(k) : 0)) / 2;
}

KernelPointer warped_kernel(KernelPointer part, std::vector<Warp> warps) {
  return std::make_shared<WarpedKernel>(std::move(part), std::move(warps));
}

}  // namespace kernfit
