#include "structural/process.h"

#include <cmath>

namespace kernfit::structural {
namespace {

// Beyond this a state has forgotten its past, and u exp(-u) must not become Inf times 0.
constexpr double kLongestSpan = 700;

Index padded(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }

void scale(const double* __restrict by, Index width, double* __restrict values) {
  for (Index i = 0; i < width; i += kLanes) {
#pragma GCC unroll 4
    for (Index k = 0; k < kLanes; ++k) values[i + k] *= by[i + k];
  }
}

// Adds each state's part of reading' sums, and of reading' changes, to its parameters' columns.
void add_changes(const std::vector<Dependence>& dependences, const double* reading,
                 const double* sums, const double* changes, View<double> out, Index row) {
  for (std::size_t i = 0; i < dependences.size(); ++i) {
    const Dependence& on = dependences[i];
    const double value = reading[i] * sums[i];
    if (on.weight >= 0) out(row, on.weight) += value;
    if (on.shape >= 0) out(row, on.shape) += on.shape_slope * value;
    if (on.range >= 0) out(row, on.range) += reading[i] * changes[i];
  }
}

}  // namespace

Cursor::Cursor(const Process& process)
    : process_(process),
      loadings_(padded(process.states())),
      covariances_(loadings_),
      decays_(loadings_),
      spans_(loadings_) {}

void Cursor::load(Index row) {
  Index state = 0;
  for (; state < process_.loadings.cols; ++state) loadings_[state] = process_.loadings(row, state);
  for (Index season = 0; season < process_.phases.cols; ++season) {
    const double angle = kTwoPi * process_.phases(row, season);
    const double first_cos = std::cos(angle);
    const double first_sin = std::sin(angle);
    double cosine = 1;
    double sine = 0;
    int reached = 0;
    for (const int harmonic : process_.harmonics[season]) {
      for (; reached < harmonic; ++reached) {
        const double turned = cosine * first_cos - sine * first_sin;
        sine = sine * first_cos + cosine * first_sin;
        cosine = turned;
      }
      loadings_[state++] = cosine;
      loadings_[state++] = sine;
    }
  }
  for (Index i = 0; i < state; ++i) covariances_[i] = process_.variances[i] * loadings_[i];
  // The trend's two states have the covariance [1 1; 1 2] times its variance.
  covariances_[1] = covariances_[0];
}

void Cursor::reach(Index row) {
  const double gap = row > 0 ? process_.times[row] - process_.times[row - 1] : 0;
  if (gap == gap_) return;
  gap_ = gap;
  for (Index i = 0; i < process_.states(); ++i) {
    spans_[i] = gap > 0 ? std::min(process_.rates[i] * gap, kLongestSpan) : 0;
    decays_[i] = i > 0 && spans_[i] == spans_[i - 1] ? decays_[i - 1] : std::exp(-spans_[i]);
  }
}

void Cursor::carry(double* states) const {
  states[0] += spans_[0] * states[1];
  scale(decays(), width(), states);
}

void Cursor::carry_back(double* states) const {
  states[1] += spans_[0] * states[0];
  scale(decays(), width(), states);
}

void multiply(const Runtime& runtime, const Process& process, View<const double> v,
              View<double> out) {
  Cursor at(process);
  const Index width = at.width();
  const Matrix<double> sums(width, v.cols, 0);
  each_row(runtime, process.size(), Direction::kForward, [&](Index row) {
    at.reach(row);
    at.load(row);
    for (Index col = 0; col < v.cols; ++col) {
      at.carry(sums.column(col));
      if (v(row, col) != 0) add_multiple(at.covariances(), v(row, col), width, sums.column(col));
      out(row, col) = dot(at.loadings(), sums.column(col), width);
    }
  });
  set_all<double>(sums, 0);
  each_row(runtime, process.size(), Direction::kBackward, [&](Index row) {
    at.reach(row);
    at.load(row);
    for (Index col = 0; col < v.cols; ++col) {
      out(row, col) += dot(at.covariances(), sums.column(col), width);
      if (v(row, col) != 0) add_multiple(at.loadings(), v(row, col), width, sums.column(col));
      at.carry_back(sums.column(col));
    }
  });
}

// In the logarithm of a range, T changes by G T. G has each state's u on its diagonal, and the
// trend's -u above that.
void multiply_changes(const Runtime& runtime, const Process& process,
                      const std::vector<Dependence>& dependences, const double* v,
                      View<double> out) {
  Cursor at(process);
  const Index width = at.width();
  std::vector<double> sums(width);
  std::vector<double> changes(width);
  set_all(out, 0);
  each_row(runtime, process.size(), Direction::kForward, [&](Index row) {
    at.reach(row);
    at.load(row);
    at.carry(sums.data());
    at.carry(changes.data());
    for (Index i = 0; i < width; ++i) changes[i] += at.spans()[i] * sums[i];
    changes[0] -= at.spans()[0] * sums[1];
    add_multiple(at.covariances(), v[row], width, sums.data());
    add_changes(dependences, at.loadings(), sums.data(), changes.data(), out, row);
  });
  sums.assign(width, 0);
  changes.assign(width, 0);
  each_row(runtime, process.size(), Direction::kBackward, [&](Index row) {
    at.reach(row);
    at.load(row);
    add_changes(dependences, at.covariances(), sums.data(), changes.data(), out, row);
    add_multiple(at.loadings(), v[row], width, sums.data());
    at.carry_back(sums.data());
    at.carry_back(changes.data());
    for (Index i = 0; i < width; ++i) changes[i] += at.spans()[i] * sums[i];
    changes[1] -= at.spans()[0] * sums[0];
  });
}

}  // namespace kernfit::structural
