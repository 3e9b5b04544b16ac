#include "svm/columns.h"

#include "simd/ops.h"

namespace kernfit {
namespace {

constexpr Index kPartRows = 2048;

// In a few columns, rows may lie so many bandwidths apart that floats would lose their differences.
void fill_floats(InstructionSet instructions, const KernelOperator& matrix, Range rows, Range cols,
                 View<float> out) {
  if (matrix.x().data.cols >= 16) return matrix.fill(instructions, rows, cols, out);
  const Blocks parts{rows.count, 192};
  const Matrix<double> values(parts.size, cols.count);
  for (Index i = 0; i < parts.count(); ++i) {
    const View<double> part = values.row_block({0, parts[i].count});
    matrix.fill(instructions, {rows.first + parts[i].first, parts[i].count}, cols, part);
    copy_into(part, out.row_block(parts[i]));
  }
}

Matrix<double> copy_of_rows(const Rows& all, const std::vector<Index>& rows) {
  return Rows::listed(all.data, rows.data(), static_cast<Index>(rows.size())).copy();
}

}  // namespace

Matrix<float> whole_matrix(const Runtime& runtime, const KernelOperator& matrix) {
  Matrix<float> whole(matrix.rows(), matrix.rows());
  const Blocks blocks{matrix.rows(), 384};
  const Index count = blocks.count() * (blocks.count() + 1) / 2;
  parallel_for(matrix.schedule(runtime), count, [&](Index task) {
    const auto [i, j] = triangle_position(task);
    const Matrix<float> values(blocks[i].count, blocks[j].count);
    fill_floats(runtime.instructions, matrix, blocks[i], blocks[j], values);
    copy_into(values, whole.block(blocks[i], blocks[j]));
    if (i == j) return;
    copy_into(Matrix<float>::copy_of(values.transposed()), whole.block(blocks[j], blocks[i]));
  });
  return whole;
}

void KernelColumns::choose(std::array<Range, 2> runs) {
  runs_ = runs;
  slots_.assign(size(), -1);
  used_ = 0;
}

std::vector<Index> KernelColumns::sources(const std::vector<Index>& rows) const {
  std::vector<Index> found(rows.size());
  std::transform(rows.begin(), rows.end(), found.begin(), [&](Index row) { return source(row); });
  return found;
}

void KernelColumns::among(const Runtime& runtime, const std::vector<Index>& rows,
                          View<float> out) const {
  const std::vector<Index> listed = sources(rows);
  const bool stored = whole_.data != nullptr;
  const Matrix<double> x = stored ? Matrix<double>() : copy_of_rows(matrix_.x(), listed);
  const Blocks across{out.cols, 384};
  parallel_for(runtime, across.count(), [&](Index task) {
    const Range cols = across[task];
    if (!stored) {
      return fill_floats(runtime.instructions, matrix_.among(Rows::all(x)), {0, out.rows}, cols,
                         out.col_block(cols));
    }
    for (Index j = cols.first; j < cols.end(); ++j) {
      const float* column = whole_.column(listed[j]);
      std::transform(listed.begin(), listed.end(), out.column(j),
                     [column](Index row) { return column[row]; });
    }
  });
}

void KernelColumns::in_parts(const Runtime& runtime,
                             const std::function<void(Range, Index)>& work) const {
  const Index first = ceil_div(runs_[0].count, kPartRows);
  parallel_for(runtime, first + ceil_div(runs_[1].count, kPartRows), [&](Index task) {
    const bool second = task >= first;
    const Range run = runs_[second ? 1 : 0];
    const Range part = Blocks{run.count, kPartRows}[second ? task - first : task];
    work({run.first + part.first, part.count}, part.first + (second ? runs_[0].count : 0));
  });
}

void KernelColumns::keep(const Runtime& runtime, const Index* rows, Index count) {
  std::vector<Index> absent;
  std::copy_if(rows, rows + count, std::back_inserter(absent),
               [&](Index row) { return slots_[row] < 0; });
  if ((used_ + static_cast<Index>(absent.size())) * size() > room_) {
    choose(runs_);
    absent.assign(rows, rows + count);
  }
  if (absent.empty()) return;
  const Matrix<double> x = copy_of_rows(matrix_.x(), sources(absent));
  const View<float> out{kept_.data() + used_ * size(), size(), x.rows, size()};
  in_parts(runtime, [&](Range part, Index place) {
    fill_floats(runtime.instructions, matrix_.between(matrix_.x(), Rows::all(x)), part, {0, x.rows},
                out.row_block({place, part.count}));
  });
  for (const Index row : absent) slots_[row] = used_++;
}

void KernelColumns::subtract(const Runtime& runtime, const std::vector<Index>& rows,
                             const double* coefs, double* values) {
  const auto add = simd::table(runtime.instructions).dual.add_widened;
  const bool stored = whole_.data != nullptr;
  const Index most = stored ? 384 : std::min<Index>(room_ / size(), 384);
  const Blocks batches{static_cast<Index>(rows.size()), most};
  for (Index b = 0; b < batches.count(); ++b) {
    const Range batch = batches[b];
    if (!stored) keep(runtime, &rows[batch.first], batch.count);
    in_parts(runtime, [&](Range part, Index place) {
      for (Index k = batch.first; k < batch.end(); ++k) {
        const float* column = stored ? whole_.column(source(rows[k])) + part.first
                                     : kept_.data() + slots_[rows[k]] * size() + place;
        add(-coefs[k], column, values + place, part.count);
      }
    });
  }
}

}  // namespace kernfit
