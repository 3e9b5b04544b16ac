#pragma once

#include <functional>
#include <vector>

#include "runtime/runtime.h"
#include "spatial/local_kernel.h"
#include "spatial/monomials.h"

namespace kernfit {

// The local moments at a target t are the sums over the sources i of
//
//   k(t, x_i) * values(i, column) * prod_j ((x_ij - t_j) / unit_j)^power_j,
//
// one for each of the monomials. They add across blocks of sources, and so do their errors.
struct MomentProblem {
  LocalKernel kernel;
  // Whether the kernel is squared, as it is in variances.
  bool squared = false;
  // Fastest in `spatial_order()`.
  View<const double> sources;
  // The first column is not negative, and the others are of about its size.
  View<const double> values;
  // With a shape, these are its numeric columns, in its order.
  std::vector<Axis> axes;
  // The first is the plain sum of the first column.
  Monomials monomials;
  Rows targets;
  // The accuracy to aim for, relative to the first moment.
  double tolerance = 0;
};

// A moment of degree k is off by at most its target's error times this to the power k.
constexpr double kErrorGrowth = 2;

// The moments of a few targets, one per row. Both `moments` and `errors` are padded.
struct MomentBlock {
  static constexpr Index kMostTargets = 256;

  // Positions among the problem's targets.
  const Index* targets;
  Index count;
  View<const double> moments;
  const double* errors;
};

// Takes what it needs from a block, and sets `settled[target]` where the error is small enough.
using MomentReader = std::function<void(const MomentBlock& block, char* settled)>;

// Makes a reader for one task, so that it can keep its own workspace. Called from any thread.
using MomentReaders = std::function<MomentReader()>;

// Offers each target the cheapest moments first, and then better ones until it is settled.
// Returns the targets that were not, for which see spatial/windows.h.
std::vector<Index> local_moments(const Runtime& runtime, const MomentProblem& problem,
                                 const MomentReaders& readers);

// The algorithms behind it. Each offers moments to some of the `pending` targets.
struct MomentPass {
  const MomentProblem& problem;
  const std::vector<Index>& pending;
  const MomentReaders& readers;
  char* settled;
};

// Any kernel: tiles of the kernel's values, less those that a tree shows to be negligible.
void moments_by_tiles(const Runtime& runtime, const MomentPass& pass);
// The same, several times as fast, for the Gaussian and the moments of a plane.
bool has_lane_moments(const MomentProblem& problem);
void moments_by_lanes(const Runtime& runtime, const MomentPass& pass, bool single);
// These two read only the numeric columns of the kernel's shape. The grid is for the Gaussian in up
// to three, and the sweep for exponential, Matérn and compact kernels in one.
void moments_by_grid(const Runtime& runtime, const MomentPass& pass);
void moments_by_sweep(const Runtime& runtime, const MomentPass& pass);

// The largest total of absolute values in any column, which errors are a share of.
double mass_of(InstructionSet instructions, View<const double> values);

}  // namespace kernfit
