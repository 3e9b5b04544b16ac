// Gaussian moments of up to the second degree, from differences that never leave the registers.

#include "spatial/lanes.h"
#include "spatial/moments.h"
#include "spatial/pruning.h"

namespace kernfit {
namespace {

constexpr Index kTargets = simd::kLaneTargets;

// Where `lane_moments()` puts each monomial.
std::vector<Index> places_of(const MomentProblem& problem) {
  const Monomials& monomials = problem.monomials;
  const Index size = 1 + (monomials.degree() > 0 ? static_cast<Index>(problem.axes.size()) : 0);
  std::vector<Index> places;
  for (Index term = 0; term < monomials.count(); ++term) {
    const auto [parent, axis] = monomials.factors()[term];
    const int degree = degree_of(monomials.powers(term));
    // A parent's axis is never the later one.
    places.push_back(degree < 2 ? monomials.column(term) * size + degree * (1 + axis)
                                : problem.values.cols * size + axis * (axis + 1) / 2 +
                                      monomials.factors()[parent].column);
  }
  return places;
}

template <typename T>
void sum_blocks(InstructionSet instructions, const MomentPass& pass, const BoxTree& tree,
                const Pruning& pruning, Range task) {
  const MomentProblem& problem = pass.problem;
  const MomentReader read = pass.readers();
  const std::vector<Index> places = places_of(problem);
  const Index axes = problem.monomials.degree() > 0 ? static_cast<Index>(problem.axes.size()) : 0;
  const Matrix<T> sums(kTargets, (problem.values.cols + axes) * (1 + axes), 0);
  const Matrix<double> moments(simd::kMomentPadding, problem.monomials.count());
  std::vector<double> errors(simd::kMomentPadding);
  LaneBlock<T> lanes(instructions, *problem.kernel.shape, problem.axes, problem.sources,
                     problem.values, problem.squared ? 2 : 1);
  const auto collect = [&] {
    for (Index term = 0; term < moments.cols; ++term) {
      for (Index i = 0; i < kTargets; ++i) moments(i, term) += sums(i, places[term]);
    }
    set_all<T>(sums, 0);
  };
  const Blocks blocks{task.count, kTargets};
  for (Index block = 0; block < blocks.count(); ++block) {
    const Index* targets = pass.pending.data() + task.first + blocks[block].first;
    const Index count = blocks[block].count;
    const double rounding = lanes.place(problem.targets, targets, count);
    set_all<double>(moments, 0);
    std::fill(errors.begin(), errors.end(), 0.0);
    Index near = 0;
    Index leaves = 0;
    const auto skips = [&](Index node) {
      double lost[kTargets] = {};
      for (Index tried = 0; tried < count; ++tried, near = (near + 1) % count) {
        if (!pruning.skips(node, tree.gap(node, problem.targets, targets[near]), lost[near]))
          return false;
      }
      for (Index i = 0; i < count; ++i) errors[i] += lost[i];
      return true;
    };
    lanes.walk(tree, 0, skips, [&](const simd::LanePairs<T>& pairs) {
      simd::ops<T>(instructions).lane_moments(pairs, problem.monomials.degree(), sums.data);
      if (++leaves % 8 == 0) collect();
    });
    collect();
    for (Index i = 0; rounding > 0 && i < count; ++i)
      errors[i] += rounding * moments(i, 0) + 1e-18 * pruning.mass();
    read({targets, count, moments.row_block({0, count}), errors.data()}, pass.settled);
  }
}

}  // namespace

bool has_lane_moments(const MomentProblem& problem) {
  // Then the distances are all the work, and a tile gets them from a matrix product.
  if (problem.monomials.degree() == 0 && problem.axes.size() >= 16) return false;
  for (Index term = 0; term < problem.monomials.count(); ++term) {
    const int highest = problem.monomials.column(term) == 0 ? 2 : 1;
    if (degree_of(problem.monomials.powers(term)) > highest) return false;
  }
  return suits_lanes(problem.kernel, problem.axes);
}

void moments_by_lanes(const Runtime& runtime, const MomentPass& pass, bool single) {
  const MomentProblem& problem = pass.problem;
  const BoxTree tree(runtime.part(0, 0), problem.sources, problem.kernel.shape);
  const Pruning pruning(runtime.instructions, problem, tree);
  const Index work = problem.sources.rows * (problem.monomials.count() + 20);
  const Blocks tasks{static_cast<Index>(pass.pending.size()),
                     kTargets * std::clamp<Index>(1000000 / work, 1, 64) *
                         std::clamp<Index>(static_cast<Index>(pass.pending.size()) / 4096, 1, 4)};
  parallel_for(runtime, tasks.count(), [&](Index task) {
    (single ? sum_blocks<float> : sum_blocks<double>)(runtime.instructions, pass, tree, pruning,
                                                      tasks[task]);
  });
}

}  // namespace kernfit
