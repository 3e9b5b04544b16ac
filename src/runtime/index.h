#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/arithmetic.h"

namespace kernfit {

using Index = std::int64_t;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }

constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

struct Range {
  Index first = 0;
  Index count = 0;

  constexpr Index end() const { return first + count; }
};

// Cuts 0..total into consecutive ranges of `size`; the last may be shorter.
struct Blocks {
  Index total = 0;
  Index size = 1;

  constexpr Index count() const { return ceil_div(total, size); }
  constexpr Range operator[](Index block) const {
    return {block * size, std::min(size, total - block * size)};
  }
};

}  // namespace kernfit
