// Local moments of the Gaussian kernel in up to three dimensions, in linear time: the sources of
// each box of a grid become a Chebyshev series, and so do the moments over each box of targets.

#include <cmath>
#include <cstring>
#include <utility>

#include "spatial/grid_series.h"
#include "spatial/lanes.h"

namespace kernfit {
namespace {

// Some of a box's rows.
struct Piece {
  Index box;
  Range places;
};
constexpr Index kLargestPiece = 16384;

void add_pieces(const Buckets& buckets, Index box, std::vector<Piece>& pieces) {
  const Range places = buckets.places(box);
  const Blocks blocks{places.count, kLargestPiece};
  for (Index block = 0; block < blocks.count(); ++block) {
    pieces.push_back({box, {places.first + blocks[block].first, blocks[block].count}});
  }
}

struct Layout {
  Grid grid;
  std::vector<AxisExpansion::Sizes> sizes;
  // For each axis, whether one box spans it.
  std::vector<bool> spanned;
};

// Boxes are two bandwidths wide, or as wide as the data.
Layout lay_out(const MomentProblem& problem) {
  Layout layout;
  for (std::size_t j = 0; j < problem.axes.size(); ++j) {
    const Axis& axis = problem.axes[j];
    const double bandwidth =
        1 / problem.kernel.shape->numeric[j].scale / (problem.squared ? std::sqrt(2.0) : 1);
    const double* values = problem.sources.column(axis.column);
    double least = values[0];
    double most = least;
    const auto extend = [&](const Rows& rows) {
      for (Index i = 0; i < rows.count() && most - least < 2 * bandwidth; ++i) {
        least = std::min(least, rows(i, axis.column));
        most = std::max(most, rows(i, axis.column));
      }
    };
    extend(Rows::all(problem.sources));
    extend(problem.targets);
    const double span = std::max(1.001 * (most - least), 1e-3 * std::min(axis.unit, bandwidth));
    const bool spanned = span < 2 * bandwidth;
    const double width = spanned ? span : 2 * bandwidth;
    const Index count = problem.sources.rows;
    const double a = values[count / 4];
    const double b = values[count / 2];
    const double typical = std::clamp(values[3 * count / 4], std::min(a, b), std::max(a, b));
    layout.grid.lines.push_back({axis.column, spanned ? least : typical, width});
    layout.sizes.push_back(
        {width / 2 / bandwidth, width / 2 / axis.unit, problem.monomials.degree()});
    layout.spanned.push_back(spanned);
  }
  return layout;
}

class GridPass {
 public:
  GridPass(const Runtime& runtime, const MomentPass& pass, const Layout& layout,
           const Buckets& sources, double accuracy)
      : runtime_(runtime),
        pass_(pass),
        layout_(layout),
        accuracy_(accuracy),
        plan_{runtime.instructions, pass.problem, layout.grid, sources, 0} {
    for (const AxisExpansion::Sizes& sizes : layout.sizes) {
      plan_.order = std::max(plan_.order, AxisExpansion::order_for(sizes, accuracy));
    }
  }

  // Returns the targets that were offered moments and are still unsettled.
  std::vector<Index> run() {
    const Buckets targets = bucket_targets();
    const std::vector<Piece> pieces = worthwhile_pieces(targets);
    if (pieces.empty()) return {};
    expand_kernel();
    store_heavy_boxes();
    const std::vector<Index> cuts = cut_tasks(targets, pieces);
    parallel_for(runtime_.part(0.2, 1), static_cast<Index>(cuts.size()) - 1, [&](Index task) {
      SeriesWorker worker(plan_);
      const MomentReader read = pass_.readers();
      for (Index i = cuts[task]; i < cuts[task + 1]; ++i) {
        worker.offer(pass_, targets, pieces[i].box, pieces[i].places, read);
      }
    });
    std::vector<Index> refused;
    if (std::memchr(pass_.settled, 0, pass_.problem.targets.count()) == nullptr) return refused;
    for (const Piece& piece : pieces) {
      for (Index place = piece.places.first; place < piece.places.end(); ++place) {
        const Index target = pass_.pending[targets.row(place)];
        if (pass_.settled[target] == 0) refused.push_back(target);
      }
    }
    std::sort(refused.begin(), refused.end());
    return refused;
  }

 private:
  Buckets bucket_targets() const {
    const Rows& all = pass_.problem.targets;
    const auto count = static_cast<Index>(pass_.pending.size());
    if (count == all.count()) {
      const bool are_sources = all.indices == nullptr &&
                               all.data.data == pass_.problem.sources.data &&
                               count == pass_.problem.sources.rows;
      return are_sources ? plan_.sources : Buckets(layout_.grid, all);
    }
    std::vector<Index> rows(count);
    for (Index i = 0; i < count; ++i) rows[i] = all.source_row(pass_.pending[i]);
    return {layout_.grid, Rows::listed(all.data, rows.data(), count)};
  }

  Index sources_around(Grid::Key key, int axis = 0) const {
    if (axis == layout_.grid.axes()) {
      const Index box = plan_.sources.find(key);
      return box < 0 ? 0 : plan_.sources.places(box).count;
    }
    const Grid::Key step = layout_.grid.step(axis);
    return sources_around(key - step, axis + 1) + sources_around(key, axis + 1) +
           sources_around(key + step, axis + 1);
  }

  // Costs count vector multiplications and additions, number by number.
  double target_cost() const {
    return static_cast<double>(plan_.volume() * pass_.problem.monomials.count() + 200);
  }
  double box_cost() const {
    double boxes = 0;
    for (const bool spanned : layout_.spanned) boxes += spanned ? 1 : 6;
    return boxes * static_cast<double>((plan_.volume() * plan_.order + 400) *
                                       pass_.problem.monomials.count());
  }

  // The boxes of targets that cost less here than by tiles, where the sources are sparse.
  std::vector<Piece> worthwhile_pieces(const Buckets& targets) const {
    const MomentProblem& problem = pass_.problem;
    const int axes = layout_.grid.axes();
    const auto count = static_cast<double>(problem.sources.rows);
    // Lanes are quicker than tiles, but prune for several targets at once.
    const double haste = axes < 3 || !has_lane_moments(problem)  ? 1
                         : problem.tolerance >= kSingleTolerance ? 6
                                                                 : 3;
    const double pair_cost = (20 + 2 * static_cast<double>(problem.monomials.count())) / haste;
    const bool prunable = axes > 1 || plan_.sources.were_in_order();
    const double widening[] = {3, 6, 10};
    std::vector<Piece> pieces;
    double saving = -count * static_cast<double>(plan_.volume() * problem.values.cols);
    for (Index box = 0; box < targets.count(); ++box) {
      const Grid::Key key = targets.key(box);
      bool inside = true;
      for (int axis = 0; axis < axes; ++axis) {
        inside = inside && std::abs(layout_.grid.position(key, axis)) < Grid::kFarthest - 64;
      }
      const double near =
          prunable ? widening[axes - 1] * static_cast<double>(sources_around(key)) + 200 : count;
      const double gain = static_cast<double>(targets.places(box).count) *
                              (std::min(near, count) * pair_cost - target_cost()) -
                          box_cost();
      if (!inside || gain <= 0) continue;
      saving += gain;
      add_pieces(targets, box, pieces);
    }
    return saving > 0 ? pieces : std::vector<Piece>{};
  }

  void expand_kernel() {
    const double mass = mass_of(runtime_.instructions, pass_.problem.values);
    const auto count = static_cast<double>(pass_.problem.sources.rows);
    double remotest = 0;
    for (int axis = 0; axis < layout_.grid.axes(); ++axis) {
      const AxisExpansion::Sizes& sizes = layout_.sizes[axis];
      const auto beyond = [&](Index reach) {
        const auto halves = static_cast<double>(2 * reach);
        return std::exp(-halves * halves / 2) *
               std::pow(halves * sizes.units / kErrorGrowth, sizes.degree);
      };
      Index reach = layout_.spanned[axis] ? 0 : 3;
      while (reach > 0 && reach < 20 && beyond(reach) * count > 100 * accuracy_) ++reach;
      if (reach > 0) remotest = std::max(remotest, beyond(reach));
      plan_.expansions.emplace_back(runtime_.instructions, sizes, plan_.order, reach);
    }
    plan_.remote = remotest * mass;
  }

  // A light box's series would outweigh its rows, so it is made again whenever it is needed.
  void store_heavy_boxes() {
    const Buckets& sources = plan_.sources;
    std::vector<Piece> pieces;
    for (Index box = 0; box < sources.count(); ++box) {
      if (16 * sources.places(box).count >= plan_.volume() + 32) add_pieces(sources, box, pieces);
    }
    const auto cost = static_cast<double>(plan_.volume() * pass_.problem.values.cols + 100);
    const std::vector<Index> cuts = cut_by_cost(pieces, cost, 0, [](Index) { return false; });
    std::vector<BoxSeries> parts(pieces.size());
    parallel_for(runtime_.part(0, 0.2), static_cast<Index>(cuts.size()) - 1, [&](Index task) {
      SeriesWorker worker(plan_);
      for (Index i = cuts[task]; i < cuts[task + 1]; ++i)
        parts[i] = worker.gather(pieces[i].box, pieces[i].places);
    });
    plan_.stored.resize(sources.count());
    for (std::size_t i = 0; i < pieces.size();) {
      const Index box = pieces[i].box;
      BoxSeries whole = std::move(parts[i]);
      for (++i; i < pieces.size() && pieces[i].box == box; ++i) {
        simd::ops<double>(runtime_.instructions)
            .add_scaled(1, parts[i].coefs.data, whole.coefs.data, whole.coefs.size());
        whole.mass += parts[i].mass;
      }
      plan_.stored[box] = std::make_shared<BoxSeries>(std::move(whole));
    }
  }

  // Boxes with the same first position share their work, so with more axes a task keeps to one.
  std::vector<Index> cut_tasks(const Buckets& targets, const std::vector<Piece>& pieces) const {
    const Grid& grid = layout_.grid;
    return cut_by_cost(pieces, target_cost(), box_cost(), [&](Index i) {
      return grid.axes() > 1 && grid.position(targets.key(pieces[i].box), 0) !=
                                    grid.position(targets.key(pieces[i - 1].box), 0);
    });
  }

  template <typename MustCut>
  std::vector<Index> cut_by_cost(const std::vector<Piece>& pieces, double row_cost,
                                 double piece_cost, const MustCut& must_cut) const {
    const double budgets[] = {4e6, 1e8, 5e8};
    std::vector<Index> cuts{0};
    double cost = 0;
    for (Index i = 0; i < static_cast<Index>(pieces.size()); ++i) {
      if (i > 0 && (cost > budgets[layout_.grid.axes() - 1] || must_cut(i))) {
        cuts.push_back(i);
        cost = 0;
      }
      cost += piece_cost + row_cost * static_cast<double>(pieces[i].places.count);
    }
    cuts.push_back(static_cast<Index>(pieces.size()));
    return cuts;
  }

  const Runtime& runtime_;
  const MomentPass& pass_;
  const Layout& layout_;
  double accuracy_;
  GridPlan plan_;
};

}  // namespace

// Errors grow where a fit is poorly conditioned, as in corners, so those get a longer series.
void moments_by_grid(const Runtime& runtime, const MomentPass& pass) {
  const Layout layout = lay_out(pass.problem);
  const Buckets sources(layout.grid, Rows::all(pass.problem.sources));
  const double accuracy = pass.problem.tolerance * (layout.grid.axes() == 1 ? 1e-4 : 1e-3);
  const std::vector<Index> refused =
      GridPass(runtime.part(0, 0.9), pass, layout, sources, accuracy).run();
  if (refused.empty()) return;
  const MomentPass again{pass.problem, refused, pass.readers, pass.settled};
  GridPass(runtime.part(0.9, 1), again, layout, sources, accuracy * 1e-5).run();
}

}  // namespace kernfit
