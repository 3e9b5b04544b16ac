#include "vecchia/blocks.h"

#include <cmath>

#include "spatial/halving.h"

namespace kernfit {
namespace {

struct Block {
  Index level;
  Index turn;
  // Its run of the level's tree, which also holds rows of sparser levels.
  Range run;
  std::vector<Index> own;
  std::vector<Index> neighbors;
};

// The nodes of a level's tree that have at most `size` points, in an order that scatters them.
std::vector<Range> scattered_runs(Index count, Index size) {
  const std::vector<Range> nodes = halved_ranges(count, size);
  const std::size_t leaves = (nodes.size() + 1) / 2;
  // An odd step visits each of a power of 2 once, and the golden ratio follows no period.
  const std::size_t step =
      static_cast<std::size_t>(0.6180339887 * static_cast<double>(leaves)) | 1U;
  std::vector<Range> runs;
  for (std::size_t i = 0; i < leaves; ++i) runs.push_back(nodes[leaves - 1 + i * step % leaves]);
  return runs;
}

// A factor's codes have no mean.
std::vector<double> centre_of(const Levels& levels, const Block& block) {
  const KdTree& tree = levels[block.level].tree;
  const double* middle = tree.point(block.run.first + block.run.count / 2);
  std::vector<double> centre(middle, middle + tree.dimension());
  for (Index j = 0; j < tree.dimension(); ++j) {
    if (levels.coordinates()[j].column.categorical) continue;
    double total = 0;
    for (Index i = block.run.first; i < block.run.end(); ++i) total += tree.point(i)[j] - middle[j];
    centre[j] += total / static_cast<double>(block.run.count);
  }
  return centre;
}

// The blocks that are kept. `turns` gets the turn of each row's block, kept or not.
std::vector<Block> cut_levels(const Levels& levels, BlockSizes sizes, std::vector<Index>& turns) {
  std::vector<Block> blocks;
  Index turn = 0;
  for (Index level = levels.count() - 1; level >= 0; --level) {
    const auto& [rows, tree] = levels[level];
    const Index count = levels[level].count();
    const Index size = sizes.own * Levels::kThinning / (Levels::kThinning - 1);
    Index taken = 0;
    for (const Range run : scattered_runs(count, level == levels.count() - 1 ? count : size)) {
      Block block{level, turn++, run, {}, {}};
      for (Index i = run.first; i < run.end(); ++i) {
        const Index row = rows[tree.order()[i]];
        if (turns[row] != kNoPosition) continue;
        turns[row] = block.turn;
        block.own.push_back(row);
      }
      if (taken >= sizes.most_per_level || block.own.empty()) continue;
      taken += static_cast<Index>(block.own.size());
      blocks.push_back(std::move(block));
    }
  }
  return blocks;
}

}  // namespace

NeighborBlocks neighbor_blocks(const Runtime& runtime, const Levels& levels, BlockSizes sizes) {
  std::vector<Index> turns(levels[0].count(), kNoPosition);
  std::vector<Block> blocks = cut_levels(levels, sizes, turns);
  // Blocks that are near each other share what is in the cache.
  std::sort(blocks.begin(), blocks.end(), [](const Block& a, const Block& b) {
    return a.level != b.level ? a.level > b.level : a.run.first < b.run.first;
  });
  const Blocks tasks{static_cast<Index>(blocks.size()), levels.coordinates().size() > 8 ? 1 : 16};
  parallel_for(runtime, tasks.count(), [&](Index task) {
    Candidates candidates;
    Neighbors found;
    for (Index b = tasks[task].first; b < tasks[task].end(); ++b) {
      Block& block = blocks[b];
      const auto is_earlier = [&](Index row) { return turns[row] < block.turn; };
      levels.nearest(block.level, centre_of(levels, block).data(), sizes.neighbors, is_earlier,
                     candidates, found);
      for (const Neighbor& neighbor : found) block.neighbors.push_back(neighbor.index);
    }
  });
  NeighborBlocks all;
  for (const Block& block : blocks) {
    all.rows.insert(all.rows.end(), block.neighbors.begin(), block.neighbors.end());
    all.rows.insert(all.rows.end(), block.own.begin(), block.own.end());
    all.starts.push_back(static_cast<Index>(all.rows.size()));
    all.own_starts.push_back(all.own_starts.back() + static_cast<Index>(block.own.size()));
  }
  return all;
}

}  // namespace kernfit
