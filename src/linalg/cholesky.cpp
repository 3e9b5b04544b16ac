#include "linalg/cholesky.h"

#include <atomic>
#include <cmath>

#include "linalg/multiply.h"
#include "simd/ops.h"

namespace kernfit {
namespace {

constexpr Index kNarrow = 16;

// Halves a triangle at a multiple of the narrow width, so that most work is matrix products.
std::pair<Range, Range> halves(Index size) {
  const Index head = round_up(size / 2, kNarrow);
  return {{0, head}, {head, size - head}};
}

template <typename T>
bool factorise_narrow(View<T> block) {
  for (Index col = 0; col < block.cols; ++col) {
    if (!(block(col, col) > 0) || !std::isfinite(block(col, col))) return false;
    const T pivot = std::sqrt(block(col, col));
    for (Index row = col; row < block.rows; ++row) block(row, col) /= pivot;
    for (Index later = col + 1; later < block.cols; ++later) {
      const T factor = block(later, col);
      for (Index row = later; row < block.rows; ++row)
        block(row, later) -= factor * block(row, col);
    }
  }
  return true;
}

// Starting a thread costs more than a small substitution step does.
template <typename T>
Runtime for_substitution(const Runtime& runtime, View<T> x) {
  return x.rows * x.cols < 8192 ? runtime.on_main_thread() : runtime;
}

}  // namespace

template <typename T>
void solve_lower_block(InstructionSet instructions, ConstView<T> lower, View<T> x) {
  if (x.cols > kNarrow) {
    const auto rows = Matrix<T>::copy_of(x.transposed());
    whiten_rows<T>(instructions, lower, rows);
    return copy_into(rows.transposed(), x);
  }
  const simd::Ops<T>& ops = simd::ops<T>(instructions);
  for (Index col = 0; col < x.cols; ++col) {
    T* values = x.column(col);
    for (Index i = 0; i < x.rows; ++i) {
      values[i] /= lower(i, i);
      ops.add_scaled(-values[i], lower.column(i) + i + 1, values + i + 1, x.rows - i - 1);
    }
  }
}

template <typename T>
void solve_upper_block(InstructionSet instructions, ConstView<T> lower, View<T> x) {
  if (x.cols > kNarrow && x.rows > kNarrow) {
    const auto [head, tail] = halves(x.rows);
    solve_upper_block(instructions, lower.block(tail, tail), x.row_block(tail));
    multiply(instructions, lower.block(tail, head).transposed(), x.row_block(tail),
             x.row_block(head), Update::kSubtract);
    return solve_upper_block(instructions, lower.block(head, head), x.row_block(head));
  }
  const simd::Ops<T>& ops = simd::ops<T>(instructions);
  if (x.cols > kNarrow) {
    // Rows of x are short, so their columns make the vectors.
    const auto rows = Matrix<T>::copy_of(x.transposed());
    for (Index i = x.rows - 1; i >= 0; --i) {
      for (Index k = i + 1; k < x.rows; ++k) {
        ops.add_scaled(-lower(k, i), rows.column(k), rows.column(i), x.cols);
      }
      ops.scale(1 / lower(i, i), rows.column(i), x.cols);
    }
    return copy_into(rows.transposed(), x);
  }
  for (Index col = 0; col < x.cols; ++col) {
    T* values = x.column(col);
    for (Index i = x.rows - 1; i >= 0; --i) {
      values[i] -= ops.dot(lower.column(i) + i + 1, values + i + 1, x.rows - i - 1);
      values[i] /= lower(i, i);
    }
  }
}

template <typename T>
void whiten_rows(InstructionSet instructions, ConstView<T> lower, View<T> x) {
  if (x.cols <= kNarrow) return simd::ops<T>(instructions).solve_narrow(lower, x);
  const auto [head, tail] = halves(x.cols);
  whiten_rows(instructions, lower.block(head, head), x.col_block(head));
  multiply(instructions, x.col_block(head), lower.block(tail, head).transposed(), x.col_block(tail),
           Update::kSubtract);
  whiten_rows(instructions, lower.block(tail, tail), x.col_block(tail));
}

template <typename T>
bool factorise_block(InstructionSet instructions, View<T> block) {
  if (block.cols <= kNarrow) return factorise_narrow(block);
  const auto [head, tail] = halves(block.cols);
  if (!factorise_block(instructions, block.block(head, head))) return false;
  const View<T> below = block.block(tail, head);
  whiten_rows(instructions, block.block(head, head), below);
  multiply(instructions, below, below.transposed(), block.block(tail, tail), Update::kSubtract,
           Part::kLower);
  return factorise_block(instructions, block.block(tail, tail));
}

template <typename T>
bool factorise(const Runtime& runtime, const Triangle<T>& matrix) {
  const InstructionSet instructions = runtime.instructions;
  const Index count = matrix.blocks().count();
  const auto share_done = [count](Index step) {
    return 1 - std::pow(1 - static_cast<double>(step) / static_cast<double>(count), 3);
  };
  std::atomic<bool> definite{count == 0 || factorise_block(instructions, matrix.block(0, 0))};
  for (Index step = 0; step + 1 < count && definite; ++step) {
    const Index rest = count - step - 1;
    parallel_for(runtime.part(share_done(step), share_done(step)), rest, [&](Index task) {
      whiten_rows(instructions, matrix.block(step, step), matrix.block(step + 1 + task, step));
    });
    const Runtime stage = runtime.part(share_done(step), share_done(step + 1));
    parallel_for(stage, rest * (rest + 1) / 2, [&](Index task) {
      const auto [i, j] = triangle_position(task);
      const View<T> target = matrix.block(step + 1 + i, step + 1 + j);
      multiply(instructions, matrix.block(step + 1 + i, step),
               matrix.block(step + 1 + j, step).transposed(), target, Update::kSubtract,
               i == j ? Part::kLower : Part::kAll);
      // The next pivot block is factorised while the other threads go on updating.
      if (task == 0) definite = factorise_block(instructions, target);
    });
  }
  return definite;
}

template <typename T>
void whiten_rows(InstructionSet instructions, const Triangle<T>& factor, View<T> x,
                 Index first_block, Index first_open) {
  const Blocks& blocks = factor.blocks();
  for (Index i = first_open; i < blocks.count(); ++i) {
    for (Index j = first_block; j < i; ++j) {
      multiply(instructions, x.col_block(blocks[j]), factor.block(i, j).transposed(),
               x.col_block(blocks[i]), Update::kSubtract);
    }
    whiten_rows(instructions, factor.block(i, i), x.col_block(blocks[i]));
  }
}

template <typename T>
void solve_lower(const Runtime& runtime, const Triangle<T>& factor, View<T> x) {
  const Blocks& blocks = factor.blocks();
  const Runtime steps = for_substitution(runtime.part(0, 0), x);
  for (Index j = 0; j < blocks.count(); ++j) {
    solve_lower_block(runtime.instructions, factor.block(j, j), x.row_block(blocks[j]));
    parallel_for(steps, blocks.count() - j - 1, [&](Index task) {
      multiply(runtime.instructions, factor.block(j + 1 + task, j), x.row_block(blocks[j]),
               x.row_block(blocks[j + 1 + task]), Update::kSubtract);
    });
  }
}

template <typename T>
void solve_upper(const Runtime& runtime, const Triangle<T>& factor, View<T> x) {
  const Blocks& blocks = factor.blocks();
  const Runtime steps = for_substitution(runtime.part(0, 0), x);
  for (Index i = blocks.count() - 1; i >= 0; --i) {
    solve_upper_block(runtime.instructions, factor.block(i, i), x.row_block(blocks[i]));
    parallel_for(steps, i, [&](Index j) {
      multiply(runtime.instructions, factor.block(i, j).transposed(), x.row_block(blocks[i]),
               x.row_block(blocks[j]), Update::kSubtract);
    });
  }
}

double log_determinant(const Triangle<double>& factor) {
  double total = 0;
  for (Index i = 0; i < factor.size(); ++i) total += 2 * std::log(factor(i, i));
  return total;
}

template void solve_lower_block(InstructionSet, ConstView<double>, View<double>);
template void solve_upper_block(InstructionSet, ConstView<double>, View<double>);
template bool factorise(const Runtime&, const Triangle<float>&);
template bool factorise(const Runtime&, const Triangle<double>&);
template bool factorise_block(InstructionSet, View<double>);
template void whiten_rows(InstructionSet, const Triangle<float>&, View<float>, Index, Index);
template void whiten_rows(InstructionSet, const Triangle<double>&, View<double>, Index, Index);
template void whiten_rows(InstructionSet, ConstView<double>, View<double>);
template void solve_lower(const Runtime&, const Triangle<float>&, View<float>);
template void solve_lower(const Runtime&, const Triangle<double>&, View<double>);
template void solve_upper(const Runtime&, const Triangle<float>&, View<float>);
template void solve_upper(const Runtime&, const Triangle<double>&, View<double>);

}  // namespace kernfit
