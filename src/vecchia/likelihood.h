#pragma once

// Vecchia's approximation is solve(A) = U U', where each block gives U a column for each of its own
// rows. Those columns E are the last of solve(t(L)), where L L' is A among the block's rows.

#include <optional>

#include "vecchia/blocks.h"
#include "vecchia/local_system.h"

namespace kernfit {

// Matrices have a row for each of the blocks' own rows, in the blocks' order.
struct Whitened {
  // U' columns
  View<double> values;
  // Optional. For each own row, what its block says of solve(A) columns and the diagonal of
  // solve(A).
  View<double> solved;
  double* diagonal = nullptr;
  // Optional, with a row for each of the data's: U U' columns.
  View<double> product;
};

// The log determinant of A, or nothing where a block is singular even with `jitter`.
std::optional<double> whiten_blocks(const Runtime& runtime, const NoisyKernel& matrix,
                                    const NeighborBlocks& blocks, View<const double> columns,
                                    double jitter, const Whitened& out);

// The derivatives of log det(A) + sum((U' columns)^2), in the logarithms of the kernel's parameters
// and then of the noises' common multiple. `gradients` has a column for each block.
//
// `changes` has a row for each own row, and a further column for a multiple of all A. Where
// `residuals` has covariance A, its cross product estimates the Fisher information.
void differentiate_blocks(const Runtime& runtime, const NoisyKernel& matrix,
                          const NeighborBlocks& blocks, View<const double> columns,
                          View<const double> residuals, View<double> gradients,
                          View<double> changes);

}  // namespace kernfit
