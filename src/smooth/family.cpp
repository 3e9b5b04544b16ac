#include "smooth/family.h"

#include <algorithm>
#include <cmath>

#include "runtime/constants.h"
#include "simd/ops.h"

namespace kernfit {
namespace {

using Link = Family::Link;
using Variance = Family::Variance;

struct Mean {
  double value;
  // Its derivative in the linear predictor.
  double slope;
};

// `exponential` is exp(eta).
inline Mean mean_at(Link link, double eta, double exponential) {
  switch (link) {
    case Link::kLog:
      return {exponential, exponential};
    case Link::kLogit: {
      const double rest = 1 / (1 + exponential);
      return {exponential * rest, exponential * rest * rest};
    }
    case Link::kProbit:
      return {std::erfc(-eta / std::sqrt(2.0)) / 2, std::exp(-eta * eta / 2) / std::sqrt(2 * kPi)};
    case Link::kCloglog:
      return {-std::expm1(-exponential), exponential * std::exp(-exponential)};
    case Link::kCauchit:
      return {0.5 + std::atan(eta) / kPi, 1 / (kPi * (1 + eta * eta))};
    case Link::kInverse:
      return {1 / eta, -1 / (eta * eta)};
    case Link::kSqrt:
      return {eta * eta, 2 * eta};
    case Link::kInverseSquare:
      return {1 / std::sqrt(eta), -0.5 / (eta * std::sqrt(eta))};
    default:
      return {eta, 1};
  }
}

inline double variance_at(Variance variance, double mean) {
  switch (variance) {
    case Variance::kBinomial:
      return mean * (1 - mean);
    case Variance::kMean:
      return mean;
    case Variance::kSquare:
      return mean * mean;
    case Variance::kCube:
      return mean * mean * mean;
    default:
      return 1;
  }
}

bool maps_to_probabilities(Link link) {
  return link == Link::kLogit || link == Link::kProbit || link == Link::kCloglog ||
         link == Link::kCauchit;
}

// The probit is a logistic approximation, which is good enough for starts and limits.
double link_at(Link link, double mean) {
  switch (link) {
    case Link::kLog:
      return std::log(mean);
    case Link::kLogit:
      return std::log(mean / (1 - mean));
    case Link::kProbit:
      return 6 * std::tanh(std::log(mean / (1 - mean)) / 10);
    case Link::kCloglog:
      return std::log(-std::log1p(-mean));
    case Link::kCauchit:
      return std::clamp(std::tan(kPi * (mean - 0.5)), -1e4, 1e4);
    case Link::kInverse:
      return 1 / mean;
    case Link::kSqrt:
      return std::sqrt(mean);
    case Link::kInverseSquare:
      return 1 / (mean * mean);
    default:
      return mean;
  }
}

Family::Limits mean_limits(const Family& family, double local_mean) {
  constexpr double kRarest = 1e-9;
  if (maps_to_probabilities(family.link)) return {kRarest, 1 - kRarest};
  const double typical = std::max(local_mean, 1e-6 * family.overall_mean);
  const double ratio = family.link == Link::kLog ? 1e7 : 1e3;
  const double most = family.variance == Variance::kBinomial ? 1 - 1e-4 : typical * ratio;
  return {typical / ratio, most};
}

}  // namespace

double Family::start(double local_mean) const {
  const Limits means = mean_limits(*this, local_mean);
  return link_at(link, std::clamp(local_mean, means.lower, means.upper));
}

Family::Limits Family::limits(double local_mean) const {
  const Limits means = mean_limits(*this, local_mean);
  const double first = link_at(link, means.lower);
  const double second = link_at(link, means.upper);
  return {std::min(first, second), std::max(first, second)};
}

double Family::scale(double local_mean) const {
  return link == Link::kLog || maps_to_probabilities(link) ? 1 : std::abs(start(local_mean));
}

void Family::linearise(InstructionSet instructions, Limits limits, const double* predictors,
                       const double* responses, Index count, double* weights,
                       double* residuals) const {
  for (Index i = 0; i < count; ++i)
    weights[i] = std::clamp(predictors[i], limits.lower, limits.upper);
  simd::ops<double>(instructions).map(simd::Map::kExp, weights, count);
  for (Index i = 0; i < count; ++i) {
    const double eta = std::clamp(predictors[i], limits.lower, limits.upper);
    const Mean mean = mean_at(link, eta, weights[i]);
    weights[i] = mean.slope * mean.slope / variance_at(variance, mean.value);
    residuals[i] = (responses[i] - mean.value) / mean.slope + (eta - predictors[i]);
  }
}

}  // namespace kernfit
