#pragma once

#include "linalg/triangle.h"
#include "runtime/runtime.h"

namespace kernfit {

// Overwrites A with L, where A = L L'. False when A is not positive definite in this precision.
template <typename T>
[[nodiscard]] bool factorise(const Runtime& runtime, const Triangle<T>& matrix);

// The same for one dense block, of which only the lower triangle is read, on the calling thread.
template <typename T>
[[nodiscard]] bool factorise_block(InstructionSet instructions, View<T> block);

// x <- x * solve(t(L)) on the calling thread: each row of x is one right-hand side. Columns
// before `first_block` must be zero, and those before `first_open` solved already.
template <typename T>
void whiten_rows(InstructionSet instructions, const Triangle<T>& factor, View<T> x,
                 Index first_block = 0, Index first_open = 0);

// The same for one dense lower triangle.
template <typename T>
void whiten_rows(InstructionSet instructions, ConstView<T> lower, View<T> x);

// x <- solve(L, x) and x <- solve(t(L), x).
template <typename T>
void solve_lower(const Runtime& runtime, const Triangle<T>& factor, View<T> x);
template <typename T>
void solve_upper(const Runtime& runtime, const Triangle<T>& factor, View<T> x);

// The same for one dense lower triangle, on the calling thread.
template <typename T>
void solve_lower_block(InstructionSet instructions, ConstView<T> lower, View<T> x);
template <typename T>
void solve_upper_block(InstructionSet instructions, ConstView<T> lower, View<T> x);

// x <- solve(A, x).
template <typename T>
void solve(const Runtime& runtime, const Triangle<T>& factor, View<T> x) {
  solve_lower(runtime.part(0, 0.5), factor, x);
  solve_upper(runtime.part(0.5, 1), factor, x);
}

double log_determinant(const Triangle<double>& factor);

}  // namespace kernfit
