#include "kernel/operator.h"

#include <cmath>

#include "linalg/multiply.h"
#include "linalg/symmetric.h"
#include "runtime/errors.h"

namespace kernfit {

// A tile stays in cache; with many columns a larger one repays copying its rows.
Index KernelOperator::tile_side() const { return x_.data.cols < 64 ? 192 : 384; }

template <typename T>
void KernelOperator::fill(InstructionSet instructions, Range rows, Range cols, View<T> out) const {
  const Blocks down{rows.count, 384};
  const Blocks across{cols.count, tile_side()};
  for (Index j = 0; j < across.count(); ++j) {
    for (Index i = 0; i < down.count(); ++i) {
      const Tile part{instructions, x_.slice(rows).slice(down[i]), z_.slice(cols).slice(across[j])};
      kernel_->fill(part, out.block(down[i], across[j]));
    }
  }
}

void KernelOperator::fill_log(InstructionSet instructions, Range rows, Range cols,
                              View<double> out) const {
  kernel_->fill_log(tile(instructions, rows, cols), out);
}

void KernelOperator::differentiate(InstructionSet instructions, Range rows, Range cols,
                                   View<const double> weight, const Derivatives& into) const {
  kernel_->differentiate(tile(instructions, rows, cols), weight, into);
}

void KernelOperator::fill(const Runtime& runtime, View<double> out) const {
  const Blocks down{rows(), symmetric_ ? tile_side() : 8 * tile_side()};
  const Blocks across{cols(), tile_side()};
  parallel_for(schedule(runtime), down.count() * across.count(), [&](Index task) {
    const Range rows = down[task % down.count()];
    const Range cols = across[task / down.count()];
    if (symmetric_ && rows.first < cols.first) return;
    // Filled in cache, so that the large matrix is only written, and only once.
    const Matrix<double> values(rows.count, cols.count);
    fill<double>(runtime.instructions, rows, cols, values);
    require_finite(values);
    if (symmetric_ && rows.first == cols.first) mirror_lower(runtime.in_task(), values);
    copy_into(values, out.block(rows, cols));
    if (symmetric_ && rows.first > cols.first) {
      copy_into(Matrix<double>::copy_of(values.transposed()), out.block(cols, rows));
    }
  });
}

template <typename T>
void KernelOperator::fill(const Runtime& runtime, const Triangle<T>& out) const {
  parallel_for(schedule(runtime), out.block_count(), [&](Index task) {
    const auto [i, j] = triangle_position(task);
    fill(runtime.instructions, out.blocks()[i], out.blocks()[j], out.block(i, j));
  });
}

void KernelOperator::diagonal(const Runtime& runtime, double* out) const {
  const Blocks blocks{rows(), 2048};
  parallel_for(schedule(runtime), blocks.count(), [&](Index block) {
    kernel_->diagonal(runtime.instructions, x_.slice(blocks[block]), out + blocks[block].first);
  });
  require_finite({out, rows(), 1, rows()});
}

template <typename T>
void KernelOperator::multiply(const Runtime& runtime, View<const double> v,
                              View<double> out) const {
  const Blocks down{rows(), tile_side()};
  const Blocks across{cols(), tile_side()};
  if (symmetric_) {
    const BlockSource<T> compute = [&](Index i, Index j, View<T> scratch) {
      fill(runtime.instructions, down[i], down[j], scratch);
      return scratch;
    };
    multiply_symmetric(schedule(runtime), down, compute, v, out);
  } else {
    const auto vectors = Matrix<T>::copy_of(v);
    parallel_for(schedule(runtime), down.count(), [&](Index i) {
      const Matrix<T> scratch(down[i].count, across.size);
      const View<double> total = out.row_block(down[i]);
      set_all(total, 0);
      for (Index j = 0; j < across.count(); ++j) {
        const View<T> values = scratch.col_block({0, across[j].count});
        fill(runtime.instructions, down[i], across[j], values);
        add_product<T>(runtime.instructions, values, vectors.row_block(across[j]), total);
      }
    });
  }
  require_finite(out);
}

void KernelOperator::differentiate(const Runtime& runtime, const double* coefs,
                                   const Derivatives& out) const {
  const Blocks down{rows(), 192};
  const Blocks across{cols(), 192};
  set_all(out.slopes, 0);
  set_all(out.log_parameters, 0);
  const auto part = [](View<double> all, Range rows) {
    return all.cols == 0 ? View<double>{} : all.row_block(rows);
  };
  parallel_for(schedule(runtime), down.count(), [&](Index i) {
    for (Index j = 0; j < across.count(); ++j) {
      const Matrix<double> weight(down[i].count, across[j].count);
      for (Index col = 0; col < weight.cols; ++col) {
        std::fill_n(weight.column(col), weight.rows, coefs[across[j].first + col]);
      }
      differentiate(runtime.instructions, down[i], across[j], weight,
                    {part(out.slopes, down[i]), part(out.log_parameters, down[i])});
    }
  });
  require_finite(out.slopes);
}

void require_finite(View<const double> values) {
  bool finite = true;
  for (Index col = 0; col < values.cols; ++col) {
    const double* column = values.column(col);
    for (Index row = 0; row < values.rows; ++row) finite &= std::isfinite(column[row]);
  }
  if (!finite) {
    throw NumericalFailure(
        "The values of `kernel` overflow on these data. Scale the predictors down, or lower the "
        "kernel's degree.");
  }
}

template void KernelOperator::fill(InstructionSet, Range, Range, View<float>) const;
template void KernelOperator::fill(InstructionSet, Range, Range, View<double>) const;
template void KernelOperator::fill(const Runtime&, const Triangle<float>&) const;
template void KernelOperator::fill(const Runtime&, const Triangle<double>&) const;
template void KernelOperator::multiply<float>(const Runtime&, View<const double>,
                                              View<double>) const;
template void KernelOperator::multiply<double>(const Runtime&, View<const double>,
                                               View<double>) const;

}  // namespace kernfit
