#include "spline/filter.h"

namespace kernfit {
namespace {

using markov::Block;
using markov::Covariance;
using markov::Step;
using markov::Vector;

// The state of every series at one point.
template <int P>
struct Belief {
  Covariance<P> covariance;
  std::vector<Vector<P>> means;
  // With one state, the mean of the white noise just after the point, over its intensity.
  std::vector<double> pulls = std::vector<double>(means.size());

  void move(const Step<P>& step) {
    covariance = step.after(covariance);
    for (Vector<P>& mean : means) mean = step.drift.times(mean);
  }

  // Takes in the data that lie beyond, through the belief given all the data one `step` on.
  void revise(const Step<P>& step, const Belief& next) {
    Block<2 * P, P> from_state{};
    Block<2 * P, P> from_noise{};
    const Block<P, P> moved = step.drift.times(covariance.lower);
    for (int i = 0; i < P; ++i) {
      from_state[i] = moved[i];
      from_state[P + i] = covariance.lower[i];
      from_noise[i] = step.noise.lower[i];
    }
    const auto joint =
        markov::covariance_of<2 * P, P>(from_state, covariance.d, from_noise, step.noise.d);
    // The regression of this state on the next.
    const auto regress = [&](Vector<P> change) {
      Vector<P> out{};
      for (int j = 0; j < P; ++j) {
        for (int i = j + 1; i < P; ++i) change[i] -= joint.lower[i][j] * change[j];
        for (int i = 0; i < P; ++i) out[i] += joint.lower[P + i][j] * change[j];
      }
      return out;
    };
    for (std::size_t s = 0; s < means.size(); ++s) {
      Vector<P> change = step.drift.times(means[s]);
      for (int i = 0; i < P; ++i) change[i] = next.means[s][i] - change[i];
      if (P == 1 && joint.d[0] > 0) pulls[s] = step.drift.terms[0] * change[0] / joint.d[0];
      change = regress(change);
      for (int i = 0; i < P; ++i) means[s][i] = markov::Filter<P>::flushed(means[s][i] + change[i]);
    }
    Block<P, P> unexplained{};
    Block<P, P> explained{};
    Vector<P> unexplained_variances{};
    for (int j = 0; j < P; ++j) {
      Vector<P> column{};
      for (int i = 0; i < P; ++i) column[i] = next.covariance.lower[i][j];
      column = regress(column);
      unexplained_variances[j] = joint.d[P + j];
      for (int i = 0; i < P; ++i) {
        explained[i][j] = column[i];
        unexplained[i][j] = joint.lower[P + i][P + j];
      }
    }
    covariance = markov::covariance_of<P, P>(unexplained, unexplained_variances, explained,
                                             next.covariance.d);
  }

  // A spline has no prior before its first knot, so there the process simply runs backwards.
  void move_back(double gap) {
    const markov::Drift<P> back(-gap, 1);
    const Covariance<P> noise = Step<P>(gap, false).noise;
    covariance = markov::covariance_of<P, P>(back.times(covariance.lower), covariance.d,
                                             back.times(noise.lower), noise.d);
    for (Vector<P>& mean : means) mean = back.times(mean);
    std::fill(pulls.begin(), pulls.end(), 0);
  }
};

template <int P>
KalmanEstimates evaluate(const Runtime& runtime, const StateSpace& model,
                         const std::vector<double>& points) {
  const Index size = model.size();
  const Index basis = model.basis_size();
  markov::Filter<P> filter(model);
  const Index series = filter.series();
  const Belief<P> prior{filter.covariance, filter.means};
  const Buffer<Covariance<P>> covariances(size);
  const Buffer<Vector<P>> means(size * series);
  for (Index k = 0; k < size; ++k) {
    markov::poll_at(runtime, k, 2 * size);
    filter.advance(k);
    covariances[k] = filter.covariance;
    std::copy(filter.means.begin(), filter.means.end(), &means[k * series]);
  }
  const auto effects = filter.effects();

  auto point = static_cast<Index>(points.size());
  KalmanEstimates out{
      {point, model.y.cols}, std::vector<double>(point), std::vector<double>(point)};
  const auto slope_of = [&](const Belief<P>& belief, Index s) {
    const double push = P > 1 ? belief.means[s][1 % P] : (model.decays ? 2 : 1) * belief.pulls[s];
    return model.rate * (push - (model.decays ? belief.means[s][0] : 0));
  };
  const auto report = [&](const Belief<P>& belief) {
    Vector<3> missed{};
    for (Index j = 0; j < basis; ++j) missed[j] = filter.basis_level() - belief.means[j][0];
    out.variances[point] = belief.covariance.d[0] + effects.variance(missed);
    out.slopes[point] = slope_of(belief, basis);
    for (Index j = 0; j < basis; ++j) out.slopes[point] -= slope_of(belief, j) * effects.beta(j, 0);
    for (Index col = 0; col < model.y.cols; ++col) {
      out.values(point, col) = belief.means[basis + col][0];
      for (Index j = 0; j < basis; ++j) out.values(point, col) += missed[j] * effects.beta(j, col);
    }
  };
  const auto step = [&](double from, double to) {
    return markov::step_between<P>(model, from, to);
  };

  Belief<P> here = prior;
  Belief<P> next = prior;
  Belief<P> between = prior;
  for (Index k = size - 1; k >= 0 && point > 0; --k) {
    markov::poll_at(runtime, 2 * size - k, 2 * size);
    here.covariance = covariances[k];
    std::fill(here.pulls.begin(), here.pulls.end(), 0);
    std::copy_n(&means[k * series], series, here.means.begin());
    while (point > 0 && points[point - 1] > model.knots[k]) {
      between = here;
      between.move(step(model.knots[k], points[--point]));
      if (k + 1 < size) between.revise(step(points[point], model.knots[k + 1]), next);
      report(between);
    }
    if (k + 1 < size) here.revise(step(model.knots[k], model.knots[k + 1]), next);
    while (point > 0 && points[point - 1] == model.knots[k]) {
      --point;
      report(here);
    }
    std::swap(here, next);
  }
  while (point-- > 0) {
    between = model.decays ? prior : next;
    if (model.decays) {
      between.revise(step(points[point], model.knots[0]), next);
    } else {
      between.move_back((model.knots[0] - points[point]) * model.rate);
    }
    report(between);
  }
  return out;
}

}  // namespace

KalmanEstimates kalman_predict(const Runtime& runtime, const StateSpace& model,
                               const std::vector<double>& points) {
  return markov::with_order(model.order, [&](auto order) {
    return evaluate<decltype(order)::value>(runtime, model, points);
  });
}

}  // namespace kernfit
