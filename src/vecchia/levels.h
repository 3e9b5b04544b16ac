#pragma once

#include <vector>

#include "spatial/candidates.h"

namespace kernfit {

// The rows at several densities. Level 0 has them all, and each further level has every fourth row
// of the last along its tree, which spreads them as the data are spread.
class Levels {
 public:
  struct Level {
    // The tree's points are numbered by their place among these.
    std::vector<Index> rows;
    KdTree tree;

    Index count() const { return static_cast<Index>(rows.size()); }
  };

  static constexpr Index kThinning = 4;

  // The last level has at most `fewest` rows.
  Levels(const Runtime& runtime, View<const double> points, const std::vector<Column>& columns,
         Index fewest);

  Index count() const { return static_cast<Index>(levels_.size()); }
  const Level& operator[](Index level) const { return levels_[level]; }
  const std::vector<Coordinate>& coordinates() const { return coordinates_; }

  // The k nearest of a level's rows that `admits(row)`, with ties in the order of the rows.
  template <typename Admits>
  void nearest(Index level, const double* query, Index k, const Admits& admits,
               Candidates& candidates, Neighbors& out) const {
    const std::vector<Index>& rows = levels_[level].rows;
    candidates.start(k, query, coordinates_);
    descend(levels_[level].tree, 0, query, candidates,
            [&](Index point) { return admits(rows[point]); });
    out = candidates.finish();
    for (Neighbor& neighbor : out) neighbor.index = rows[neighbor.index];
    std::sort(out.begin(), out.end(), [](const Neighbor& a, const Neighbor& b) {
      return a.distance != b.distance ? a.distance < b.distance : a.index < b.index;
    });
    out.resize(std::min(out.size(), static_cast<std::size_t>(k)));
  }

 private:
  std::vector<Coordinate> coordinates_;
  std::vector<Level> levels_;
};

}  // namespace kernfit
