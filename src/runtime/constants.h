#pragma once

#include <limits>

namespace kernfit {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace kernfit
