#include "spatial/windows.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/constants.h"
#include "simd/ops.h"

namespace kernfit {
namespace {

constexpr Index kLongestRun = 1024;

}  // namespace

struct WindowSearch::Probe {
  const Kernel& kernel;
  Rows target;
  const Query& query;
  // The logarithm of some source's kernel value, so a floor under the largest.
  double floor = -kInfinity;
  std::vector<Range> runs = {};
};

WindowSearch::WindowSearch(const Runtime& runtime, LocalKernel kernel, View<const double> sources)
    : instructions_(runtime.instructions),
      kernel_(std::move(kernel)),
      sources_(sources),
      tree_(runtime.part(0, 0), sources, kernel_.shape) {}

void WindowSearch::in_tasks(const Runtime& runtime, Index count, Index cost,
                            const std::function<void(Range)>& work) const {
  const Index each = std::max<Index>(1, sources_.rows * cost);
  const Index fewest = std::clamp<Index>(200000000 / each, 1, 32);
  const Blocks tasks{count, std::max(fewest, 500000 / each)};
  const bool on_main = kernel_.kernel->needs_main_thread();
  parallel_for(on_main ? runtime.on_main_thread() : runtime, tasks.count(),
               [&](Index task) { work(tasks[task]); });
}

// Nearest child first. A floor within a few e-folds of the largest value is good enough.
void WindowSearch::raise_floor(Index node, Probe& probe) const {
  if (tree_.is_leaf(node)) {
    const Range leaf = tree_.range(node);
    double logs[BoxTree::kLeafSize];
    probe.kernel.fill_log({instructions_, {sources_, leaf}, probe.target},
                          {logs, leaf.count, 1, leaf.count});
    for (Index i = 0; i < leaf.count; ++i) {
      if (leaf.first + i != probe.query.without) probe.floor = std::max(probe.floor, logs[i]);
    }
    return;
  }
  std::pair<double, Index> children[2];
  for (Index side = 0; side < 2; ++side) {
    const Index child = 2 * node + 1 + side;
    children[side] = {tree_.gap(child, probe.target, 0, probe.query.multiple).log_kernel, child};
  }
  if (children[0].first < children[1].first) std::swap(children[0], children[1]);
  for (const auto& [bound, child] : children) {
    if (bound > probe.floor + 8) raise_floor(child, probe);
  }
}

void WindowSearch::collect(Index node, Probe& probe) const {
  const double bound = tree_.gap(node, probe.target, 0, probe.query.multiple).log_kernel;
  if (std::isinf(bound) || bound < probe.floor + std::log(Window::kFaintest) / probe.query.power)
    return;
  if (!tree_.is_leaf(node)) {
    collect(2 * node + 1, probe);
    return collect(2 * node + 2, probe);
  }
  const Range leaf = tree_.range(node);
  std::vector<Range>& runs = probe.runs;
  if (!runs.empty() && runs.back().end() == leaf.first && runs.back().count < kLongestRun) {
    runs.back().count += leaf.count;
  } else {
    runs.push_back(leaf);
  }
}

// Fills the window with the kernel or its logarithm over the runs, and returns the largest.
double WindowSearch::evaluate(const Probe& probe, bool logarithm, Window& window) const {
  const double nothing = logarithm ? -kInfinity : 0;
  Index filled = 0;
  for (const Range run : probe.runs) {
    const Tile tile{instructions_, {sources_, run}, probe.target};
    const View<double> out{window.kernel.data() + filled, run.count, 1, run.count};
    logarithm ? probe.kernel.fill_log(tile, out) : probe.kernel.fill(tile, out);
    const Index own = probe.query.without - run.first;
    if (own >= 0 && own < run.count) out(own, 0) = nothing;
    filled += run.count;
  }
  return std::accumulate(window.kernel.begin(), window.kernel.end(), nothing,
                         [](double a, double b) { return std::max(a, b); });
}

void WindowSearch::find(const Rows& targets, const Query& query, Window& window) const {
  const KernelPointer kernel =
      query.multiple == 1 ? kernel_.kernel : kernel_.shape->kernel(query.multiple);
  Probe probe{*kernel, targets.slice({query.target, 1}), query};
  if (kernel_.shape && !kernel_.shape->is_compact() && tree_.node_count() > 7) {
    raise_floor(0, probe);
  }
  collect(0, probe);
  Index count = 0;
  for (const Range run : probe.runs) count += run.count;
  window.kernel.resize(count);
  window.sources.resize(count);

  double largest = query.power == 1 ? evaluate(probe, false, window) : 0;
  window.log_largest = std::log(largest);
  if (largest < 1e-250 || std::isinf(largest)) {
    window.log_largest = evaluate(probe, true, window);
    const simd::Table& ops = simd::table(instructions_);
    double* values = window.kernel.data();
    if (!std::isfinite(window.log_largest)) probe.runs.clear();
    ops.moments.rescale(values, window.log_largest, query.power, values, count);
    window.log_largest = query.log_peak + query.power * (window.log_largest - query.log_peak);
    ops.full.map(simd::Map::kExp, values, count);
    largest = 1;
  }
  const double scale = 1 / largest;
  Index kept = 0;
  const double* value = window.kernel.data();
  for (const Range run : probe.runs) {
    for (Index source = run.first; source < run.end(); ++source) {
      const double share = *value++ * scale;
      window.sources[kept] = source;
      window.kernel[kept] = share;
      kept += share >= Window::kFaintest ? 1 : 0;
    }
  }
  window.kernel.resize(kept);
  window.sources.resize(kept);
}

}  // namespace kernfit
