#pragma once

#include <vector>

#include "spatial/box_tree.h"

namespace kernfit {

// The sources that one target can see, with the kernel's values divided by the largest. Moments
// cannot serve a target that is far from all data, or whose fit is nearly singular or not linear
// in the response; its window can.
struct Window {
  // Values below this share of the largest are left out.
  static constexpr double kFaintest = 1e-24;

  std::vector<Index> sources;
  std::vector<double> kernel;
  double log_largest = 0;

  Index size() const { return static_cast<Index>(sources.size()); }
};

class WindowSearch {
 public:
  struct Query {
    Index target = 0;
    // A source to leave out, or -1.
    Index without = -1;
    // Multiplies every bandwidth. Other than 1, it needs a kernel with a shape.
    double multiple = 1;
    // The kernel's share of its peak is raised to this power.
    double power = 1;
    double log_peak = 0;
  };

  WindowSearch(const Runtime& runtime, LocalKernel kernel, View<const double> sources);

  // Reuses the window's storage.
  void find(const Rows& targets, const Query& query, Window& window) const;

  // Runs work(range) over `count` targets, in tasks that suit `cost` operations per source.
  void in_tasks(const Runtime& runtime, Index count, Index cost,
                const std::function<void(Range)>& work) const;

 private:
  struct Probe;

  void raise_floor(Index node, Probe& probe) const;
  void collect(Index node, Probe& probe) const;
  double evaluate(const Probe& probe, bool logarithm, Window& window) const;

  InstructionSet instructions_;
  LocalKernel kernel_;
  View<const double> sources_;
  BoxTree tree_;
};

}  // namespace kernfit
