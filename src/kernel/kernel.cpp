#include "kernel/kernel.h"

#include <cmath>

namespace kernfit {

void Kernel::fill_log(const Tile& tile, View<double> out) const {
  fill(tile, out);
  for (Index col = 0; col < out.cols; ++col) {
    for (Index row = 0; row < out.rows; ++row)
      out(row, col) = std::log(std::max(out(row, col), 0.0));
  }
}

KernelPointer profile_kernel(Profile profile, const std::vector<Column>& columns) {
  if (const Radial* radial = std::get_if<Radial>(&profile)) return radial_kernel(*radial, columns);
  return separable_kernel(std::get<Separable>(profile), columns);
}

}  // namespace kernfit
