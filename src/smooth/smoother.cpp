// Each target is served from moments where they are accurate enough, and else from its window.

#include "smooth/smoother.h"

#include <iterator>
#include <numeric>

#include "smooth/leverage_rule.h"
#include "smooth/moment_fit.h"
#include "smooth/protection.h"
#include "smooth/window_fit.h"

namespace kernfit {
namespace {

std::vector<Index> all_of(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), Index{0});
  return indices;
}

// k(t, t) at each target.
class Diagonal {
 public:
  Diagonal(InstructionSet instructions, const LocalKernel& kernel, const Rows& targets) {
    if (kernel.shape || targets.count() == 0) return;
    values_.resize(targets.count());
    kernel.kernel->diagonal(instructions, targets, values_.data());
  }
  double operator[](Index target) const { return values_.empty() ? 1 : values_[target]; }

 private:
  std::vector<double> values_;
};

void visit_windows(const Runtime& runtime, const Smoother& smoother,
                   const std::vector<Index>& listed,
                   const std::function<void(WindowFit&, Index)>& visit) {
  if (listed.empty()) return;
  const WindowSearch search(runtime, smoother.kernel, smoother.points);
  search.in_tasks(runtime, static_cast<Index>(listed.size()), WindowFit::cost(smoother),
                  [&](Range task) {
                    WindowFit fit(runtime.instructions, smoother, search);
                    for (Index i = task.first; i < task.end(); ++i) visit(fit, listed[i]);
                  });
}

// Returns the targets that are left.
std::vector<Index> fit_by_moments(const Runtime& runtime, const Smoother& smoother,
                                  const Rows& targets, const LocalFits& out) {
  const MomentFit fit(smoother, targets);
  // A precomputed kernel knows its diagonal only at the data, where influences are asked for.
  const Diagonal diagonal(runtime.instructions, smoother.kernel,
                          out.influences != nullptr ? targets : Rows{});
  const Monomials& basis = smoother.basis;
  const Index size = basis.count();
  const Matrix<double> inverse(targets.count(), out.variances != nullptr ? size : 0);
  set_all(out.slopes, 0);
  const auto read = [&](const MomentBlock& block, const MomentFit::Solutions& solved,
                        char* settled) {
    for (Index i = 0; i < block.count; ++i) {
      if (!(solved.bounds[i] <= fit.tolerance())) continue;
      const double mass = fit.mass(block, i);
      if (smoother.widens(mass)) continue;
      const Index target = block.targets[i];
      settled[target] = 1;
      const double leverage = (solved.inverse(i, 0) - 1 / mass) * smoother.row_weight *
                              share_outside(mass, smoother.whole_mass).value;
      const double share = smoother.protects ? kept_share(leverage).value : 1;
      const double of_mean = (1 - share) / mass;
      for (Index c = 0; c < out.estimates.cols; ++c)
        out.estimates(target, c) =
            share * solved.coefs(i, c * size) + of_mean * fit.sum(block, i, c);
      if (out.influences != nullptr)
        out.influences[target] = (share * solved.inverse(i, 0) + of_mean) * diagonal[target];
      if (out.support.data != nullptr) {
        out.support(target, 0) = mass / smoother.row_weight;
        out.support(target, 1) = leverage;
        out.support(target, 2) = 1;
      }
      for (Index j = 0; j < inverse.cols; ++j)
        inverse(target, j) = share * solved.inverse(i, j) + (j == 0 ? of_mean : 0);
      for (Index j = 1; out.slopes.cols > 0 && j < size && basis.factors()[j].parent == 0; ++j) {
        const Index axis = basis.factors()[j].column;
        out.slopes(target, axis) =
            share * solved.coefs(i, solved.coefs.cols - size + j) / smoother.axes[axis].unit;
      }
    }
  };
  if (out.variances == nullptr) return fit.solve(runtime, out.slopes.cols > 0, read);

  std::vector<Index> rest = fit.solve(runtime.part(0, 0.5), out.slopes.cols > 0, read);
  const std::vector<Index> all = all_of(targets.count());
  std::vector<Index> solved;
  std::set_difference(all.begin(), all.end(), rest.begin(), rest.end(), std::back_inserter(solved));
  const std::vector<Index> more =
      fit.variances(runtime.part(0.5, 1), solved, inverse, out.noise, out.variances);
  rest.insert(rest.end(), more.begin(), more.end());
  return rest;
}

// `adjoints` may be null.
std::vector<Index> leave_out_by_moments(const Runtime& runtime, const Smoother& smoother,
                                        const LeverageRule& rule, const Adjoints* adjoints) {
  const Rows targets = rule.targets();
  const MomentFit fit(smoother, targets);
  const Diagonal diagonal(runtime.instructions, smoother.kernel, targets);
  const double strictness = 1 / fit.tolerance();
  const Index responses = smoother.responses();
  const auto read = [&](const MomentBlock& block, const MomentFit::Solutions& solved,
                        char* settled) {
    const Index step = smoother.basis.count() * solved.coefs.col_step;
    const Matrix<double> sums(1, responses);
    for (Index i = 0; i < block.count; ++i) {
      const Index target = block.targets[i];
      for (Index c = 0; c < responses; ++c) sums(0, c) = fit.sum(block, i, c);
      const PointFit whole{{&solved.coefs(i, 0), 1, responses, step},
                           sums,
                           fit.mass(block, i),
                           solved.inverse(i, 0),
                           diagonal[target],
                           solved.bounds[i] * strictness};
      const Range run = rule.run(target);
      bool all = true;
      for (Index omission = run.first; omission < run.end() && all; ++omission) {
        all = rule.apply(omission, whole);
        if (adjoints == nullptr || !all) continue;
        rule.differentiate(omission, whole, solved.inverse.row_block({i, 1}),
                           solved.coefs.row_block({i, 1}), adjoints->of(omission));
      }
      settled[target] = all ? 1 : 0;
    }
  };
  return fit.solve(runtime, false, read);
}

std::vector<Index> differentiate_by_moments(const Runtime& runtime, const Smoother& smoother,
                                            const Omissions& omissions, const LeverageRule& rule,
                                            View<double> gradients) {
  const Adjoints adjoints(smoother, omissions.count());
  std::vector<Index> rest = leave_out_by_moments(runtime.part(0, 0.5), smoother, rule, &adjoints);
  std::vector<Index> settled;
  for (Index target = 0; target < rule.targets().count(); ++target) {
    if (std::binary_search(rest.begin(), rest.end(), target)) continue;
    for (Index i = rule.run(target).first; i < rule.run(target).end(); ++i) settled.push_back(i);
  }
  adjoints.add_gradients(runtime.part(0.5, 1), smoother, omissions, settled, gradients);
  return rest;
}

bool repeats_last(const Omissions& omissions, Index i) {
  for (Index c = 0; c < omissions.totals.cols; ++c) {
    if (omissions.totals(i, c) != omissions.totals(i - 1, c)) return false;
  }
  return true;
}

}  // namespace

void fit_locally(const Runtime& runtime, const Smoother& smoother, const Targets& targets,
                 const LocalFits& out) {
  const bool by_moments =
      MomentFit::suits(smoother) && targets.multiples == nullptr && out.weights.data == nullptr;
  const double share = by_moments ? 0.9 : 0;
  const std::vector<Index> rest =
      by_moments ? fit_by_moments(runtime.part(0, share), smoother, targets.rows, out)
                 : all_of(targets.rows.count());
  visit_windows(runtime.part(share, 1), smoother, rest, [&](WindowFit& fit, Index target) {
    fit.fit(targets, target);
    fit.write(out, target);
  });
}

void fit_leaving_out(const Runtime& runtime, const Smoother& smoother, const Omissions& omissions,
                     View<double> estimates, View<double> gradients) {
  const LeverageRule rule(smoother, omissions, estimates);
  const Targets targets{rule.targets()};
  const bool by_rule = smoother.is_linear() && omissions.multiples == nullptr;
  const bool differentiates = gradients.data != nullptr;
  // Only a shape is sure not to change at the omission's own point.
  const bool by_moments =
      by_rule && MomentFit::suits(smoother) && (!differentiates || smoother.kernel.shape);
  const double share = by_moments ? 0.9 : 0;
  const Runtime first = runtime.part(0, share);
  set_all(gradients, 0);
  const std::vector<Index> rest =
      !by_moments      ? all_of(targets.rows.count())
      : differentiates ? differentiate_by_moments(first, smoother, omissions, rule, gradients)
                       : leave_out_by_moments(first, smoother, rule, nullptr);
  std::vector<char> done(rest.empty() ? 0 : omissions.count(), 0);
  std::vector<Index> crowded;
  std::copy_if(rest.begin(), rest.end(), std::back_inserter(crowded), [&](Index target) {
    return by_rule && !differentiates && rule.run(target).count > 2;
  });
  visit_windows(runtime.part(share, share), smoother, crowded, [&](WindowFit& fit, Index target) {
    fit.fit(targets, target);
    const PointFit whole = fit.as_point_fit();
    for (Index i = rule.run(target).first; i < rule.run(target).end(); ++i)
      done[i] = rule.apply(i, whole) ? 1 : 0;
  });

  // The others are refitted, and rows that are the same share one fit.
  std::vector<Index> refitted;
  std::vector<Index> repeated;
  for (const Index target : rest) {
    const Range run = rule.run(target);
    for (Index i = run.first; i < run.end(); ++i) {
      if (done[i] == 0)
        (i > run.first && repeats_last(omissions, i) ? repeated : refitted).push_back(i);
    }
  }
  visit_windows(runtime.part(share, 1), smoother, refitted, [&](WindowFit& fit, Index i) {
    fit.fit_without(omissions, i);
    fit.write({estimates}, i);
    if (gradients.data != nullptr) fit.add_gradient(omissions, i, gradients.col_block({i, 1}));
  });
  for (const Index i : repeated) {
    copy_into(estimates.row_block({i - 1, 1}), estimates.row_block({i, 1}));
    if (gradients.data != nullptr)
      std::copy_n(gradients.column(i - 1), gradients.rows, gradients.column(i));
  }
}

}  // namespace kernfit
