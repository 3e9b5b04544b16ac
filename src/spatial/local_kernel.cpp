#include "spatial/local_kernel.h"

#include <algorithm>

namespace kernfit {

bool Shape::is_gaussian() const {
  return !is_compact() && std::get<Radial>(profile) == Radial::kGaussian;
}

bool Shape::is_periodic() const {
  return std::any_of(numeric.begin(), numeric.end(),
                     [](const Column& column) { return column.period > 0; });
}

KernelPointer Shape::kernel(double multiple) const {
  const auto widened = [multiple](std::vector<Column> columns) {
    for (Column& column : columns) column.scale /= multiple;
    return columns;
  };
  if (is_gaussian() || numeric.empty()) {
    std::vector<Column> all = numeric;
    all.insert(all.end(), factors.begin(), factors.end());
    return radial_kernel(Radial::kGaussian, widened(all));
  }
  KernelPointer leaf = profile_kernel(profile, widened(numeric));
  if (factors.empty()) return leaf;
  return product_kernel({leaf, radial_kernel(Radial::kGaussian, widened(factors))});
}

}  // namespace kernfit
