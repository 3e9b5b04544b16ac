#include "graph/lobpcg.h"

#include <cmath>
#include <cstring>
#include <random>

#include "linalg/eigen.h"
#include "linalg/multiply.h"
#include "runtime/errors.h"

namespace kernfit {
namespace {

// Rounding leaves about this error in a value.
constexpr double kRounding = 1e-17;
// Directions of the search space that are shorter than this, squared, are noise.
constexpr double kDependent = 1e-12;
constexpr Index kNodesPerProduct = 256;

// The current vectors, then their corrections, then their last steps, in equal numbers of panels.
using Basis = std::vector<Panel>;

void put(const Four& value, View<double> packed, Index panel, Index place) {
  std::memcpy(packed.column(place) + Four::kCount * panel, &value, sizeof(Four));
}

Four get(View<double> packed, Index panel, Index place) {
  const double* values = packed.column(place) + Four::kCount * panel;
  return {values[0], values[1], values[2], values[3]};
}

// S'DS above S'(D - W)S, for the first `panels` of the basis S.
Matrix<double> project(const Runtime& runtime, const Laplacian& matrix, const NullSpace& known,
                       const Basis& basis, Index panels) {
  const Index size = Four::kCount * panels;
  const Blocks tasks{matrix.size(), std::max(matrix.tasks().size / 2, 8 * size)};
  const Matrix<double> parts(2 * size, size * tasks.count(), 0);
  parallel_for(runtime, tasks.count(), [&](Index task) {
    const Matrix<double> plain(size, kNodesPerProduct);
    const Matrix<double> weighted(2 * size, kNodesPerProduct);
    const Blocks runs{tasks[task].count, kNodesPerProduct};
    for (Index run = 0; run < runs.count(); ++run) {
      const Index first = tasks[task].first + runs[run].first;
      const Range used{0, runs[run].count};
      for (Index panel = 0; panel < panels; ++panel) {
        const Panel& x = basis[panel];
        for (Index i = 0; i < used.count; ++i) {
          put(x[first + i], plain, panel, i);
          put(x[first + i] * known.masses[first + i], weighted, panel, i);
          put(matrix.flow(x, first + i), weighted, panels + panel, i);
        }
      }
      multiply(runtime.instructions, weighted.col_block(used), plain.col_block(used).transposed(),
               parts.col_block({size * task, size}), Update::kAdd);
    }
  });
  Matrix<double> total(2 * size, size, 0);
  for (Index i = 0; i < parts.size(); ++i) total.data[i % total.size()] += parts.data[i];
  return total;
}

// The Rayleigh-Ritz step: the `count` lowest values in the span, and their coefficients.
SymmetricEigen lowest_in_span(const Runtime& runtime, View<double> projected, Index count) {
  const InstructionSet instructions = runtime.instructions;
  const Index size = projected.cols;
  const View<double> mass = projected.row_block({0, size});
  std::vector<double> scales(size);
  for (Index i = 0; i < size; ++i) scales[i] = mass(i, i) > 1e-280 ? 1 / std::sqrt(mass(i, i)) : 0;
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < size; ++i) mass(i, j) = mass(i, j) * scales[i] * scales[j];
  }
  const SymmetricEigen axes = symmetric_eigen(mass);
  Index rank = 0;
  while (rank < size && axes.values[rank] > kDependent) ++rank;
  if (rank < count) throw NumericalFailure("The eigensolver broke down. Try another `bandwidth`.");
  const Matrix<double> frame(size, rank);
  for (Index j = 0; j < rank; ++j) {
    for (Index i = 0; i < size; ++i) {
      frame(i, j) = scales[i] * axes.vectors(i, j) / std::sqrt(axes.values[j]);
    }
  }
  const Matrix<double> half(size, rank);
  const Matrix<double> reduced(rank, rank);
  multiply<double>(instructions, projected.row_block({size, size}), frame, half);
  multiply<double>(instructions, frame.transposed(), half, reduced);
  // With hundreds of vectors, each decomposition takes up to half a second.
  if (runtime.poll) runtime.poll(0);
  const SymmetricEigen eigen = symmetric_eigen(reduced);
  if (runtime.poll) runtime.poll(1);
  multiply<double>(instructions, frame, eigen.vectors, half);
  SymmetricEigen lowest{std::vector<double>(count), Matrix<double>(size, count)};
  for (Index j = 0; j < count; ++j) {
    lowest.values[j] = eigen.values[rank - 1 - j];
    std::copy_n(half.column(rank - 1 - j), size, lowest.vectors.column(j));
  }
  return lowest;
}

// Moves the vectors to these combinations of the basis, and records the step.
void advance(const Runtime& runtime, View<const double> coefs, Basis& basis) {
  const Index count = coefs.cols;
  const Index panels = count / Four::kCount;
  const Matrix<double> map(2 * count, coefs.rows);
  copy_into(coefs.transposed(), map.row_block({0, count}));
  copy_into(coefs.transposed(), map.row_block({count, count}));
  set_all(map.block({count, count}, {0, count}), 0);
  const Blocks runs{static_cast<Index>(basis[0].size()), kNodesPerProduct};
  const Blocks tasks{runs.count(), 16};
  parallel_for(runtime, tasks.count(), [&](Index task) {
    const Matrix<double> before(coefs.rows, kNodesPerProduct);
    const Matrix<double> after(2 * count, kNodesPerProduct);
    for (Index run = tasks[task].first; run < tasks[task].end(); ++run) {
      const Index first = runs[run].first;
      const Range used{0, runs[run].count};
      for (Index panel = 0; panel < coefs.rows / Four::kCount; ++panel) {
        for (Index i = 0; i < used.count; ++i) put(basis[panel][first + i], before, panel, i);
      }
      multiply(runtime.instructions, map, before.col_block(used), after.col_block(used));
      for (Index panel = 0; panel < panels; ++panel) {
        for (Index i = 0; i < used.count; ++i) {
          basis[panel][first + i] = get(after, panel, i);
          basis[2 * panels + panel][first + i] = get(after, panels + panel, i);
        }
      }
    }
  });
}

// A fixed seed, so that a fit does not depend on R's.
void start_at_random(const NullSpace& known, Index panels, Basis& basis) {
  std::mt19937_64 engine(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto draw = [&](std::uint64_t bits) {
    return static_cast<double>(bits & 0xffff) - 32767.5;
  };
  for (Index panel = 0; panel < panels; ++panel) {
    for (std::size_t i = 0; i < known.masses.size(); ++i) {
      const std::uint64_t bits = engine();
      basis[panel][i] = Four{draw(bits), draw(bits >> 16), draw(bits >> 32), draw(bits >> 48)} *
                        (1 / std::sqrt(known.masses[i]));
    }
    known.remove_from(basis[panel]);
  }
}

}  // namespace

NullSpace::NullSpace(const Graph& graph) : masses(degrees(graph)), component(components(graph)) {
  volumes.assign(*std::max_element(component.begin(), component.end()) + 1, 0);
  for (std::size_t i = 0; i < masses.size(); ++i) {
    if (masses[i] == 0) masses[i] = 1;
    volumes[component[i]] += masses[i];
  }
}

void NullSpace::remove_from(Panel& x) const {
  Panel means(volumes.size());
  for (std::size_t i = 0; i < x.size(); ++i) means[component[i]] += x[i] * masses[i];
  for (std::size_t i = 0; i < means.size(); ++i) means[i] = means[i] * (1 / volumes[i]);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] - means[component[i]];
}

Spectrum lobpcg(const Runtime& runtime, Multigrid& multigrid, const NullSpace& known,
                const SpectrumRequest& request) {
  const Laplacian& matrix = multigrid.matrix();
  const Blocks tasks = matrix.tasks();
  // Spare vectors speed up the last of those that are wanted.
  const Index panels = ceil_div(request.count + 1 + request.count / 8, Four::kCount);
  Basis basis(3 * panels, Panel(matrix.size()));
  Panel residual(matrix.size());
  start_at_random(known, panels, basis);

  Spectrum spectrum{{}, Matrix<double>(matrix.size(), request.count), 0, false};
  Runtime step = runtime.part(0, 0);
  while (!spectrum.converged && spectrum.steps < request.most_steps) {
    const Index used = std::min(spectrum.steps++ + 1, 3) * panels;
    const SymmetricEigen lowest =
        lowest_in_span(step, project(step, matrix, known, basis, used), Four::kCount * panels);
    advance(step, lowest.vectors, basis);
    spectrum.values.assign(lowest.values.begin(), lowest.values.begin() + request.count);

    double worst = 0;
    for (Index panel = 0; panel < panels; ++panel) {
      const Panel& x = basis[panel];
      Panel& correction = basis[panels + panel];
      const double* own = lowest.values.data() + Four::kCount * panel;
      const Four values{own[0], own[1], own[2], own[3]};
      for_each_node(step, tasks, [&](Index i) {
        residual[i] = matrix.flow(x, i) - x[i] * values * known.masses[i];
      });
      multigrid.solve(step, residual, correction);
      known.remove_from(correction);
      // This product estimates the error in each value.
      const Four errors =
          sum_over_nodes(step, tasks, [&](Index i) { return residual[i] * correction[i]; });
      for (Index j = 0; j < std::min(Four::kCount, request.count - Four::kCount * panel); ++j) {
        worst = std::max(worst, std::abs(errors[j]));
      }
    }
    const double allowed = request.tolerance * std::abs(spectrum.values.back()) + kRounding;
    spectrum.converged = worst <= allowed;
    const double done = std::clamp(std::log(worst) / std::log(allowed), 0.0, 1.0);
    step = runtime.part(done, done);
  }
  for (Index j = 0; j < request.count; ++j) {
    const Panel& x = basis[j / Four::kCount];
    for (Index i = 0; i < matrix.size(); ++i) spectrum.vectors(i, j) = x[i][j % Four::kCount];
  }
  return spectrum;
}

}  // namespace kernfit
