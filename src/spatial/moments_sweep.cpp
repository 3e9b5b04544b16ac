// Local moments in one dimension, in linear time, for kernels that on either side are a polynomial
// in the distance times an exponential. A sweep from each end carries the sums of powers of the
// distance from one target to the next by the binomial theorem (Langrené and Warin 2019).

#include <cmath>
#include <memory>

#include "spatial/box_tree.h"
#include "spatial/moments.h"

namespace kernfit {
namespace {

// sum_k coefs[k] r^k exp(-decay r). Without decay, it ends at r = 1.
struct SideProfile {
  std::vector<double> coefs;
  double decay = 0;
};

SideProfile side_profile(const Shape& shape) {
  if (!shape.is_compact()) {
    const Radial radial = std::get<Radial>(shape.profile);
    if (radial == Radial::kMatern32) return {{1, std::sqrt(3.0)}, std::sqrt(3.0)};
    if (radial == Radial::kMatern52) return {{1, std::sqrt(5.0), 5.0 / 3}, std::sqrt(5.0)};
    return {{1}, 1};
  }
  switch (std::get<Separable>(shape.profile)) {
    case Separable::kTriangular:
      return {{1, -1}};
    case Separable::kEpanechnikov:
      return {{1, 0, -1}};
    case Separable::kBiweight:
      return {{1, 0, -2, 0, 1}};
    case Separable::kTricube:
      return {{1, 0, 0, -3, 0, 0, 3, 0, 0, -1}};
    default:
      return {{1}};
  }
}

SideProfile squared(const SideProfile& profile) {
  const std::vector<double>& coefs = profile.coefs;
  SideProfile square{std::vector<double>(2 * coefs.size() - 1, 0), 2 * profile.decay};
  for (std::size_t j = 0; j < coefs.size(); ++j) {
    for (std::size_t k = 0; k < coefs.size(); ++k) square.coefs[j + k] += coefs[j] * coefs[k];
  }
  return square;
}

// The sources behind a target that moves one way. Ties with the target count when it moves up.
class Sweep {
 public:
  Sweep(const MomentProblem& problem, const std::vector<Index>& order, double direction)
      : problem_(problem),
        profile_(problem.squared ? squared(side_profile(*problem.kernel.shape))
                                 : side_profile(*problem.kernel.shape)),
        order_(order),
        direction_(direction),
        scale_(problem.kernel.shape->numeric[0].scale),
        places_(problem.sources.column(problem.axes[0].column)),
        sums_(static_cast<Index>(profile_.coefs.size()) + problem.monomials.degree(),
              problem.values.cols, 0) {
    const double stretch = 1 / (scale_ * problem.axes[0].unit);
    for (Index term = 0; term < problem.monomials.count(); ++term) {
      factors_.push_back(std::pow(-direction * stretch, problem.monomials.powers(term)[0]));
    }
    for (std::size_t k = 0; k < profile_.coefs.size(); ++k) {
      cancellation_ += std::abs(profile_.coefs[k]) * std::pow(1 + kStride, k);
    }
    reach_ =
        std::pow(std::max(1.0, (1 + kStride) * stretch / kErrorGrowth), problem.monomials.degree());
  }

  // Writes the moments at the next target, and after them their error.
  void advance(double target, double* out) {
    target *= direction_;
    profile_.decay > 0 ? decay_to(target) : slide_to(target);
    const Monomials& monomials = problem_.monomials;
    for (Index term = 0; term < monomials.count(); ++term) {
      const double* sums = sums_.column(monomials.column(term)) + monomials.powers(term)[0];
      double total = 0;
      for (std::size_t k = 0; k < profile_.coefs.size(); ++k) total += profile_.coefs[k] * sums[k];
      out[term] = total * factors_[term];
    }
    const double rounding = 2e-16 * (4 + std::sqrt(static_cast<double>(steps_)));
    out[monomials.count()] =
        rounding * cancellation_ * (std::abs(sums_(0, 0)) + departed_ * reach_);
  }

 private:
  // In bandwidths: how far the sums move before they are made afresh.
  static constexpr double kStride = 0.5;

  Index row(Index i) const {
    const Index place = direction_ > 0 ? i : problem_.sources.rows - 1 - i;
    return order_.empty() ? place : order_[place];
  }
  double place(Index i) const { return direction_ * places_[row(i)]; }
  bool next_is_behind(double target) const {
    return end_ < problem_.sources.rows &&
           (place(end_) < target || (direction_ > 0 && place(end_) == target));
  }

  // Adds a source at this distance, or with a sign of -1 takes it out.
  void add(Index i, double distance, double sign) {
    for (Index c = 0; c < sums_.cols; ++c) {
      double term = sign * problem_.values(row(i), c);
      double* sums = sums_.column(c);
      for (Index k = 0; k < sums_.rows; ++k, term *= distance) sums[k] += term;
    }
    ++steps_;
  }

  void move_to(double place) {
    const double distance = (place - here_) * scale_;
    here_ = place;
    if (distance == 0 || end_ == 0) return;
    const double fading = profile_.decay > 0 ? std::exp(-profile_.decay * distance) : 1;
    if (profile_.decay > 0 && !(fading * sums_(0, 0) > 1e-250)) return clear();
    for (Index c = 0; c < sums_.cols; ++c) {
      double* sums = sums_.column(c);
      for (Index round = 1; round < sums_.rows; ++round) {
        for (Index k = sums_.rows - 1; k >= round; --k) sums[k] += distance * sums[k - 1];
      }
      for (Index k = 0; k < sums_.rows && profile_.decay > 0; ++k) sums[k] *= fading;
    }
    ++steps_;
  }

  void clear() {
    set_all(sums_, 0);
    departed_ = 0;
    steps_ = 0;
  }

  void decay_to(double target) {
    for (; next_is_behind(target); ++end_) {
      move_to(place(end_));
      add(end_, 0, 1);
    }
    move_to(target);
  }

  void slide_to(double target) {
    const auto distance = [&](Index i) { return (target - place(i)) * scale_; };
    const bool afresh = end_ == first_ || (target - anchor_) * scale_ > kStride;
    if (afresh) {
      clear();
      here_ = anchor_ = target;
    }
    move_to(target);
    for (; first_ < end_ && distance(first_) > 1; ++first_) {
      if (afresh) continue;
      add(first_, distance(first_), -1);
      departed_ += mass_of(InstructionSet::kBaseline, problem_.values.row_block({row(first_), 1}));
    }
    if (afresh) end_ = first_;
    for (; next_is_behind(target); ++end_) {
      if (distance(end_) > 1) {
        first_ = end_ + 1;
      } else {
        add(end_, distance(end_), 1);
      }
    }
  }

  const MomentProblem& problem_;
  SideProfile profile_;
  const std::vector<Index>& order_;
  double direction_;
  double scale_;
  const double* places_;
  // For each column of values, the sums of powers of the distance behind `here_`.
  Matrix<double> sums_;
  std::vector<double> factors_;
  double cancellation_ = 0;
  double reach_ = 1;

  double here_ = 0;
  double anchor_ = 0;
  Index first_ = 0;
  Index end_ = 0;
  // Since the sums were last empty: the roundings, and the mass that has been taken out.
  Index steps_ = 0;
  double departed_ = 0;
};

// Empty if the rows are sorted already.
std::vector<Index> order_if_needed(const Runtime& runtime, const Rows& rows, Index column) {
  for (Index i = 1; i < rows.count(); ++i) {
    if (rows(i, column) < rows(i - 1, column)) return spatial_order(runtime, rows, {{column}});
  }
  return {};
}

}  // namespace

void moments_by_sweep(const Runtime& runtime, const MomentPass& pass) {
  const MomentProblem& problem = pass.problem;
  const Index column = problem.axes[0].column;
  const auto count = static_cast<Index>(pass.pending.size());
  const Matrix<double> places(count, 1);
  for (Index i = 0; i < count; ++i) places(i, 0) = problem.targets(pass.pending[i], column);
  const std::vector<Index> source_order =
      order_if_needed(runtime, Rows::all(problem.sources), column);
  const std::vector<Index> target_order = order_if_needed(runtime, Rows::all(places), 0);
  const auto sorted = [&](Index i) { return target_order.empty() ? i : target_order[i]; };

  const Index terms = problem.monomials.count();
  const Matrix<double> sides[] = {{terms + 1, count}, {terms + 1, count}};
  // Rounds leave room for interrupts.
  std::unique_ptr<Sweep> sweeps[2];
  const Blocks rounds{count, 1 << 18};
  const Runtime sweeping = count > 2000 ? runtime.part(0, 0) : runtime.in_task();
  for (Index round = 0; round < rounds.count(); ++round) {
    parallel_for(sweeping, 2, [&](Index side) {
      if (round == 0)
        sweeps[side] = std::make_unique<Sweep>(problem, source_order, side == 0 ? 1 : -1);
      for (Index step = rounds[round].first; step < rounds[round].end(); ++step) {
        const Index i = side == 0 ? step : count - 1 - step;
        sweeps[side]->advance(places(sorted(i), 0), sides[side].column(i));
      }
    });
  }

  const Blocks tasks{count, 64 * MomentBlock::kMostTargets};
  parallel_for(runtime, tasks.count(), [&](Index task) {
    const MomentReader read = pass.readers();
    const Matrix<double> moments(MomentBlock::kMostTargets, terms + 1, 0);
    Index targets[MomentBlock::kMostTargets];
    const Blocks blocks{tasks[task].count, MomentBlock::kMostTargets};
    for (Index block = 0; block < blocks.count(); ++block) {
      const Index size = blocks[block].count;
      for (Index row = 0; row < size; ++row) {
        const Index i = tasks[task].first + blocks[block].first + row;
        targets[row] = pass.pending[sorted(i)];
        for (Index t = 0; t <= terms; ++t) moments(row, t) = sides[0](t, i) + sides[1](t, i);
      }
      const Range padded{0, round_up(size, simd::kMomentPadding)};
      read({targets, size, moments.block(padded, {0, terms}), moments.column(terms)}, pass.settled);
    }
  });
}

}  // namespace kernfit
