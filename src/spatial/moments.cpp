#include "spatial/moments.h"

#include <map>
#include <numeric>

#include "spatial/lanes.h"

namespace kernfit {

namespace {

using Algorithm = void (*)(const Runtime&, const MomentPass&);

// Null if there is none, or if the problem is too small to gain.
Algorithm linear_algorithm(const MomentProblem& problem) {
  if (!problem.kernel.shape || problem.sources.rows < 200) return nullptr;
  const Shape& shape = *problem.kernel.shape;
  const std::size_t dimension = shape.numeric.size();
  if (dimension == 0 || shape.is_periodic()) return nullptr;
  if (shape.is_gaussian()) return dimension <= 3 ? moments_by_grid : nullptr;
  const bool cauchy = !shape.is_compact() && std::get<Radial>(shape.profile) == Radial::kCauchy;
  return dimension == 1 && !cauchy ? moments_by_sweep : nullptr;
}

// Fewer targets than this cost less by tiles than one pass over the sources does.
constexpr std::size_t kFewestTargets = 12;

// For targets with the same levels, the factors' part of the kernel is a weight on each source.
void by_levels(const Runtime& runtime, const MomentPass& pass, Algorithm algorithm) {
  const MomentProblem& problem = pass.problem;
  const std::vector<Column>& factors = problem.kernel.shape->factors;
  if (factors.empty()) {
    if (pass.pending.size() >= kFewestTargets) algorithm(runtime, pass);
    return;
  }
  std::map<std::vector<double>, std::vector<Index>> cells;
  std::vector<double> levels(factors.size());
  for (const Index target : pass.pending) {
    for (std::size_t j = 0; j < levels.size(); ++j)
      levels[j] = problem.targets(target, factors[j].index);
    cells[levels].push_back(target);
  }
  const KernelPointer kernel = radial_kernel(Radial::kGaussian, factors);
  const simd::Ops<double>& ops = simd::ops<double>(runtime.instructions);
  const Index count = problem.sources.rows;
  const Matrix<double> values(count, problem.values.cols);
  MomentProblem weighted = problem;
  weighted.values = values;
  const Blocks runs{count, 1024};
  std::vector<double> weights(runs.size);
  for (const auto& [cell, targets] : cells) {
    if (targets.size() < 4 * kFewestTargets) continue;
    copy_into(problem.values, values);
    for (Index run = 0; run < runs.count(); ++run) {
      const Range rows = runs[run];
      kernel->fill(
          {runtime.instructions, {problem.sources, rows}, problem.targets.slice({targets[0], 1})},
          View<double>{weights.data(), rows.count, 1, rows.count});
      if (problem.squared) ops.multiply_each(1, weights.data(), weights.data(), rows.count);
      for (Index c = 0; c < values.cols; ++c) {
        ops.multiply_each(1, weights.data(), values.column(c) + rows.first, rows.count);
      }
    }
    algorithm(runtime, {weighted, targets, pass.readers, pass.settled});
  }
}

}  // namespace

double mass_of(InstructionSet instructions, View<const double> values) {
  double mass = 0;
  for (Index c = 0; c < values.cols; ++c) {
    mass = std::max(
        mass, simd::table(instructions).moments.total_magnitude(values.column(c), values.rows));
  }
  return mass;
}

std::vector<Index> local_moments(const Runtime& runtime, const MomentProblem& problem,
                                 const MomentReaders& readers) {
  std::vector<Index> pending(problem.targets.count());
  std::iota(pending.begin(), pending.end(), Index{0});
  std::vector<char> settled(pending.size(), 0);
  const MomentPass pass{problem, pending, readers, settled.data()};
  const auto drop_settled = [&] {
    const auto is_settled = [&](Index target) { return settled[target] != 0; };
    pending.erase(std::remove_if(pending.begin(), pending.end(), is_settled), pending.end());
  };
  const Algorithm linear = linear_algorithm(problem);
  if (linear != nullptr) {
    by_levels(runtime.part(0, 0.5), pass, linear);
    drop_settled();
  }
  const double done = linear != nullptr ? 0.5 : 0;
  const bool by_lanes = has_lane_moments(problem);
  const bool single = by_lanes && problem.tolerance >= kSingleTolerance;
  if (single && !pending.empty()) {
    moments_by_lanes(runtime.part(done, 0.9), pass, true);
    drop_settled();
  }
  if (pending.empty()) return pending;
  const Runtime last = runtime.part(single ? 0.9 : done, 1);
  by_lanes ? moments_by_lanes(last, pass, false) : moments_by_tiles(last, pass);
  drop_settled();
  return pending;
}

}  // namespace kernfit
