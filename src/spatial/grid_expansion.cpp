#include "spatial/grid_expansion.h"

#include <cmath>

#include "linalg/multiply.h"
#include "runtime/constants.h"
#include "spatial/moments.h"

namespace kernfit {

// Over a half-width a, the Gaussian's p-th Chebyshev coefficient is about 2 (a / 2)^p / sqrt(p!).
Index AxisExpansion::order_for(const Sizes& sizes, double accuracy) {
  double coefficient = 2 * std::pow(std::max(sizes.units, 1.0) / kErrorGrowth, sizes.degree);
  Index terms = 0;
  while (terms < 2 || (coefficient > accuracy && terms < 22)) {
    coefficient *= sizes.bandwidths / 2 / std::sqrt(static_cast<double>(++terms));
  }
  return terms + sizes.degree;
}

AxisExpansion::AxisExpansion(InstructionSet instructions, const Sizes& sizes, Index order,
                             Index reach)
    : order_(order),
      reach_(reach),
      powers_(sizes.degree + 1),
      coefs_(round_up(order, simd::kMomentPadding), order * powers_ * (2 * reach + 1), 0),
      sizes_(reach + 1, 0),
      errors_(reach + 1, 0) {
  // Two more terms than are kept show the error.
  const Index count = order + 2;
  const auto share = 1 / static_cast<double>(count);
  std::vector<double> nodes(count);
  const Matrix<double> transform(count, count);
  for (Index i = 0; i < count; ++i) {
    nodes[i] = std::cos(kPi * (static_cast<double>(i) + 0.5) * share);
    transform(0, i) = 2 * share;
    transform(1, i) = 2 * share * nodes[i];
    for (Index k = 2; k < count; ++k) {
      transform(k, i) = 2 * nodes[i] * transform(k - 1, i) - transform(k - 2, i);
    }
    transform(0, i) = share;
  }

  const simd::Table& ops = simd::table(instructions);
  const Matrix<double> differences(count, count);
  const Matrix<double> values(count, count);
  const Matrix<double> half_done(count, count);
  const Matrix<double> series(count, count);
  for (Index offset = 0; offset <= reach; ++offset) {
    for (Index source = 0; source < count; ++source) {
      for (Index target = 0; target < count; ++target) {
        const double halves = static_cast<double>(2 * offset) + nodes[source] - nodes[target];
        differences(target, source) = halves * sizes.units;
        values(target, source) = halves * sizes.bandwidths * halves * sizes.bandwidths;
      }
    }
    ops.full.map(simd::Map::kGaussian, values.data, values.size());
    for (int power = 0; power <= sizes.degree; ++power) {
      const double largest = ops.moments.largest_magnitude(values.data, values.size());
      sizes_[offset] = std::max(sizes_[offset], largest / std::pow(kErrorGrowth, power));
      multiply<double>(instructions, transform, values, half_done);
      multiply<double>(instructions, half_done, transform.transposed(), series);
      keep(offset, power, series);
      ops.full.multiply_each(1, differences.data, values.data, values.size());
    }
    errors_[offset] += 2e-15 * sizes_[offset];
  }
}

// The opposite offset mirrors both positions and the difference.
void AxisExpansion::keep(Index offset, int power, View<const double> series) {
  const auto first = [&](Index at) { return ((at + reach_) * powers_ + power) * order_; };
  double dropped = 0;
  for (Index k = 0; k < series.cols; ++k) {
    for (Index i = 0; i < series.rows; ++i) {
      if (i >= order_ || k >= order_) {
        dropped = std::max(dropped, std::abs(series(i, k)));
        continue;
      }
      coefs_(i, first(-offset) + k) = (i + k + power) % 2 == 0 ? series(i, k) : -series(i, k);
      coefs_(i, first(offset) + k) = series(i, k);
    }
  }
  errors_[offset] = std::max(errors_[offset], 4 * dropped / std::pow(kErrorGrowth, power));
}

}  // namespace kernfit
