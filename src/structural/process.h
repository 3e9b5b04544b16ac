#pragma once

// A structural time series (Harvey 1989) as a Gaussian process, f(t) = z(t)' x(t). The loadings z
// are known, and the states x are stationary with the covariance V. Let u be a gap in time times
// a state's rate. The first two states are carried by exp(-u) [1 u; 0 1], which makes the first a
// Matern 3/2 process. Every other state is independent, and is carried by exp(-u). So for t >= s,
//   k(t, s) = z(t)' T(t - s) V z(s),
// and a product with the kernel's matrix takes one pass in each direction.

#include <vector>

#include "runtime/matrix.h"
#include "runtime/runtime.h"
#include "runtime/subnormals.h"

namespace kernfit::structural {

struct Process {
  // In rising order. They may tie.
  const double* times = nullptr;
  // A row for each time, and a column for each state that is no season's. The first two are 1 and
  // 0.
  View<const double> loadings;
  // A column for each season: the cycles that have passed.
  View<const double> phases;
  // For each season, in rising order. A harmonic has two states, for its cosine and its sine.
  std::vector<std::vector<int>> harmonics;
  // One for each state. The second state's are those of the first.
  std::vector<double> variances;
  std::vector<double> rates;

  Index size() const { return loadings.rows; }
  Index states() const { return static_cast<Index>(rates.size()); }
};

// Vectors of states are padded with zeros to a multiple of this, so that their loops vectorise.
constexpr Index kLanes = 4;

// The loadings and the transition at one row after another.
class Cursor {
 public:
  explicit Cursor(const Process& process);

  Index width() const { return static_cast<Index>(decays_.size()); }
  // Sets z and V z.
  void load(Index row);
  // Sets T, from the row before to this one.
  void reach(Index row);

  const double* loadings() const { return loadings_.data(); }
  const double* covariances() const { return covariances_.data(); }
  const double* decays() const { return decays_.data(); }
  // u for each state.
  const double* spans() const { return spans_.data(); }

  // T x and T' x, in place.
  void carry(double* states) const;
  void carry_back(double* states) const;

 private:
  const Process& process_;
  std::vector<double> loadings_, covariances_, decays_, spans_;
  double gap_ = -1;
};

inline double dot(const double* left, const double* right, Index width) {
  double sums[kLanes] = {};
  for (Index i = 0; i < width; i += kLanes) {
#pragma GCC unroll 4
    for (Index k = 0; k < kLanes; ++k) sums[k] += left[i + k] * right[i + k];
  }
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

inline void add_multiple(const double* __restrict from, double multiple, Index width,
                         double* __restrict to) {
  for (Index i = 0; i < width; i += kLanes) {
#pragma GCC unroll 4
    for (Index k = 0; k < kLanes; ++k) to[i + k] += multiple * from[i + k];
  }
}

enum class Direction { kForward, kBackward };

// Runs `work(row)` for each of `count` rows, and lets the user interrupt.
template <typename Work>
void each_row(const Runtime& runtime, Index count, Direction direction, const Work& work) {
  const Blocks blocks{count, 2048};
  for (Index block = 0; block < blocks.count(); ++block) {
    if (block > 0 && runtime.poll) {
      runtime.poll(static_cast<double>(block) / static_cast<double>(blocks.count()));
    }
    [[maybe_unused]] const FlushSubnormals flush;
    for (Index k = blocks[block].first; k < blocks[block].end(); ++k) {
      work(direction == Direction::kForward ? k : count - 1 - k);
    }
  }
}

// K v, where K is the kernel's matrix among the process's times.
void multiply(const Runtime& runtime, const Process& process, View<const double> v,
              View<double> out);

// Which parameters a state depends on, as columns of a result. The logarithm of its variance moves
// at 1 with that of its `weight`, and at `shape_slope` with that of any `shape`. Its rate is
// inverse to any `range`. A column of -1 is none.
struct Dependence {
  Index weight = -1;
  Index range = -1;
  Index shape = -1;
  double shape_slope = 0;
};

// dK v in the logarithm of each parameter, for one vector `v`.
void multiply_changes(const Runtime& runtime, const Process& process,
                      const std::vector<Dependence>& dependences, const double* v,
                      View<double> out);

}  // namespace kernfit::structural
