#include "structural/filter.h"

#include <cmath>
#include <optional>

namespace kernfit::structural {
namespace {

// Adds `multiple` times one column of a symmetric matrix to another, and likewise its row.
void shear(View<double> square, Index from, Index to, double multiple) {
  add_multiple(square.column(from), multiple, square.rows, square.column(to));
  for (Index col = 0; col < square.cols; ++col) square(to, col) += multiple * square(from, col);
}

// Column j of D M D + b b', where D is diagonal.
void decay_and_add(const double* __restrict decays, const double* __restrict b, Index j,
                   Index width, double* __restrict column) {
  const double decay = decays[j];
  const double multiple = b[j];
  for (Index i = 0; i < width; i += kLanes) {
#pragma GCC unroll 4
    for (Index k = 0; k < kLanes; ++k) {
      column[i + k] = column[i + k] * (decays[i + k] * decay) + b[i + k] * multiple;
    }
  }
}

// Takes S = V - P, the covariance that the earlier rows explain, from the row before to this one.
// The cursor must have reached the row. `scratch` is a vector of states.
void advance(const Cursor& at, const double* last_gain, double last_precision, View<double> known,
             double* scratch) {
  const double root = std::sqrt(last_precision);
  for (Index i = 0; i < known.rows; ++i) scratch[i] = root * last_gain[i];
  at.carry(scratch);
  shear(known, 1, 0, at.spans()[0]);
  for (Index j = 0; j < known.cols; ++j) {
    decay_and_add(at.decays(), scratch, j, known.rows, known.column(j));
  }
}

// S at each row, for a pass from the last row to the first. It is kept at the start of each run of
// sqrt(n) rows, and worked out again within the run, because keeping all would take n m^2.
class Replay {
 public:
  Replay(const Runtime& runtime, const Process& process, const Filtered<const double>& filtered)
      : at_(process),
        filtered_(filtered),
        run_(static_cast<Index>(std::sqrt(static_cast<double>(process.size()))) + 1),
        starts_(at_.width() * at_.width(), process.size() / run_ + 1),
        within_(at_.width() * at_.width(), run_),
        scratch_(at_.width()) {
    const Matrix<double> known(at_.width(), at_.width(), 0);
    const Index last_start = (process.size() - 1) / run_ * run_;
    each_row(runtime, last_start + 1, Direction::kForward, [&](Index row) {
      step(row, known);
      if (row % run_ == 0) std::copy_n(known.data, known.size(), starts_.column(row / run_));
    });
  }

  // Rows must be asked for in falling order.
  View<const double> at(Index row) {
    const Index first = row / run_ * run_;
    if (first != first_) {
      first_ = first;
      std::copy_n(starts_.column(row / run_), starts_.rows, within_.column(0));
      for (Index k = 1; first + k <= row; ++k) {
        std::copy_n(within_.column(k - 1), within_.rows, within_.column(k));
        step(first + k, square(k));
      }
    }
    return square(row - first);
  }

 private:
  View<double> square(Index k) const {
    return {within_.column(k), at_.width(), at_.width(), at_.width()};
  }

  void step(Index row, View<double> known) {
    if (row == 0) return;
    at_.reach(row);
    advance(at_, filtered_.gains.column(row - 1), filtered_.precisions[row - 1], known,
            scratch_.data());
  }

  Cursor at_;
  Filtered<const double> filtered_;
  Index run_;
  Index first_ = -1;
  Matrix<double> starts_, within_;
  std::vector<double> scratch_;
};

// P = V - T (S + gain gain' precision) T', and N is the derivative of log det(A) in P. So with G as
// in `multiply_changes()`, a range's share is -2 trace(N G S).
void add_range_slopes(const Cursor& at, View<const double> known, View<const double> adjoint,
                      std::vector<double>& slopes) {
  for (Index i = 0; i < static_cast<Index>(slopes.size()); ++i) {
    slopes[i] -= 2 * at.spans()[i] * dot(known.column(i), adjoint.column(i), known.rows);
  }
  slopes[0] += 2 * at.spans()[0] * dot(known.column(1), adjoint.column(0), known.rows);
}

}  // namespace

bool filter(const Runtime& runtime, const Process& process, const double* noises,
            const Filtered<double>& out) {
  Cursor at(process);
  const Index width = at.width();
  const Matrix<double> known(width, width, 0);
  std::vector<double> scratch(width);
  bool definite = true;
  each_row(runtime, process.size(), Direction::kForward, [&](Index row) {
    at.reach(row);
    at.load(row);
    if (row > 0) {
      advance(at, out.gains.column(row - 1), out.precisions[row - 1], known, scratch.data());
    }
    double* gain = out.gains.column(row);
    for (Index j = 0; j < width; ++j) {
      gain[j] = at.covariances()[j] - dot(known.column(j), at.loadings(), width);
    }
    out.variances[row] = dot(gain, at.loadings(), width);
    const double total = out.variances[row] + noises[row];
    definite = definite && total > 1e-13 * dot(at.covariances(), at.loadings(), width);
    out.precisions[row] = definite ? 1 / total : 0;
  });
  return definite;
}

void solve(const Runtime& runtime, const Process& process, const Filtered<const double>& filtered,
           View<const double> v, View<double> out) {
  Cursor at(process);
  const Index width = at.width();
  const Matrix<double> states(width, v.cols, 0);
  each_row(runtime, process.size(), Direction::kForward, [&](Index row) {
    at.reach(row);
    at.load(row);
    const double precision = filtered.precisions[row];
    for (Index col = 0; col < v.cols; ++col) {
      double* means = states.column(col);
      at.carry(means);
      out(row, col) =
          precision > 0 ? precision * (v(row, col) - dot(at.loadings(), means, width)) : 0;
      add_multiple(filtered.gains.column(row), out(row, col), width, means);
    }
  });
  set_all<double>(states, 0);
  each_row(runtime, process.size(), Direction::kBackward, [&](Index row) {
    at.reach(row);
    at.load(row);
    for (Index col = 0; col < v.cols; ++col) {
      double* sums = states.column(col);
      out(row, col) -= filtered.precisions[row] * dot(filtered.gains.column(row), sums, width);
      add_multiple(at.loadings(), out(row, col), width, sums);
      at.carry_back(sums);
    }
  });
}

// de Jong's N gains z e' + e z' at each row, where e = diagonal z / 2 - precision N gain. Those
// gains add up to the derivative of log det(A) in V.
Inverse invert(const Runtime& runtime, const Process& process,
               const Filtered<const double>& filtered, bool ranges) {
  Cursor at(process);
  const Index width = at.width();
  Inverse inverse{std::vector<double>(process.size()), std::vector<double>(process.states()),
                  std::vector<double>(process.states())};
  std::optional<Replay> replay;
  if (ranges) replay.emplace(runtime, process, filtered);
  const Matrix<double> adjoint(width, width, 0);
  const std::vector<double> zeros(width);
  std::vector<double> e(width);
  each_row(runtime, process.size(), Direction::kBackward, [&](Index row) {
    at.reach(row);
    at.load(row);
    const double* z = at.loadings();
    const double* gain = filtered.gains.column(row);
    const double precision = filtered.precisions[row];
    for (Index j = 0; j < width; ++j) e[j] = dot(adjoint.column(j), gain, width);
    inverse.explained[row] = dot(e.data(), gain, width);
    const double diagonal = precision + precision * precision * inverse.explained[row];
    for (Index j = 0; j < width; ++j) e[j] = diagonal / 2 * z[j] - precision * e[j];
    for (Index j = 0; j < process.states(); ++j) {
      inverse.by_variance[j] += 2 * at.covariances()[j] * e[j];
      add_multiple(z, e[j], width, adjoint.column(j));
      add_multiple(e.data(), z[j], width, adjoint.column(j));
    }
    if (replay) add_range_slopes(at, replay->at(row), adjoint, inverse.by_range);
    shear(adjoint, 0, 1, at.spans()[0]);
    for (Index j = 0; j < process.states(); ++j) {
      decay_and_add(at.decays(), zeros.data(), j, width, adjoint.column(j));
    }
  });
  return inverse;
}

}  // namespace kernfit::structural
