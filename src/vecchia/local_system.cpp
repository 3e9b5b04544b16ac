#include "vecchia/local_system.h"

#include "linalg/cholesky.h"

namespace kernfit {

LocalSystem::LocalSystem(InstructionSet instructions, const NoisyKernel& matrix, const Index* rows,
                         Index count)
    : instructions_(instructions),
      matrix_(matrix),
      rows_(rows),
      x_(Rows::listed(matrix.kernel.x().data, rows, count).copy()),
      lower_(round_up(count, 8), count) {
  // The spare rows only align the columns.
  lower_.rows = count;
}

bool LocalSystem::factorise(double jitter) {
  // Strips that end at the last row cover the lower triangle with whole vectors.
  constexpr Index kStrip = 32;
  const KernelOperator among = kernel();
  const Matrix<double> strip(count(), kStrip);
  for (Index height = kStrip; height - kStrip < count(); height += kStrip) {
    const Index first = std::max<Index>(count() - height, 0);
    const Range rows{first, count() - first};
    const Range cols{first, count() - height + kStrip - first};
    const View<double> values{strip.data, rows.count, cols.count, rows.count};
    among.fill<double>(instructions_, rows, cols, values);
    copy_into(values, lower_.block(rows, cols));
  }
  double size = 0;
  for (Index i = 0; i < count(); ++i) {
    size = std::max(size, lower_(i, i));
    lower_(i, i) += noise(i);
  }
  for (Index i = 0; i < count(); ++i) lower_(i, i) += jitter * size;
  if (!factorise_block<double>(instructions_, lower_)) return false;
  for (Index i = 0; i < count(); ++i) {
    if (!(lower_(i, i) * lower_(i, i) > 1e-13 * size)) return false;
  }
  return true;
}

}  // namespace kernfit
