#pragma once

#include <vector>

#include "runtime/index.h"

namespace kernfit {

// The rows of each node of a complete binary tree whose leaves have at most `leaf_size`. Node 0 is
// the root, and node i has children 2i + 1 and 2i + 2.
inline std::vector<Range> halved_ranges(Index count, Index leaf_size) {
  Index leaves = 1;
  while (ceil_div(count, leaves) > leaf_size) leaves *= 2;
  std::vector<Range> ranges(2 * leaves - 1, {0, count});
  for (Index node = 0; node < leaves - 1; ++node) {
    const Range own = ranges[node];
    ranges[2 * node + 1] = {own.first, own.count / 2};
    ranges[2 * node + 2] = {own.first + own.count / 2, own.count - own.count / 2};
  }
  return ranges;
}

}  // namespace kernfit
