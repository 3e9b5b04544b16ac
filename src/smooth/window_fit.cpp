#include "smooth/window_fit.h"

#include <cmath>
#include <limits>
#include <numeric>

namespace kernfit {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

}  // namespace

Index WindowFit::cost(const Smoother& smoother) {
  const Index size = smoother.basis.count();
  return (size * (size + smoother.responses()) + 30) * (smoother.family ? 8 : 1);
}

WindowFit::WindowFit(InstructionSet instructions, const Smoother& smoother,
                     const WindowSearch& search)
    : instructions_(instructions),
      smoother_(smoother),
      search_(search),
      basis_(instructions, smoother),
      coefs_(smoother.basis.count(), smoother.responses()),
      estimates_(smoother.responses()) {}

void WindowFit::fit(const Targets& targets, Index target) {
  target_ = targets.rows.slice({target, 1});
  search_.find(target_, {0, -1, targets.multiples != nullptr ? targets.multiples[target] : 1},
               window_);
  load();
  solve();
}

void WindowFit::fit_without(const Omissions& omissions, Index omission) {
  const Index point = omissions.point(omission);
  const auto left = [&](Index c) {
    return smoother_.totals(point, c) - omissions.totals(omission, c);
  };
  const bool emptied = left(0) <= 1e-12 * smoother_.totals(point, 0);
  const double multiple = omissions.multiples != nullptr ? omissions.multiples[omission] : 1;
  target_ = {smoother_.points, {point, 1}};
  search_.find(target_, {0, emptied ? point : -1, multiple}, window_);
  load();
  const auto own = std::lower_bound(window_.sources.begin(), window_.sources.end(), point);
  if (own != window_.sources.end() && *own == point) {
    const Index i = own - window_.sources.begin();
    weights_[i] = window_.kernel[i] * left(0);
    for (Index c = 0; c < smoother_.responses(); ++c) responses(c)[i] = left(1 + c) / left(0);
  }
  solve();
}

void WindowFit::load() {
  const Index count = window_.size();
  weights_.resize(count);
  responses_.resize(count * smoother_.responses());
  const Rows totals = Rows::listed(smoother_.totals, window_.sources.data(), count);
  totals.gather(0, 0, weights_.data());
  for (Index c = 0; c < smoother_.responses(); ++c) {
    double* means = responses(c);
    for (Index i = 0; i < count; ++i) means[i] = totals(i, 1 + c) / weights_[i];
  }
  simd::ops<double>(instructions_).multiply_each(1, window_.kernel.data(), weights_.data(), count);
}

void WindowFit::solve() {
  if (window_.size() == 0) return std::fill(estimates_.begin(), estimates_.end(), kMissing);
  basis_.choose(sources(), target_, weights_.data());
  if (smoother_.family) return maximise_likelihood();
  for (Index c = 0; c < smoother_.responses(); ++c) {
    basis_.regress(responses(c), coefs_.column(c));
    estimates_[c] = basis_.value(coefs_.column(c));
  }
}

// Moves the linear predictors by a share of `steps_`, and returns the slope of the log likelihood
// along them there.
double WindowFit::move_by(double share, Family::Limits limits) {
  const simd::Ops<double>& ops = simd::ops<double>(instructions_);
  const Index count = window_.size();
  ops.add_scaled(share, steps_.data(), predictors_.data(), count);
  smoother_.family->linearise(instructions_, limits, predictors_.data(), responses(0), count,
                              working_weights_.data(), residuals_.data());
  ops.multiply_each(1, weights_.data(), working_weights_.data(), count);
  std::copy_n(residuals_.data(), count, sensitivities_.data());
  ops.multiply_each(1, working_weights_.data(), sensitivities_.data(), count);
  return ops.dot(sensitivities_.data(), steps_.data(), count);
}

// Local likelihood (Tibshirani and Hastie 1987), by Fisher scoring from the best constant.
void WindowFit::maximise_likelihood() {
  const Family& family = *smoother_.family;
  const simd::Ops<double>& ops = simd::ops<double>(instructions_);
  const Index count = window_.size();
  for (auto* values : {&predictors_, &steps_}) values->assign(count, 0);
  for (auto* values : {&working_weights_, &residuals_, &sensitivities_}) values->resize(count);
  for (Index i = 0; smoother_.offsets != nullptr && i < count; ++i) {
    predictors_[i] = smoother_.offsets[window_.sources[i]];
  }
  const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  const double mean = ops.dot(weights_.data(), responses(0), count) / total;
  const double offset = ops.dot(weights_.data(), predictors_.data(), count) / total;
  const Family::Limits limits = family.limits(mean);
  const double negligible = std::max(smoother_.tolerance, 1e-9) * family.scale(mean);

  double* coefs = coefs_.data;
  std::fill_n(coefs, coefs_.rows, 0.0);
  coefs[0] = family.start(mean) - offset;
  for (double& predictor : predictors_) predictor += coefs[0];
  move_by(0, limits);
  std::vector<double> step(coefs_.rows);
  for (int iteration = 0; iteration < 60; ++iteration) {
    basis_.reweigh(working_weights_.data());
    basis_.regress(residuals_.data(), step.data());
    basis_.evaluate(step.data(), steps_.data());
    const double rise = ops.dot(sensitivities_.data(), steps_.data(), count);
    if (!std::isfinite(rise)) break;
    const double information =
        std::accumulate(working_weights_.begin(), working_weights_.end(), 0.0);
    const bool converged = rise <= negligible * negligible * information &&
                           std::abs(basis_.value(step.data())) <= negligible;
    // A step that has gone well past the maximum is halved.
    double share = 1;
    if (!converged) {
      double slope = move_by(1, limits);
      while (!(slope > -0.5 * rise) && share > 1e-6) {
        share /= 2;
        slope = move_by(-share, limits);
      }
    }
    ops.add_scaled(share, step.data(), coefs, coefs_.rows);
    if (converged || share <= 1e-6) break;
  }
  estimates_[0] = std::clamp(basis_.value(coefs) + offset, limits.lower, limits.upper) - offset;
}

void WindowFit::write(const LocalFits& out, Index row) {
  const Index count = window_.size();
  for (Index c = 0; c < out.estimates.cols; ++c) out.estimates(row, c) = estimates_[c];
  for (Index axis = 0; axis < out.slopes.cols; ++axis) {
    out.slopes(row, axis) =
        count > 0 ? basis_.slope(coefs_.column(coefs_.cols - 1), axis) : kMissing;
  }
  if (out.influences == nullptr && out.variances == nullptr && out.weights.data == nullptr) return;

  sensitivities_.resize(count);
  const double own = count > 0 ? basis_.sensitivities(sensitivities_.data()) : kMissing;
  if (out.influences != nullptr) {
    double diagonal = 0;
    smoother_.kernel.kernel->diagonal(instructions_, target_, &diagonal);
    out.influences[row] = own * diagonal * std::exp(-window_.log_largest);
  }
  double variance = count > 0 ? 0 : kMissing;
  if (out.weights.data != nullptr) set_all(out.weights.row_block({row, 1}), variance);
  for (Index i = 0; i < count; ++i) {
    const double weight = sensitivities_[i] * window_.kernel[i];
    if (out.weights.data != nullptr) out.weights(row, window_.sources[i]) = weight;
    if (out.variances != nullptr) variance += weight * weight * out.noise[window_.sources[i]];
  }
  if (out.variances != nullptr) out.variances[row] = variance;
}

// A change in one source's weight moves the estimate by its sensitivity times its residual.
void WindowFit::add_gradient(const Omissions& omissions, Index omission, View<double> gradient) {
  const Index count = window_.size();
  if (count == 0 || window_.log_largest < -600) return;
  for (auto* values : {&predictors_, &sensitivities_}) values->resize(count);
  residuals_.assign(count, 0);
  for (Index c = 0; c < smoother_.responses(); ++c) {
    const double observed = omissions.totals(omission, 1 + c) / omissions.totals(omission, 0);
    basis_.evaluate(coefs_.column(c), predictors_.data());
    for (Index i = 0; i < count; ++i) {
      residuals_[i] += 2 * (estimates_[c] - observed) * (responses(c)[i] - predictors_[i]);
    }
  }
  basis_.sensitivities(sensitivities_.data());
  const double scale = std::exp(-window_.log_largest);
  for (Index i = 0; i < count; ++i) {
    residuals_[i] *= sensitivities_[i] * scale * weights_[i] / window_.kernel[i];
  }
  const Blocks runs{count, 1024};
  for (Index run = 0; run < runs.count(); ++run) {
    const Range part = runs[run];
    const Matrix<double> by_row(part.count, gradient.rows, 0);
    smoother_.kernel.kernel->differentiate(
        {instructions_, sources().slice(part), target_},
        {residuals_.data() + part.first, part.count, 1, part.count}, {{}, by_row});
    add_column_sums(by_row, gradient.data);
  }
}

}  // namespace kernfit
