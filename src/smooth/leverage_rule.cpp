#include "smooth/leverage_rule.h"

#include "smooth/protection.h"

namespace kernfit {

struct LeverageRule::Rest {
  const PointFit& fit;
  View<const double> omitted;
  // 1 - h.
  double complement;
  double mass;
  // That of the polynomial's addition to the mean, for a row of weight 1.
  double leverage;
  Graded outside;

  Graded share(double row_weight) const {
    return kept_share(leverage * row_weight * outside.value);
  }
  double estimate(Index c) const {
    return (fit.estimates(0, c) - fit.inverse * fit.diagonal * omitted(0, 1 + c)) / complement;
  }
  double mean(Index c) const { return (fit.sums(0, c) - fit.diagonal * omitted(0, 1 + c)) / mass; }
};

LeverageRule::LeverageRule(const Smoother& smoother, const Omissions& omissions,
                           View<double> estimates)
    : smoother_(smoother),
      omissions_(omissions),
      estimates_(estimates),
      targets_(Rows::all(smoother.points)) {
  firsts_.reserve(omissions.count() + 1);
  for (Index i = 0; i < omissions.count(); ++i) {
    if (i == 0 || omissions.point(i) != omissions.point(i - 1)) firsts_.push_back(i);
  }
  const auto count = static_cast<Index>(firsts_.size());
  if (count < smoother.points.rows) {
    for (const Index first : firsts_) points_.push_back(omissions.point(first));
    targets_ = Rows::listed(smoother.points, points_.data(), count);
  }
  firsts_.push_back(omissions.count());
}

inline LeverageRule::Rest LeverageRule::without(Index omission, const PointFit& fit) const {
  const double weight = fit.diagonal * omissions_.totals(omission, 0);
  const double complement = 1 - fit.inverse * weight;
  const double mass = fit.mass - weight;
  return {fit,
          omissions_.totals.row_block({omission, 1}),
          complement,
          mass,
          (fit.inverse * mass - complement) / (complement * mass),
          share_outside(mass, smoother_.whole_mass - weight)};
}

bool LeverageRule::apply(Index omission, const PointFit& fit) const {
  const Rest rest = without(omission, fit);
  if (!(rest.complement >= std::max(fit.slack, 1e-4))) return false;
  double share = 1;
  if (smoother_.protects) {
    if (smoother_.widens(rest.mass)) return false;
    share = rest.share(smoother_.row_weight).value;
  }
  for (Index c = 0; c < estimates_.cols; ++c) {
    const double estimate = rest.estimate(c);
    estimates_(omission, c) = share == 1 ? estimate : share * estimate + (1 - share) * rest.mean(c);
  }
  return true;
}

void LeverageRule::differentiate(Index omission, const PointFit& fit, View<const double> inverse,
                                 View<const double> coefs, double* adjoint) const {
  const Rest rest = without(omission, fit);
  const Graded share = smoother_.protects ? rest.share(smoother_.row_weight) : Graded{};
  const double weight = rest.omitted(0, 0);
  const double pull = 2 * (weight * estimates_(omission, 0) - rest.omitted(0, 1));
  const double residual = fit.diagonal * (rest.omitted(0, 1) - weight * fit.estimates(0, 0));
  const Index size = inverse.cols;
  for (Index j = 0; j < size; ++j) {
    const double entry = inverse(0, j) / rest.complement;
    adjoint[j] = entry;
    adjoint[size + j] = coefs(0, j) - entry * residual;
  }
  const double level = pull * (1 - share.value) / rest.mass;
  const double by_leverage =
      share.slope == 0 ? 0 : pull * (rest.estimate(0) - rest.mean(0)) * share.slope / rest.leverage;
  double* numbers = adjoint + 2 * size;
  numbers[0] = pull * share.value;
  numbers[1] = -by_leverage;
  numbers[2] = by_leverage * (1 / rest.mass + rest.leverage * rest.outside.slope) / rest.mass -
               level * rest.mean(0);
  numbers[3] = level;
}

}  // namespace kernfit
