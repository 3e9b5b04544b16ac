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
  const Index passes = smoother.tilts != nullptr ? 30 * smoother.responses() : 8;
  return (size * (size + smoother.responses()) + 30) * (smoother.is_linear() ? 1 : passes);
}

WindowFit::WindowFit(InstructionSet instructions, const Smoother& smoother,
                     const WindowSearch& search)
    : instructions_(instructions),
      smoother_(smoother),
      search_(search),
      basis_(instructions, smoother),
      coefs_(smoother.basis.count(), smoother.responses()),
      estimates_(smoother.responses()),
      means_(smoother.responses()),
      sums_(smoother.responses()) {}

template <typename Adjust>
void WindowFit::fit_window(WindowSearch::Query query, double omitted, const Adjust& adjust) {
  const auto find = [&] {
    search_.find(target_, query, window_);
    load();
    adjust();
  };
  find();
  rows_ = rows_held();
  outside_ = share_outside(rows_ * smoother_.row_weight,
                           smoother_.whole_mass - omitted * std::exp(smoother_.log_peak));
  const double wanted = filled_rows(rows_, smoother_.least_rows).value;
  if (wanted > rows_ && window_.size() > 0) {
    // First too wide, so that the window has every source that will count.
    query.log_peak = smoother_.log_peak;
    query.power = std::min(1.0, std::log(std::min(wanted, 0.5)) / std::min(log_nearest(), -1e-9));
    if (query.power < 1) find();
    while (rows_held() < wanted && window_.size() + 1 < smoother_.points.rows &&
           query.power > 1e-200) {
      query.power /= 4;
      find();
    }
    query.power = power_to_hold(wanted, query.power);
    find();
  }
  power_ = query.power;
  solve();
}

double WindowFit::rows_held() const {
  const auto total = simd::table(instructions_).moments.total_magnitude;
  return total(weights_.data(), window_.size()) * std::exp(window_.log_largest) /
         smoother_.row_weight;
}

// From a window that has this `power`. The log of the rows is convex in the power, so Newton's
// steps converge from anywhere.
double WindowFit::power_to_hold(double rows, double power) {
  const simd::Ops<double>& ops = simd::ops<double>(instructions_);
  const Index count = window_.size();
  for (auto* values : {&predictors_, &steps_}) values->resize(count);
  for (Index i = 0; i < count; ++i) predictors_[i] = std::log(window_.kernel[i]);
  double ratio = 2;
  for (int iteration = 0; iteration < 100; ++iteration) {
    simd::table(instructions_)
        .moments.rescale(predictors_.data(), 0, ratio - 1, steps_.data(), count);
    ops.map(simd::Map::kExp, steps_.data(), count);
    const double mass = ops.dot(weights_.data(), steps_.data(), count);
    ops.multiply_each(1, predictors_.data(), steps_.data(), count);
    const double slope = ops.dot(weights_.data(), steps_.data(), count) / mass + log_nearest();
    const double surplus =
        std::log(mass / (rows * smoother_.row_weight)) + smoother_.log_peak + ratio * log_nearest();
    if (!(slope < 0)) break;
    ratio = std::max(ratio - surplus / slope, ratio / 2);
    if (std::abs(surplus) < 1e-6 || ratio < 1e-6) break;
  }
  return std::min(power * ratio, 1.0);
}

void WindowFit::fit(const Targets& targets, Index target) {
  target_ = targets.rows.slice({target, 1});
  fit_window({0, -1, targets.multiples != nullptr ? targets.multiples[target] : 1}, 0, [] {});
}

void WindowFit::fit_without(const Omissions& omissions, Index omission) {
  const Index point = omissions.point(omission);
  const auto left = [&](Index c) {
    return smoother_.totals(point, c) - omissions.totals(omission, c);
  };
  const bool emptied = left(0) <= 1e-12 * smoother_.totals(point, 0);
  const double multiple = omissions.multiples != nullptr ? omissions.multiples[omission] : 1;
  target_ = {smoother_.points, {point, 1}};
  fit_window({0, emptied ? point : -1, multiple}, omissions.totals(omission, 0), [&] {
    const auto own = std::lower_bound(window_.sources.begin(), window_.sources.end(), point);
    if (own == window_.sources.end() || *own != point) return;
    const Index i = own - window_.sources.begin();
    weights_[i] = window_.kernel[i] * left(0);
    for (Index c = 0; c < smoother_.responses(); ++c) responses(c)[i] = left(1 + c) / left(0);
  });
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
  share_ = {};
  leverage_ = 0;
  if (window_.size() == 0) return std::fill(estimates_.begin(), estimates_.end(), kMissing);
  basis_.choose(sources(), target_, weights_.data());
  // Rows that were fetched from afar do not license a long extrapolation.
  counted_ = filled_rows(rows_, std::min(smoother_.least_rows, 1.0));
  if (const double own = basis_.leverage() * basis_.mass(); own > 0)
    leverage_ = own * outside_.value / counted_.value;
  if (smoother_.protects) share_ = kept_share(leverage_);
  if (smoother_.family) return maximise_likelihood();
  if (smoother_.tilts != nullptr) return minimise_bands();
  for (Index c = 0; c < smoother_.responses(); ++c) {
    basis_.regress(responses(c), coefs_.column(c));
    estimates_[c] = basis_.value(coefs_.column(c));
    if (share_.value < 1) means_[c] = basis_.mean(responses(c));
  }
}

void WindowFit::minimise_bands() {
  const Index count = window_.size();
  steps_.resize(count);
  for (Index c = 0; c < smoother_.responses(); ++c) {
    Rows::listed(smoother_.widths, window_.sources.data(), count).gather(c, 0, steps_.data());
    band_.minimise(basis_,
                   {count, weights_.data(), responses(c), steps_.data(), smoother_.tilts[c]},
                   coefs_.column(c), coefs_.rows);
    estimates_[c] = basis_.value(coefs_.column(c));
    if (share_.value == 1) continue;
    basis_.reweigh(weights_.data());
    basis_.evaluate(coefs_.column(c), steps_.data());
    means_[c] = basis_.mean(steps_.data());
  }
}

double WindowFit::estimate(Index response) const {
  const double share = share_.value;
  if (share == 1) return estimates_[response];
  return (share > 0 ? share * estimates_[response] : 0) + (1 - share) * means_[response];
}

double WindowFit::diagonal() const {
  double value = 0;
  smoother_.kernel.kernel->diagonal(instructions_, target_, &value);
  return value;
}

PointFit WindowFit::as_point_fit() {
  const bool usable = window_.size() > 0 && power_ == 1;
  const double mass = usable ? basis_.mass() * std::exp(window_.log_largest) : kMissing;
  const Index count = smoother_.responses();
  for (Index c = 0; usable && c < count; ++c) sums_[c] = basis_.mean(responses(c)) * mass;
  const double inverse = usable ? (1 + basis_.leverage() * basis_.mass()) / mass : kMissing;
  return {
      {estimates_.data(), 1, count, 1}, {sums_.data(), 1, count, 1}, mass, inverse, diagonal(), 0};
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
  const auto valid = [&](double link) {
    return std::clamp(link + offset, limits.lower, limits.upper) - offset;
  };
  estimates_[0] = valid(basis_.value(coefs));
  if (share_.value == 1) return;
  basis_.evaluate(coefs, steps_.data());
  means_[0] = valid(basis_.mean(steps_.data()));
}

void WindowFit::write(const LocalFits& out, Index row) {
  const Index count = window_.size();
  const double share = share_.value;
  for (Index c = 0; c < out.estimates.cols; ++c) out.estimates(row, c) = estimate(c);
  for (Index axis = 0; axis < out.slopes.cols; ++axis) {
    out.slopes(row, axis) =
        count > 0 ? share * basis_.slope(coefs_.column(coefs_.cols - 1), axis) : kMissing;
  }
  if (out.support.data != nullptr) {
    out.support(row, 0) = count > 0 ? counted_.value : 0;
    out.support(row, 1) = leverage_;
    out.support(row, 2) = power_ < 1 ? std::exp(log_nearest() * (1 - power_)) : 1;
  }
  if (out.influences == nullptr && out.variances == nullptr && out.weights.data == nullptr) return;

  sensitivities_.resize(count);
  double own = count > 0 ? basis_.sensitivities(sensitivities_.data()) : kMissing;
  if (share < 1) {
    const double of_mean = (1 - share) / basis_.mass();
    own = share * own + of_mean;
    for (double& sensitivity : sensitivities_) sensitivity = share * sensitivity + of_mean;
  }
  if (out.influences != nullptr)
    out.influences[row] = own * diagonal() * std::exp(-window_.log_largest);
  double variance = count > 0 ? 0 : kMissing;
  if (out.weights.data != nullptr) set_all(out.weights.row_block({row, 1}), variance);
  for (Index i = 0; i < count; ++i) {
    const double weight = sensitivities_[i] * window_.kernel[i];
    if (out.weights.data != nullptr) out.weights(row, window_.sources[i]) = weight;
    if (out.variances != nullptr) variance += weight * weight * out.noise[window_.sources[i]];
  }
  if (out.variances != nullptr) out.variances[row] = variance;
}

// A change in one source's weight moves the polynomial by its sensitivity times its residual, and
// the mean likewise. It also moves the leverage and the rows held, on which the protection depends.
void WindowFit::add_gradient(const Omissions& omissions, Index omission, View<double> gradient) {
  const Index count = window_.size();
  if (count == 0 || log_nearest() / power_ < -600) return;
  for (auto* values : {&predictors_, &sensitivities_, &residuals_}) values->resize(count);
  basis_.evaluate(coefs_.data, predictors_.data());
  const double own = basis_.sensitivities(sensitivities_.data());
  const double mass = basis_.mass();
  const double by_log_leverage = share_.slope == 0 ? 0 : share_.slope * (estimates_[0] - means_[0]);
  const double by_leverage = share_.slope == 0 ? 0 : by_log_leverage / (basis_.leverage() * mass);
  // First in the logarithm of each widened kernel value.
  double by_power = 0;
  double mean_log = log_nearest();
  for (Index i = 0; i < count; ++i) {
    const double y = responses(0)[i];
    const double sensitivity = sensitivities_[i];
    residuals_[i] = weights_[i] * (share_.value * sensitivity * (y - predictors_[i]) +
                                   (1 - share_.value) * (y - means_[0]) / mass +
                                   by_leverage * (own - mass * sensitivity * sensitivity));
    if (power_ == 1) continue;
    const double log_kernel = std::log(window_.kernel[i]);
    by_power += residuals_[i] * log_kernel;
    mean_log += weights_[i] / mass * log_kernel;
  }
  // The power moves so that the window still holds its rows.
  const double by_filling = mean_log < 0 ? by_power / mean_log : 0;
  const Graded filled = filled_rows(rows_, smoother_.least_rows);
  const double by_log_rows = by_filling * filled.slope / filled.value +
                             by_log_leverage * (outside_.slope - counted_.slope / counted_.value);
  const double by_mass = by_log_rows / (rows_ * smoother_.row_weight);
  const double pull =
      2 * (omissions.totals(omission, 0) * estimate(0) - omissions.totals(omission, 1));
  const double largest = std::exp(smoother_.log_peak + log_nearest() / power_);
  for (Index i = 0; i < count; ++i) {
    const double relative = window_.kernel[i];
    const double kernel = largest * (power_ < 1 ? std::pow(relative, 1 / power_) : relative);
    const double by_log = power_ * (residuals_[i] - by_filling * weights_[i] / mass);
    residuals_[i] =
        pull * ((kernel > 1e-290 ? by_log / kernel : 0) + by_mass * weights_[i] / relative);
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
