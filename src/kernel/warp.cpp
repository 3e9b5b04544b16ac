#include "kernel/warp.h"

#include <cmath>
#include <utility>

#include "linalg/multiply.h"
#include "runtime/constants.h"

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

// The Earth's mean radius.
constexpr double kKilometres = 6371;
constexpr double kDegree = kTwoPi / 360;

// Angles are in radians.
double on_axis(int axis, double longitude, double latitude) {
  if (axis == 2) return kKilometres * std::sin(latitude);
  return kKilometres * std::cos(latitude) * (axis == 0 ? std::cos(longitude) : std::sin(longitude));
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
    const Matrix<double> z = warped(tile.z);
    const Matrix<double> slopes(x.rows, x.cols, 0);
    part_->differentiate({tile.instructions, Rows::all(x), Rows::all(z)}, weight,
                         {slopes, into.log_parameters});
    for (Index j = 0; j < x.cols; ++j) {
      const Warp& warp = warps_[j];
      if (into.slopes.data != nullptr) warp.add_slopes(tile.x, slopes.column(j), into.slopes);
      if (into.log_parameters.data == nullptr || warp.positions.empty()) continue;
      // A parameter of the warp moves both rows of every pair.
      const Matrix<double> own = warp.changes_at(tile.x);
      const Matrix<double> others(x.rows, own.rows);
      multiply<double>(tile.instructions, slopes_in_z(tile.instructions, x, z, j, weight),
                       warp.changes_at(tile.z).transposed(), others);
      for (Index p = 0; p < own.rows; ++p) {
        double* total = into.log_parameters.column(warp.positions[p]);
        for (Index i = 0; i < x.rows; ++i) total[i] += own(p, i) * slopes(i, j) + others(i, p);
      }
    }
  }

 private:
  // Each pair's weight times its slope in column j of z. A node gives only the sums of its rows'
  // slopes, so these are central differences.
  Matrix<double> slopes_in_z(InstructionSet instructions, const Matrix<double>& x,
                             const Matrix<double>& z, Index j, View<const double> weight) const {
    const double nudge = warps_[j].nudge;
    const auto values_at = [&](double step) {
      const Matrix<double> moved = Matrix<double>::copy_of(z);
      for (Index k = 0; k < z.rows; ++k) moved(k, j) += step;
      Matrix<double> values(x.rows, z.rows);
      part_->fill({instructions, Rows::all(x), Rows::all(moved)}, values);
      return values;
    };
    Matrix<double> slopes = values_at(nudge);
    const Matrix<double> before = values_at(-nudge);
    const double rate = 0.5 / nudge;
    for (Index k = 0; k < z.rows; ++k) {
      for (Index i = 0; i < x.rows; ++i) {
        slopes(i, k) = (slopes(i, k) - before(i, k)) * rate * weight(i, k);
      }
    }
    return slopes;
  }

  Matrix<double> warped(const Rows& rows) const {
    Matrix<double> out(rows.count(), static_cast<Index>(warps_.size()));
    for (Index j = 0; j < out.cols; ++j) warps_[j].read(rows, out.column(j));
    return out;
  }

  KernelPointer part_;
  std::vector<Warp> warps_;
};

}  // namespace

void Warp::read(const Rows& rows, double* out) const {
  for (Index i = 0; i < rows.count(); ++i) {
    const double x = rows(i, column);
    out[i] =
        latitude == kNoPosition ? at(x) : on_axis(axis, kDegree * x, kDegree * rows(i, latitude));
  }
}

void Warp::add_slopes(const Rows& rows, const double* slopes, View<double> into) const {
  for (Index i = 0; i < rows.count(); ++i) {
    if (latitude == kNoPosition) {
      into(i, column) += slopes[i] * slope(rows(i, column));
      continue;
    }
    // A sine or cosine is differentiated by a quarter turn.
    const double east = kDegree * rows(i, column);
    const double north = kDegree * rows(i, latitude);
    if (axis != 2) into(i, column) += slopes[i] * kDegree * on_axis(axis, east + kTwoPi / 4, north);
    into(i, latitude) += slopes[i] * kDegree * on_axis(axis, east, north + kTwoPi / 4);
  }
}

Matrix<double> Warp::changes_at(const Rows& rows) const {
  const std::size_t count = positions.size();
  Matrix<double> out(static_cast<Index>(count), rows.count());
  for (Index i = 0; i < rows.count(); ++i) {
    const double x = std::clamp(rows(i, column), low, high);
    const std::size_t k = piece_of(knots, x);
    const double share = (x - knots[k]) / (knots[k + 1] - knots[k]);
    const double* left = changes.data() + k * count;
    double* own = out.column(i);
    for (std::size_t p = 0; p < count; ++p) own[p] = left[p] + share * (left[p + count] - left[p]);
  }
  return out;
}

double Warp::at(double x) const {
  x = std::clamp(x, low, high);
  if (knots.empty()) return std::isinf(width) ? x : multiple * quick_asinh((x - centre) / width);
  const std::size_t k = piece_of(knots, x);
  return values[k] + (values[k + 1] - values[k]) * ((x - knots[k]) / (knots[k + 1] - knots[k]));
}

double Warp::slope(double x) const {
  if (x < low || x > high) return 0;
  if (knots.empty()) return std::isinf(width) ? 1 : multiple / std::hypot(width, x - centre);
  const auto of_piece = [&](std::size_t k) {
    return (values[k + 1] - values[k]) / (knots[k + 1] - knots[k]);
  };
  const std::size_t k = piece_of(knots, x);
  const double before = of_piece(x == knots[k] && k > 0 ? k - 1 : k);
  return ((x > low ? before : 0) + (x < high ? of_piece(k) : 0)) / 2;
}

KernelPointer warped_kernel(KernelPointer part, std::vector<Warp> warps) {
  return std::make_shared<WarpedKernel>(std::move(part), std::move(warps));
}

}  // namespace kernfit
