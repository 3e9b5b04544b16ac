#pragma once

#include <stdexcept>

// R turns each of these into a kernfit condition, by its class name (R/job.R).
namespace kernfit {

struct MemoryLimit : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NumericalFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ThreadFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace kernfit
