#pragma once

#include <utility>

#include "kernel/kernel.h"
#include "linalg/triangle.h"
#include "runtime/runtime.h"

namespace kernfit {

// The matrix K[i, k] = k(x_i, z_k), computed a tile at a time and never stored unless asked.
// It borrows the rows' data.
class KernelOperator {
 public:
  KernelOperator(KernelPointer kernel, Rows x, Rows z) : kernel_(std::move(kernel)), x_(x), z_(z) {}
  // The symmetric matrix of one set of rows.
  KernelOperator(KernelPointer kernel, Rows x) : KernelOperator(std::move(kernel), x, x) {
    symmetric_ = true;
  }

  Index rows() const { return x_.count(); }
  Index cols() const { return z_.count(); }
  const Rows& x() const { return x_; }
  const Rows& z() const { return z_; }
  // The same kernel between other rows.
  KernelOperator between(Rows x, Rows z) const { return {kernel_, x, z}; }
  KernelOperator among(Rows x) const { return {kernel_, x}; }

  // The runtime for any loop whose tasks call `fill` or `differentiate`.
  Runtime schedule(const Runtime& runtime) const {
    return kernel_->needs_main_thread() ? runtime.on_main_thread() : runtime;
  }

  // One block of any size, on the calling thread. `out` has contiguous columns.
  template <typename T>
  void fill(InstructionSet instructions, Range rows, Range cols, View<T> out) const;
  void fill_log(InstructionSet instructions, Range rows, Range cols, View<double> out) const;
  void differentiate(InstructionSet instructions, Range rows, Range cols, View<const double> weight,
                     const Derivatives& into) const;

  // The rest share their work among threads.
  void fill(const Runtime& runtime, View<double> out) const;
  template <typename T>
  void fill(const Runtime& runtime, const Triangle<T>& out) const;
  // k(x_i, x_i).
  void diagonal(const Runtime& runtime, double* out) const;
  // out = K * v, with tiles in the precision T and their sums in double.
  template <typename T = double>
  void multiply(const Runtime& runtime, View<const double> v, View<double> out) const;
  // The derivatives of sum_k coefs[k] k(x_i, z_k).
  void differentiate(const Runtime& runtime, const double* coefs, const Derivatives& out) const;

 private:
  Tile tile(InstructionSet instructions, Range rows, Range cols) const {
    return {instructions, x_.slice(rows), z_.slice(cols)};
  }
  Index tile_side() const;

  KernelPointer kernel_;
  Rows x_;
  Rows z_;
  bool symmetric_ = false;
};

// Throws unless every value is finite, which only an inner-product kernel can fail.
void require_finite(View<const double> values);

}  // namespace kernfit
