#include "spatial/kernel_sums.h"

#include <cmath>
#include <numeric>

#include "spatial/moments.h"
#include "spatial/windows.h"

namespace kernfit {
namespace {

// Ordering the sources costs about as much as this many direct sums.
constexpr Index kFewTargets = 64;

bool is_relative(const SumProblem& problem) {
  return !problem.without.empty() || problem.logarithm;
}

bool gains_from_order(const SumProblem& problem) {
  const std::optional<Shape>& shape = problem.kernel.shape;
  if (!shape || problem.targets.rows <= kFewTargets) return false;
  // The grid in one dimension takes rows in any order, and leaves only tails to the tree.
  const bool on_a_line = shape->numeric.size() == 1 && shape->factors.empty();
  return is_relative(problem) || !on_a_line || !shape->is_gaussian();
}

Matrix<double> take_rows(View<const double> matrix, const std::vector<Index>& order) {
  return Rows::listed(matrix, order.data(), matrix.rows).copy();
}

std::vector<double> terms_left_out(const Runtime& runtime, const SumProblem& problem) {
  const Kernel& kernel = *problem.kernel.kernel;
  std::vector<double> terms(problem.without.size());
  if (terms.empty()) return terms;
  kernel.diagonal(runtime.instructions, Rows::all(problem.targets), terms.data());
  for (Index target = 0; target < problem.targets.rows; ++target) {
    const Index source = problem.without[target];
    for (Index j = 0; j < problem.sources.cols; ++j) {
      if (problem.targets(target, j) == problem.sources(source, j)) continue;
      kernel.fill(
          {runtime.instructions, {problem.sources, {source, 1}}, {problem.targets, {target, 1}}},
          View<double>{&terms[target], 1, 1, 1});
      break;
    }
    terms[target] *= problem.weights[source];
  }
  return terms;
}

std::vector<Index> sums_from_moments(const Runtime& runtime, const SumProblem& problem,
                                     double* out) {
  const Index count = problem.sources.rows;
  MomentProblem moments;
  moments.kernel = problem.kernel;
  moments.sources = problem.sources;
  moments.values = {problem.weights, count, 1, count};
  if (problem.kernel.shape) {
    for (const Column& column : problem.kernel.shape->numeric) {
      moments.axes.push_back({column.index, 1 / column.scale, column.period});
    }
  }
  moments.monomials.add(0, Powers(moments.axes.size(), 0));
  moments.targets = Rows::all(problem.targets);
  moments.tolerance = problem.tolerance;

  const std::vector<double> own = terms_left_out(runtime, problem);
  // The peak is at least as high as the heaviest source.
  const double least_peak =
      is_relative(problem) ? 0 : *std::max_element(problem.weights, problem.weights + count);
  const MomentReader read = [&](const MomentBlock& block, char* settled) {
    for (Index i = 0; i < block.count; ++i) {
      const Index target = block.targets[i];
      const double whole = block.moments(i, 0);
      const double sum = whole - (own.empty() ? 0 : own[target]);
      const double error = block.errors[i] + 1e-14 * whole + 1e-200;
      if (!(error <= std::max(problem.tolerance, 1e-12) * std::max(sum, least_peak))) continue;
      out[target] = problem.logarithm ? std::log(sum) : std::max(sum, 0.0);
      settled[target] = 1;
    }
  };
  return local_moments(runtime, moments, [&] { return MomentReader(read); });
}

void sums_as_ordered(const Runtime& runtime, const SumProblem& problem, double* out) {
  const std::vector<Index> rest = sums_from_moments(runtime.part(0, 0.9), problem, out);
  if (rest.empty()) return;
  const WindowSearch search(runtime, problem.kernel, problem.sources);
  search.in_tasks(runtime.part(0.9, 1), static_cast<Index>(rest.size()), 10, [&](Range task) {
    Window window;
    for (Index i = task.first; i < task.end(); ++i) {
      const Index without = problem.without.empty() ? -1 : problem.without[rest[i]];
      search.find(Rows::all(problem.targets), {rest[i], without}, window);
      double sum = 0;
      for (Index k = 0; k < window.size(); ++k) {
        sum += window.kernel[k] * problem.weights[window.sources[k]];
      }
      const double log_sum = std::log(sum) + (sum > 0 ? window.log_largest : 0);
      out[rest[i]] = problem.logarithm ? log_sum : std::exp(log_sum);
    }
  });
}

}  // namespace

void kernel_sums(const Runtime& runtime, const SumProblem& problem, double* out) {
  if (!gains_from_order(problem)) return sums_as_ordered(runtime, problem, out);
  const Index count = problem.sources.rows;
  const std::vector<Index> order =
      spatial_order(runtime.part(0, 0), Rows::all(problem.sources), problem.kernel.shape->numeric);
  const Matrix<double> sources = take_rows(problem.sources, order);
  const Matrix<double> weights = take_rows({problem.weights, count, 1, count}, order);
  SumProblem ordered = problem;
  ordered.sources = sources;
  ordered.weights = weights.data;
  // Targets are ordered too, so that those in a block share their near sources.
  const std::vector<Index> target_order =
      problem.targets.data == problem.sources.data
          ? order
          : spatial_order(runtime.part(0, 0), Rows::all(problem.targets),
                          problem.kernel.shape->numeric);
  const Matrix<double> targets = take_rows(problem.targets, target_order);
  ordered.targets = targets;
  if (!problem.without.empty()) {
    std::vector<Index> places(count);
    for (Index i = 0; i < count; ++i) places[order[i]] = i;
    for (Index i = 0; i < targets.rows; ++i)
      ordered.without[i] = places[problem.without[target_order[i]]];
  }
  const Buffer<double> sums(targets.rows);
  sums_as_ordered(runtime, ordered, sums.data());
  for (Index i = 0; i < targets.rows; ++i) out[target_order[i]] = sums[i];
}

}  // namespace kernfit
