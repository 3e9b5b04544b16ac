#include "spatial/grid_series.h"

#include <algorithm>
#include <cstdlib>

namespace kernfit {

Index GridPlan::volume() const {
  Index volume = 1;
  for (int axis = 0; axis < grid.axes(); ++axis) volume *= order;
  return volume;
}

SeriesWorker::SeriesWorker(const GridPlan& plan)
    : plan_(plan),
      ops_(simd::table(plan.instructions)),
      known_(plan.grid.axes()),
      ones_(kChunk, 1, 1),
      positions_(kChunk, 1),
      values_(kChunk, plan.problem.values.cols),
      last_axis_(kChunk, plan.order),
      partial_(kChunk, std::max<Index>(plan.volume() / plan.order, 160)),
      moments_(kChunk, plan.problem.monomials.count()) {
  const Monomials& monomials = plan.problem.monomials;
  std::map<std::pair<Index, Powers>, Index> earlier;
  for (Index c = 0; c < values_.cols; ++c) earlier[{c, {}}] = c;
  Index width = values_.cols;
  for (int axis = 0; axis < plan.grid.axes(); ++axis) {
    std::map<std::pair<Index, Powers>, Index> current;
    std::vector<Step> steps;
    for (Index term = 0; term < monomials.count(); ++term) {
      const Index column = monomials.column(term);
      Powers powers(monomials.powers(term).begin(), monomials.powers(term).begin() + axis + 1);
      if (!current.try_emplace({column, powers}, static_cast<Index>(steps.size())).second) continue;
      const int power = powers.back();
      powers.pop_back();
      steps.push_back({earlier.at({column, powers}), power});
    }
    steps_.push_back(steps);
    earlier = current;
    if (axis > 0) outer_.emplace_back(kChunk, width *= plan.order);
  }
}

void SeriesWorker::multiply_into(View<const double> left, View<const double> right,
                                 View<double> out, bool add) {
  const auto needed =
      static_cast<std::size_t>(ops_.full.product_workspace(out.rows, out.cols, left.cols));
  if (workspace_.size() < needed) workspace_.resize(needed);
  ops_.full.multiply({left, right, out, 1, add}, workspace_.data());
}

// Puts the last axis's polynomials in `last_axis_`, and returns the products of the other axes'
// with each of the padded columns `first`.
View<const double> SeriesWorker::expand(const Rows& rows, Grid::Key key, View<const double> first) {
  const Range padded{0, first.rows};
  const int last = plan_.grid.axes() - 1;
  std::fill(positions_.data + rows.count(), positions_.data + padded.count, 0.0);
  for (int axis = 0; axis < last; ++axis) {
    plan_.grid.locate(plan_.instructions, rows, key, axis, positions_.data);
    const View<double> products = outer_[axis].block(padded, {0, first.cols * plan_.order});
    for (Index c = 0; c < first.cols; ++c) {
      ops_.moments.chebyshev(positions_.data, first.column(c),
                             products.col_block({c * plan_.order, plan_.order}));
    }
    first = products;
  }
  plan_.grid.locate(plan_.instructions, rows, key, last, positions_.data);
  ops_.moments.chebyshev(positions_.data, ones_.data, last_axis_.row_block(padded));
  return first;
}

BoxSeries SeriesWorker::gather(Index box, Range places) {
  const MomentProblem& problem = plan_.problem;
  BoxSeries series{Matrix<double>(plan_.volume(), values_.cols, 0)};
  const View<double> flat{series.coefs.data, plan_.order, series.coefs.size() / plan_.order,
                          plan_.order};
  const Blocks chunks{places.count, kChunk};
  for (Index chunk = 0; chunk < chunks.count(); ++chunk) {
    const Index first = places.first + chunks[chunk].first;
    const Index count = chunks[chunk].count;
    Rows rows{problem.sources, {first, count}};
    if (!plan_.sources.were_in_order()) {
      for (Index i = 0; i < count; ++i) rows_[i] = plan_.sources.row(first + i);
      rows = Rows::listed(problem.sources, rows_, count);
    }
    const View<double> values = values_.row_block({0, round_up(count, simd::kMomentPadding)});
    set_all(values.row_block({count, values.rows - count}), 0);
    for (Index c = 0; c < values.cols; ++c) {
      if (rows.indices == nullptr) {
        std::copy_n(problem.values.column(c) + first, count, values.column(c));
      } else {
        Rows::listed(problem.values, rows_, count).gather(c, 0, values.column(c));
      }
    }
    series.mass += mass_of(plan_.instructions, values);
    const View<const double> outer = expand(rows, plan_.sources.key(box), values);
    ops_.moments.add_cross_products(last_axis_.row_block({0, values.rows}), outer, flat);
  }
  return series;
}

// Null where no source is within reach.
SeriesPointer SeriesWorker::series(int level, Grid::Key key) {
  const auto found = known_[level].find(key);
  if (found != known_[level].end()) return found->second;
  if (level > 0) return known_[level][key] = translate(level - 1, key);
  const Index box = plan_.sources.find(key);
  if (box < 0) return nullptr;
  if (plan_.stored[box]) return plan_.stored[box];
  SeriesPointer light = std::make_shared<BoxSeries>(gather(box, plan_.sources.places(box)));
  // With more axes, a task asks for each source box only once.
  if (plan_.grid.axes() == 1) known_[0][key] = light;
  return light;
}

// The product moves the axis from the slowest place in the coefficients to the fastest.
SeriesPointer SeriesWorker::translate(int axis, Grid::Key key) {
  const AxisExpansion& expansion = plan_.expansions[axis];
  const std::vector<Step>& steps = steps_[axis];
  const Index order = plan_.order;
  const Index rest = plan_.volume() / order;
  std::shared_ptr<BoxSeries> total;
  for (Index offset = -expansion.reach(); offset <= expansion.reach(); ++offset) {
    const SeriesPointer part = series(axis, key + offset * plan_.grid.step(axis));
    if (!part) continue;
    if (!total)
      total = std::make_shared<BoxSeries>(
          BoxSeries{{order * rest, static_cast<Index>(steps.size()), 0}});
    for (Index c = 0; c < total->coefs.cols; ++c) {
      const View<const double> matrix = expansion.coefs(offset, steps[c].power);
      const View<const double> from{part->coefs.column(steps[c].from), rest, order, rest};
      if (rest == 1) {
        ops_.moments.add_image(matrix, from.data, total->coefs.column(c));
      } else {
        multiply_into(matrix, from.transposed(), {total->coefs.column(c), order, rest, order},
                      true);
      }
    }
    // A position k boxes from the origin is rounded by about k times the machine's precision.
    const auto distance = static_cast<double>(std::abs(plan_.grid.position(key, axis)));
    total->mass += part->mass * expansion.size(offset);
    total->error += part->mass * expansion.error(offset) +
                    (part->error + 1e-15 * distance * part->mass) * expansion.size(offset);
  }
  return total;
}

void SeriesWorker::offer(const MomentPass& pass, const Buckets& targets, Index box, Range places,
                         const MomentReader& read) {
  const Grid& grid = plan_.grid;
  const Grid::Key key = targets.key(box);
  for (int level = 1; level < grid.axes(); ++level) {
    if (key / grid.step(level - 1) != last_ / grid.step(level - 1)) known_[level].clear();
  }
  last_ = key;
  const SeriesPointer local = translate(grid.axes() - 1, key);
  const std::vector<double> errors(kChunk, plan_.remote + (local ? local->error : 0));
  if (!local) set_all(moments_, 0);

  const Index rest = plan_.volume() / plan_.order;
  const Blocks groups{local ? moments_.cols : 0, partial_.cols / rest};
  const Blocks chunks{places.count, kChunk};
  Index listed[kChunk];
  for (Index chunk = 0; chunk < chunks.count(); ++chunk) {
    const Index count = chunks[chunk].count;
    const Range padded{0, round_up(count, simd::kMomentPadding)};
    const Index first = places.first + chunks[chunk].first;
    const Rows& all = pass.problem.targets;
    const Index* positions = pass.pending.data() + first;
    Rows rows = all.slice({first, count});
    if (!targets.were_in_order() || static_cast<Index>(pass.pending.size()) < all.count()) {
      for (Index i = 0; i < count; ++i) {
        listed[i] = pass.pending[targets.row(first + i)];
        rows_[i] = all.source_row(listed[i]);
      }
      positions = listed;
      rows = Rows::listed(all.data, rows_, count);
    }
    const View<const double> outer = expand(rows, key, ones_.row_block(padded));
    for (Index group = 0; group < groups.count(); ++group) {
      const Range terms = groups[group];
      const View<const double> coefs{local->coefs.column(terms.first), plan_.order,
                                     terms.count * rest, plan_.order};
      const View<double> partial = grid.axes() == 1 ? moments_.block(padded, terms)
                                                    : partial_.block(padded, {0, coefs.cols});
      multiply_into(last_axis_.row_block(padded), coefs, partial, false);
      for (Index t = 0; t < terms.count && grid.axes() > 1; ++t) {
        ops_.moments.row_dots(partial.col_block({t * rest, rest}), outer,
                              moments_.column(terms.first + t));
      }
    }
    read({positions, count, moments_.row_block(padded), errors.data()}, pass.settled);
  }
}

}  // namespace kernfit
