#include "graph/multigrid.h"

#include "runtime/constants.h"

namespace kernfit {
namespace {

constexpr Index kCoarsest = 150;
// An edge is strong when it has this share of the heaviest weight at both its ends.
constexpr double kStrong = 0.5;
// A correction that is constant on each group is too stiff, so it is stretched. The cycle stays
// positive definite below 2.
constexpr double kStretch = 1.8;

// Groups never span a weak edge, since the eigenvectors of clusters jump across those.
Grouping aggregate(const Laplacian& matrix) {
  const Graph& graph = matrix.graph;
  std::vector<double> heaviest = matrix.ground;
  std::vector<Node> partner(graph.size(), kGrounded);
  for (Index node = 0; node < graph.size(); ++node) {
    double total = 0;
    double most = 0;
    for (Index edge = graph.starts[node]; edge < graph.starts[node + 1]; ++edge) {
      total += graph.weights[edge];
      if (graph.weights[edge] <= most) continue;
      most = graph.weights[edge];
      partner[node] = graph.targets[edge];
    }
    // Relaxation alone settles a node that is held mostly by the ground.
    if (total <= matrix.ground[node]) partner[node] = kGrounded;
    heaviest[node] = most;
    if (partner[node] == kGrounded) heaviest[node] = kInfinity;
  }

  std::vector<Node> group(graph.size(), kGrounded);
  Node count = 0;
  std::vector<Node> strong;
  for (Index node = 0; node < graph.size(); ++node) {
    bool free = group[node] == kGrounded;
    strong.clear();
    for (Index edge = graph.starts[node]; free && edge < graph.starts[node + 1]; ++edge) {
      const Node other = graph.targets[edge];
      if (graph.weights[edge] < kStrong * std::max(heaviest[node], heaviest[other])) continue;
      free = group[other] == kGrounded;
      strong.push_back(other);
    }
    if (!free || strong.empty()) continue;
    for (const Node other : strong) group[other] = count;
    group[node] = count++;
  }
  // The rest follow their heaviest edge, so each group has at least two nodes.
  for (Index node = 0; node < graph.size(); ++node) {
    if (group[node] != kGrounded || partner[node] == kGrounded) continue;
    if (group[partner[node]] == kGrounded) group[partner[node]] = count++;
    group[node] = group[partner[node]];
  }
  return Grouping(std::move(group));
}

// One Gauss-Seidel sweep from x = 0. Tasks see only their own nodes' new values, so that threads
// do not change the result.
void relax_forwards(const Runtime& runtime, const Laplacian& matrix, const double* inverse_diagonal,
                    const Panel& b, Panel& x) {
  const Graph& graph = matrix.graph;
  const Blocks tasks = matrix.tasks();
  parallel_for(runtime, tasks.count(), [&](Index task) {
    const Range own = tasks[task];
    for (Index node = own.first; node < own.end(); ++node) {
      Four total = b[node];
      for (Index edge = graph.starts[node]; edge < graph.starts[node + 1]; ++edge) {
        const Node other = graph.targets[edge];
        if (other < node && other >= own.first) total += x[other] * graph.weights[edge];
      }
      x[node] = total * inverse_diagonal[node];
    }
  });
}

// The mirror image of that sweep, from the values `before`.
void relax_backwards(const Runtime& runtime, const Laplacian& matrix,
                     const double* inverse_diagonal, const Panel& b, const Panel& before,
                     Panel& x) {
  const Graph& graph = matrix.graph;
  const Blocks tasks = matrix.tasks();
  parallel_for(runtime, tasks.count(), [&](Index task) {
    const Range own = tasks[task];
    for (Index node = own.end() - 1; node >= own.first; --node) {
      Four total = b[node];
      const auto done = static_cast<std::uint64_t>(own.end() - node);
      for (Index edge = graph.starts[node]; edge < graph.starts[node + 1]; ++edge) {
        const Node other = graph.targets[edge];
        const Four* latest =
            static_cast<std::uint64_t>(other - node) < done ? x.data() : before.data();
        total += latest[other] * graph.weights[edge];
      }
      x[node] = total * inverse_diagonal[node];
    }
  });
}

}  // namespace

Multigrid::Multigrid(const Runtime& runtime, Laplacian matrix) {
  levels_.emplace_back().matrix = std::move(matrix);
  while (levels_.back().matrix.size() > kCoarsest) {
    Level& level = levels_.back();
    level.inverse_diagonal = degrees(level.matrix.graph);
    for (Index node = 0; node < level.matrix.size(); ++node) {
      level.inverse_diagonal[node] = 1 / (level.inverse_diagonal[node] + level.matrix.ground[node]);
    }
    level.grouping = aggregate(level.matrix);
    level.relaxed.resize(level.matrix.size());
    for (Panel* panel : {&level.coarse_b, &level.coarse_x, &level.coarse_step}) {
      panel->resize(level.grouping.count());
    }
    Laplacian coarse = contract(level.matrix, level.grouping);
    levels_.emplace_back().matrix = std::move(coarse);
    if (runtime.poll) runtime.poll(0);
  }
  eliminate_coarsest();
}

// Each pivot is a sum of weights and never a difference (Grassmann, Taksar and Heyman 1985), so a
// nearly disconnected graph loses no digits, as it would in a Cholesky factor.
void Multigrid::eliminate_coarsest() {
  const Graph& graph = levels_.back().matrix.graph;
  std::vector<double> ground = levels_.back().matrix.ground;
  const Index size = graph.size();
  factor_ = Matrix<double>(size, size, 0);
  for (Index node = 0; node < size; ++node) {
    for (Index edge = graph.starts[node]; edge < graph.starts[node + 1]; ++edge) {
      factor_(graph.targets[edge], node) = graph.weights[edge];
    }
  }
  for (Index node = 0; node < size; ++node) {
    double* weights = factor_.column(node);
    double pivot = ground[node];
    for (Index i = node + 1; i < size; ++i) pivot += weights[i];
    for (Index j = node + 1; j < size; ++j) {
      const double share = weights[j] / pivot;
      for (Index i = j + 1; share > 0 && i < size; ++i) factor_(i, j) += share * weights[i];
      ground[j] += share * ground[node];
      weights[j] = share;
    }
    weights[node] = pivot;
  }
}

void Multigrid::solve_coarsest(const Panel& b, Panel& x) const {
  x = b;
  for (Index node = 0; node < factor_.cols; ++node) {
    const Four own = x[node];
    for (Index i = node + 1; i < factor_.rows; ++i) x[i] += own * factor_(i, node);
  }
  for (Index node = factor_.cols - 1; node >= 0; --node) {
    Four total = x[node] * (1 / factor_(node, node));
    for (Index i = node + 1; i < factor_.rows; ++i) total += x[i] * factor_(i, node);
    x[node] = total;
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void Multigrid::cycle(const Runtime& runtime, std::size_t depth, const Panel& b, Panel& x) {
  if (depth + 1 == levels_.size()) return solve_coarsest(b, x);
  Level& level = levels_[depth];
  const Laplacian& matrix = level.matrix;
  const Grouping& grouping = level.grouping;
  relax_forwards(runtime, matrix, level.inverse_diagonal.data(), b, level.relaxed);
  const Blocks groups{grouping.count(), ceil_div(grouping.count() + 1, matrix.tasks().count())};
  for_each_node(runtime, groups, [&](Index group) {
    Four residual;
    for (Index i = grouping.starts[group]; i < grouping.starts[group + 1]; ++i) {
      residual += b[grouping.members[i]] - matrix.times(level.relaxed, grouping.members[i]);
    }
    level.coarse_b[group] = residual;
  });
  const double stretch = solve_coarser(runtime, depth);
  for_each_node(runtime, {matrix.size(), 65536}, [&](Index node) {
    const Node group = grouping.group[node];
    if (group != kGrounded) level.relaxed[node] += level.coarse_x[group] * stretch;
  });
  relax_backwards(runtime, matrix, level.inverse_diagonal.data(), b, level.relaxed, x);
}

// Two cycles where the next level is cheap enough, as it is in few dimensions. Returns the stretch
// that the correction can bear.
// NOLINTNEXTLINE(misc-no-recursion)
double Multigrid::solve_coarser(const Runtime& runtime, std::size_t depth) {
  Level& level = levels_[depth];
  const Laplacian& coarse = levels_[depth + 1].matrix;
  cycle(runtime, depth + 1, level.coarse_b, level.coarse_x);
  if (depth + 2 == levels_.size()) return kStretch;
  if (5 * coarse.graph.edge_count() > 2 * level.matrix.graph.edge_count()) return 1;
  for_each_node(runtime, coarse.tasks(), [&](Index node) {
    level.coarse_b[node] = level.coarse_b[node] - coarse.times(level.coarse_x, node);
  });
  cycle(runtime, depth + 1, level.coarse_b, level.coarse_step);
  for (Index node = 0; node < coarse.size(); ++node)
    level.coarse_x[node] += level.coarse_step[node];
  return kStretch;
}

}  // namespace kernfit
