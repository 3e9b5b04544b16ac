#include "spatial/monomials.h"

#include <cmath>
#include <numeric>

#include "runtime/constants.h"

namespace kernfit {

void Axis::differences(InstructionSet instructions, const Rows& rows, double origin,
                       double* out) const {
  const auto rescale = simd::table(instructions).moments.rescale;
  if (rows.indices == nullptr && period == 0) {
    return rescale(rows.data.column(column) + rows.range.first, origin, 1 / unit, out,
                   rows.count());
  }
  rows.gather(column, origin, out);
  if (period > 0) {
    const double radius = period / kTwoPi;
    for (Index i = 0; i < rows.count(); ++i) {
      out[i] = radius * std::sin(std::fmod(out[i], period) / radius);
    }
  }
  rescale(out, 0, 1 / unit, out, rows.count());
}

int degree_of(const Powers& powers) { return std::accumulate(powers.begin(), powers.end(), 0); }

Index Monomials::add(Index column, const Powers& powers) {
  const auto found = positions_.find({column, powers});
  if (found != positions_.end()) return found->second;
  // Lowering the last axis first lets the grid build moments one axis at a time.
  simd::Factor factor{-1, column};
  for (auto axis = static_cast<Index>(powers.size()) - 1; axis >= 0; --axis) {
    if (powers[axis] == 0) continue;
    Powers lower = powers;
    --lower[axis];
    factor = {add(column, lower), axis};
    break;
  }
  positions_[{column, powers}] = count();
  factors_.push_back(factor);
  columns_.push_back(column);
  powers_.push_back(powers);
  degree_ = std::max(degree_, degree_of(powers));
  return count() - 1;
}

}  // namespace kernfit
