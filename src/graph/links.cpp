#include "graph/links.h"

#include <atomic>
#include <cmath>

#include "runtime/constants.h"
#include "runtime/errors.h"

namespace kernfit {
namespace {

// An edge below this share of its node's strongest changes no digit that is promised.
constexpr double kNegligible = 1e-12;
// Weights below this count as 0, which keeps their products and ratios in range.
constexpr double kFaintest = 1e-100;
// Lists, the directed graph, its reverse and their union are alive together.
constexpr double kBytesPerLink = 56;

struct Link {
  Node target;
  // First the distance, and then the log of the kernel.
  double value;
};

using Links = std::vector<Link>;

double width_of(const Neighbors& found, const LinkedPoints& points, const LinkRule& rule,
                Index left_out) {
  if (rule.width_rows == 0) return 1;
  NeighborWalk walk(found, points.counts, left_out);
  return neighbor_bandwidth(found, walk.reach(rule.width_rows));
}

// The share at which a Gaussian typically falls by exp(-5) from a point's nearest link to one as
// long as its width. In many dimensions those differ little, so it is smaller.
double sharp_share(const std::vector<Links>& lists, const PointGraph& linked) {
  std::vector<double> contrasts(lists.size());
  for (std::size_t node = 0; node < lists.size(); ++node) {
    const double ratio = lists[node].front().value / linked.widths[linked.order[node]];
    contrasts[node] = 1 - ratio * ratio;
  }
  const auto middle = contrasts.begin() + static_cast<std::ptrdiff_t>(contrasts.size() / 2);
  std::nth_element(contrasts.begin(), middle, contrasts.end());
  return std::sqrt(std::max(*middle, 0.1) / 10);
}

// Turns distances into log weights, a tile at a time.
class Weigher {
 public:
  Weigher(InstructionSet instructions, const LinkedPoints& points, const LinkRule& rule,
          const double* widths)
      : instructions_(instructions),
        search_(points.search),
        rule_(rule),
        widths_(widths),
        differences_(kBatch, rule.radial ? 1 : static_cast<Index>(search_.coordinates().size())),
        origin_(1, differences_.cols, 0) {}

  // The links of one row of `rows`. They must stay in place until `flush()`.
  void add(const Rows& rows, Index row, double width, Links& links) {
    Matrix<double> own;
    if (!rule_.radial) own = read_points(rows.slice({row, 1}), search_.coordinates());
    for (Link& link : links) {
      const auto place = static_cast<Index>(waiting_.size());
      const double shrink = 1 / (std::sqrt(width) * std::sqrt(widths_[link.target]));
      if (rule_.radial) {
        differences_(place, 0) = link.value * shrink;
      } else {
        subtract(own.data, link.target, shrink, place);
      }
      waiting_.push_back(&link);
      if (place + 1 == kBatch) flush();
    }
  }

  void flush() {
    const auto count = static_cast<Index>(waiting_.size());
    if (count == 0) return;
    const Tile tile{instructions_, Rows::all(differences_).slice({0, count}), Rows::all(origin_)};
    rule_.profile->fill_log(tile, logs_.row_block({0, count}));
    for (Index i = 0; i < count; ++i) waiting_[i]->value = logs_(i, 0);
    waiting_.clear();
  }

 private:
  static constexpr Index kBatch = 512;

  void subtract(const double* own, Node target, double shrink, Index place) {
    const std::vector<Coordinate>& coordinates = search_.coordinates();
    const Matrix<double> other = read_points(search_.points().slice({target, 1}), coordinates);
    for (Index j = 0; j < differences_.cols; ++j) {
      const Column& column = coordinates[j].column;
      const double apart = std::abs(own[j] - other(j, 0));
      differences_(place, j) =
          (column.categorical ? std::min(apart, 1.0) : apart) * column.scale * shrink;
    }
  }

  InstructionSet instructions_;
  const NeighborSearch& search_;
  const LinkRule& rule_;
  const double* widths_;
  Matrix<double> differences_;
  Matrix<double> origin_;
  Matrix<double> logs_{kBatch, 1};
  std::vector<Link*> waiting_;
};

double strongest(const Links& links) {
  double most = -kInfinity;
  for (const Link& link : links) most = std::max(most, link.value);
  return most;
}

// Turns log weights into weights, and drops the negligible. With `hold_on`, a far outlier keeps
// faint edges where it would be cut off by underflow.
void settle(Links& links, bool hold_on) {
  const double most = strongest(links);
  const double faint = std::log(kFaintest);
  const double lift = hold_on && std::isfinite(most) ? std::max(0.0, faint + 1 - most) : 0;
  const double least = std::max(faint, most + lift + std::log(kNegligible));
  const auto weak = [&](const Link& link) { return !(link.value + lift >= least); };
  links.erase(std::remove_if(links.begin(), links.end(), weak), links.end());
  for (Link& link : links) link.value = std::exp(link.value + lift);
}

Graph joined(const Runtime& runtime, std::vector<Links> lists) {
  Graph graph;
  for (const Links& links : lists) {
    graph.starts.push_back(graph.starts.back() + static_cast<Index>(links.size()));
  }
  graph.targets.reserve(graph.edge_count());
  graph.weights.reserve(graph.edge_count());
  for (const Links& links : lists) {
    for (const Link& link : links) {
      graph.targets.push_back(link.target);
      graph.weights.push_back(link.value);
    }
  }
  lists = std::vector<Links>();
  return undirected(runtime, graph);
}

// The nearest `count` of the points found, with their ties, and without the point `skipped`.
Links nearest_links(const Neighbors& found, Index count, Index skipped) {
  Links links;
  links.reserve(std::min(static_cast<std::size_t>(count), found.size()));
  for (const Neighbor& neighbor : found) {
    if (static_cast<Index>(links.size()) >= count && neighbor.distance > links.back().value) break;
    if (neighbor.index != skipped) {
      links.push_back({static_cast<Node>(neighbor.index), neighbor.distance});
    }
  }
  return links;
}

}  // namespace

PointGraph link_points(const Runtime& runtime, const LinkedPoints& points, const LinkRule& rule) {
  const Index count = points.search.points().count();
  PointGraph result{{}, points.search.local_order(), std::vector<double>(count)};
  std::vector<Node> nodes(count);
  for (Node node = 0; node < count; ++node) nodes[result.order[node]] = node;

  std::vector<Links> lists(count);
  std::atomic<Index> total{0};
  const auto keep = [&](Index point, const Neighbors& found) {
    result.widths[point] = width_of(found, points, rule, 1);
    Links& links = lists[nodes[point]];
    links = nearest_links(found, rule.links, point);
    // Ties can add any number of links, so the limit is checked as they come. Only they are
    // counted, since threads that share a counter slow each other.
    const Index ties = static_cast<Index>(links.size()) - rule.links;
    if (ties > 0 && static_cast<double>((total += ties) + count * rule.links) * kBytesPerLink >
                        runtime.memory) {
      throw MemoryLimit(
          "So many rows tie as neighbors that the graph passes the memory budget. Use predictors "
          "with fewer ties, or raise `memory` in `kernel_control()`.");
    }
  };
  points.search.visit_points(runtime.part(0, 0.8), rule.links + 1, keep);

  result.width_share = rule.width_share > 0 ? rule.width_share : sharp_share(lists, result);
  for (double& width : result.widths) width *= result.width_share;

  const Blocks tasks{count, std::max<Index>(1, 20000 / rule.links)};
  parallel_for(runtime.part(0.8, 1), tasks.count(), [&](Index task) {
    Weigher weigher(runtime.instructions, points, rule, result.widths.data());
    for (Index node = tasks[task].first; node < tasks[task].end(); ++node) {
      const Index point = result.order[node];
      weigher.add(points.search.points(), point, result.widths[point], lists[node]);
    }
    weigher.flush();
    for (Index node = tasks[task].first; node < tasks[task].end(); ++node) {
      Links& links = lists[node];
      settle(links, rule.width_rows > 0);
      for (Link& link : links) link.target = nodes[link.target];
      std::sort(links.begin(), links.end(),
                [](const Link& a, const Link& b) { return a.target < b.target; });
    }
  });
  result.graph = joined(runtime.part(1, 1), std::move(lists));
  return result;
}

Graph link_matrix(const Runtime& runtime, View<const double> matrix) {
  std::vector<Links> lists(matrix.cols);
  parallel_for(runtime, matrix.cols, [&](Index node) {
    for (Node other = 0; other < matrix.rows; ++other) {
      const double weight = matrix(other, node);
      if (other != node && weight > 0) lists[node].push_back({other, std::log(weight)});
    }
    settle(lists[node], false);
  });
  return joined(runtime.part(1, 1), std::move(lists));
}

void average_over_links(const Runtime& runtime, const LinkedPoints& points, const LinkRule& rule,
                        const PointValues& known, const Rows& queries, View<double> out) {
  const Index columns = known.values.cols;
  points.search.visit(runtime, queries, rule.links, [&](Index query, const Neighbors& found) {
    const bool coincides = found.front().distance == 0;
    Links links{{static_cast<Node>(found.front().index), 0}};
    if (!coincides) {
      links = nearest_links(found, rule.links, -1);
      Weigher weigher(runtime.instructions, points, rule, known.widths);
      weigher.add(queries, query, rule.width_share * width_of(found, points, rule, 0), links);
      weigher.flush();
    }
    const double most = strongest(links);
    double total = 0;
    set_all(out.row_block({query, 1}), 0);
    for (const Link& link : links) {
      const double weight = known.masses[link.target] * std::exp(link.value - most);
      total += weight;
      for (Index j = 0; j < columns; ++j) out(query, j) += weight * known.values(link.target, j);
    }
    for (Index j = 0; j < columns; ++j) out(query, j) /= total;
    out(query, columns) = coincides ? 1 : 0;
  });
}

}  // namespace kernfit
