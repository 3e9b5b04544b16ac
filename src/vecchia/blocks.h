#pragma once

#include <vector>

#include "vecchia/levels.h"

namespace kernfit {

// The terms of Vecchia's (1988) likelihood. In each block, some close rows are predicted from their
// neighbours among the rows of earlier blocks. A block lists the neighbours, and then its own rows.
struct NeighborBlocks {
  std::vector<Index> rows;
  // Where each block begins among `rows`, and among all the blocks' own rows. Both end in a total.
  std::vector<Index> starts{0};
  std::vector<Index> own_starts{0};

  Index count() const { return static_cast<Index>(starts.size()) - 1; }
  Range listed(Index block) const { return {starts[block], starts[block + 1] - starts[block]}; }
  Range own(Index block) const {
    return {own_starts[block], own_starts[block + 1] - own_starts[block]};
  }
};

struct BlockSizes {
  Index neighbors;
  // No block has more rows of its own.
  Index own;
  // A level with more rows than this keeps blocks for only about so many.
  Index most_per_level;
};

// The sparsest level comes first, so that the likelihood sees every scale.
NeighborBlocks neighbor_blocks(const Runtime& runtime, const Levels& levels, BlockSizes sizes);

}  // namespace kernfit
