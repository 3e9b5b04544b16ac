#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "kernel/kernel.h"

namespace kernfit {

// A kernel that is one profile over the numeric columns, times a Gaussian over the factors. Fast
// sums and pruning need this much structure. No column has a scale of 0.
struct Shape {
  Profile profile;
  std::vector<Column> numeric;
  std::vector<Column> factors;

  bool is_gaussian() const;
  bool is_compact() const { return std::holds_alternative<Separable>(profile); }
  bool is_periodic() const;

  // The kernel with every bandwidth multiplied.
  KernelPointer kernel(double multiple = 1) const;
};

// A non-negative kernel, with its shape if it has one.
struct LocalKernel {
  KernelPointer kernel;
  std::optional<Shape> shape;
};

}  // namespace kernfit
