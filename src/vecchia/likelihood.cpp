#include "vecchia/likelihood.h"

#include <cmath>
#include <numeric>

#include "linalg/cholesky.h"
#include "linalg/multiply.h"
#include "runtime/errors.h"
#include "simd/ops.h"

namespace kernfit {
namespace {

// `work(block, system, own)`, where `own` is the block's own rows among the system's.
template <typename Work>
void for_each_block(const Runtime& runtime, const NoisyKernel& matrix, const NeighborBlocks& blocks,
                    const Work& work) {
  const Blocks tasks{blocks.count(), systems_per_task(blocks.listed(blocks.count() - 1).count)};
  parallel_for(matrix.kernel.schedule(runtime), tasks.count(), [&](Index task) {
    for (Index block = tasks[task].first; block < tasks[task].end(); ++block) {
      const Range listed = blocks.listed(block);
      const Index own = blocks.own(block).count;
      LocalSystem system(runtime.instructions, matrix, &blocks.rows[listed.first], listed.count);
      work(block, system, Range{listed.count - own, own});
    }
  });
}

Matrix<double> own_columns_of_u(InstructionSet instructions, const LocalSystem& system, Range own) {
  Matrix<double> e(system.count(), own.count, 0);
  for (Index j = 0; j < own.count; ++j) e(own.first + j, j) = 1;
  solve_upper_block<double>(instructions, system.lower(), e);
  return e;
}

void scatter(const NeighborBlocks& blocks, View<const double> listed, View<double> out) {
  set_all(out, 0);
  for (Index j = 0; j < out.cols; ++j) {
    for (Index i = 0; i < listed.rows; ++i) out(blocks.rows[i], j) += listed(i, j);
  }
}

// solve(A) v among a block's rows is `before` + `added`, where `before` is the same among its
// neighbours alone.
struct SplitSolution {
  Matrix<double> whitened;
  Matrix<double> before;
  Matrix<double> added;
};

SplitSolution split_solution(InstructionSet instructions, const LocalSystem& system,
                             View<const double> e, View<const double> all) {
  const Range own{system.count() - e.cols, e.cols};
  SplitSolution split{{}, system.gathered(all), Matrix<double>(system.count(), all.cols)};
  solve_lower_block<double>(instructions, system.lower(), split.before);
  split.whitened = Matrix<double>::copy_of(split.before.row_block(own));
  multiply<double>(instructions, e, split.whitened, split.added);
  set_all(split.before.row_block(own), 0);
  solve_upper_block<double>(instructions, system.lower().block({0, own.first}, {0, own.first}),
                            split.before.row_block({0, own.first}));
  return split;
}

// The gradient is sum(M * dA), with M = E E' - added added' - added before' - before added'.
void block_gradient(InstructionSet instructions, const LocalSystem& system, View<const double> e,
                    const SplitSolution& split, View<double> out) {
  const Index count = system.count();
  const Index wide = split.added.cols;
  const Matrix<double> left(count, e.cols + 2 * wide);
  const Matrix<double> right(count, left.cols);
  copy_into(e, left.col_block({0, e.cols}));
  copy_into(e, right.col_block({0, e.cols}));
  for (Index j = 0; j < wide; ++j) {
    for (Index i = 0; i < count; ++i) {
      const Index col = e.cols + 2 * j;
      left(i, col) = right(i, col + 1) = -split.added(i, j);
      right(i, col) = left(i, col + 1) = split.before(i, j) + split.added(i, j) / 2;
    }
  }
  // M is symmetric, so each strip of its lower triangle counts twice below the diagonal's square.
  constexpr Index kStrip = 64;
  const Matrix<double> by_row(count, out.rows - 1, 0);
  const KernelOperator kernel = system.kernel();
  double on_noise = 0;
  for (Index end = count; end > 0; end -= kStrip) {
    const Index first = std::max<Index>(end - kStrip, 0);
    const Range rows{first, count - first};
    const Range cols{first, end - first};
    const Matrix<double> weight(rows.count, cols.count);
    multiply<double>(instructions, left.row_block(rows), right.row_block(cols).transposed(),
                     weight);
    for (Index j = 0; j < cols.count; ++j) {
      on_noise += weight(j, j) * system.noise(first + j);
      for (Index i = cols.count; i < rows.count; ++i) weight(i, j) *= 2;
    }
    kernel.differentiate(instructions, rows, cols, weight, {{}, by_row.row_block(rows)});
  }
  set_all(out, 0);
  add_column_sums(by_row, out.data);
  out(out.rows - 1, 0) = on_noise;
}

// A parameter moves the own rows' standardised residuals z by E' dA before through their mean, and
// by E' dA added / 2 through their variance, about which z says half as much.
void block_changes(InstructionSet instructions, const LocalSystem& system, View<const double> e,
                   const SplitSolution& split, View<double> out) {
  const double root_half = std::sqrt(0.5);
  const Index count = system.count();
  const Index parameters = out.cols - 2;
  const Matrix<double> moved(count, parameters + 1, 0);
  const Matrix<double> weight(count, count);
  for (Index i = 0; i < count; ++i) {
    const double coef = split.before(i, 0) + root_half * split.added(i, 0);
    std::fill_n(weight.column(i), count, coef);
    moved(i, parameters) = coef * system.noise(i);
  }
  system.kernel().differentiate(instructions, {0, count}, {0, count}, weight,
                                {{}, moved.col_block({0, parameters})});
  multiply<double>(instructions, e.transposed(), moved, out.col_block({0, moved.cols}));
  for (Index i = 0; i < out.rows; ++i) out(i, moved.cols) = root_half * split.whitened(i, 0);
}

}  // namespace

std::optional<double> whiten_blocks(const Runtime& runtime, const NoisyKernel& matrix,
                                    const NeighborBlocks& blocks, View<const double> columns,
                                    double jitter, const Whitened& out) {
  const InstructionSet instructions = runtime.instructions;
  std::vector<double> determinants(blocks.count(), kInfinity);
  const Matrix<double> listed(blocks.starts.back(), out.product.cols);
  for_each_block(runtime, matrix, blocks, [&](Index block, LocalSystem& system, Range own) {
    if (!system.factorise() && !system.factorise(jitter)) return;
    determinants[block] = 0;
    for (Index i = own.first; i < own.end(); ++i) {
      determinants[block] += 2 * std::log(system.lower()(i, i));
    }
    const Matrix<double> z = system.gathered(columns);
    const Range places = blocks.own(block);
    solve_lower_block<double>(instructions, system.lower(), z);
    copy_into(z.row_block(own), out.values.row_block(places));
    if (out.product.cols == 0 && out.diagonal == nullptr) return;
    set_all(z.row_block({0, own.first}), 0);
    solve_upper_block<double>(instructions, system.lower(), z);
    if (out.product.cols > 0) copy_into(z, listed.row_block(blocks.listed(block)));
    if (out.diagonal == nullptr) return;
    copy_into(z.row_block(own), out.solved.row_block(places));
    const Matrix<double> inverse(own.count, own.count, 0);
    for (Index i = 0; i < own.count; ++i) inverse(i, i) = 1;
    solve_lower_block<double>(instructions, system.lower().block(own, own), inverse);
    for (Index i = 0; i < own.count; ++i) {
      const double* column = inverse.column(i);
      out.diagonal[places.first + i] = std::inner_product(column, column + own.count, column, 0.0);
    }
  });
  const double determinant = std::accumulate(determinants.begin(), determinants.end(), 0.0);
  if (!std::isfinite(determinant)) return std::nullopt;
  scatter(blocks, listed, out.product);
  return determinant;
}

void differentiate_blocks(const Runtime& runtime, const NoisyKernel& matrix,
                          const NeighborBlocks& blocks, View<const double> columns,
                          View<const double> residuals, View<double> gradients,
                          View<double> changes) {
  const InstructionSet instructions = runtime.instructions;
  const simd::Ops<double>& ops = simd::ops<double>(instructions);
  for_each_block(runtime, matrix, blocks, [&](Index block, LocalSystem& system, Range own) {
    if (!system.factorise()) throw NumericalFailure("A singular matrix has no gradient.");
    const Matrix<double> e = own_columns_of_u(instructions, system, own);
    block_gradient(instructions, system, e, split_solution(instructions, system, e, columns),
                   gradients.col_block({block, 1}));
    if (changes.rows == 0) return;
    const View<double> own_changes = changes.row_block(blocks.own(block));
    // Blocks run from the sparsest level to the densest, where a few speak for many.
    const Index stride = 1 + std::min<Index>(block / 64, 7);
    if (block % stride != 0) return set_all(own_changes, 0);
    block_changes(instructions, system, e, split_solution(instructions, system, e, residuals),
                  own_changes);
    for (Index j = 0; j < changes.cols; ++j) {
      ops.scale(std::sqrt(static_cast<double>(stride)), own_changes.column(j), own.count);
    }
  });
}

}  // namespace kernfit
