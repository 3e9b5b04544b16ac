#pragma once

#include <type_traits>

#include "runtime/errors.h"
#include "spline/markov.h"
#include "spline/smoother.h"

namespace kernfit::markov {

// Calls `work` with the order as a compile-time constant.
template <typename Work>
auto with_order(int order, const Work& work) {
  if (order == 1) return work(std::integral_constant<int, 1>{});
  if (order == 2) return work(std::integral_constant<int, 2>{});
  return work(std::integral_constant<int, 3>{});
}

inline void poll_at(const Runtime& runtime, Index knot, Index count) {
  if (knot % 65536 == 0 && runtime.poll) {
    runtime.poll(static_cast<double>(knot) / static_cast<double>(count));
  }
}

template <int P>
Step<P> step_between(const StateSpace& model, double from, double to) {
  const double gap = (to - from) * model.rate;
  return {model.decays ? std::min(gap, kForgotten) : gap, model.decays};
}

// The Kalman filter, run on the basis and on the responses together (de Jong, 1991). Its series
// are the basis first. A constant is a series of ones. A polynomial is a series of zeros from a
// starting state of minus that polynomial, which has the same innovations without their rounding.
template <int P>
class Filter {
 public:
  explicit Filter(const StateSpace& model)
      : model_(model),
        basis_(model.basis_size()),
        means(basis_ + model.y.cols),
        innovations(means.size()),
        products_(basis_, series(), 0) {
    // A spline's basis absorbs any starting covariance, so take one of the data's own size.
    const double reach = (model.knots[std::min<Index>(P, model.size() - 1)] - model.knots[0]);
    covariance = Step<P>(model.decays ? kForgotten : reach * model.rate, model.decays).noise;
    for (int j = 0; j < P && !model.decays; ++j) means[j][j] = -1;
  }

  Index series() const { return static_cast<Index>(means.size()); }
  double basis_level() const { return model_.decays ? 1 : 0; }

  // Moves to knot k, which must be the next, and takes in its data.
  void advance(Index k) {
    if (k > 0) {
      const Step<P> step = step_between<P>(model_, model_.knots[k - 1], model_.knots[k]);
      covariance = step.after(covariance);
      decay = step.drift.terms[0];
      for (Vector<P>& mean : means) mean = step.drift.times(mean);
    }
    const double noise = model_.penalty * model_.variances[k];
    precision = 1 / (covariance.d[0] + noise);
    if (!std::isfinite(precision) || precision <= 0) throw_singular();
    for (int i = 0; i < P; ++i) gain[i] = covariance.lower[i][0] * covariance.d[0] * precision;
    covariance.d[0] *= noise * precision;
    for (Index s = 0; s < series(); ++s) {
      innovations[s] = (s < basis_ ? basis_level() : model_.y(k, s - basis_)) - means[s][0];
      for (int i = 0; i < P; ++i) means[s][i] = flushed(means[s][i] + gain[i] * innovations[s]);
      for (Index j = 0; j < std::min(basis_, s + 1); ++j) {
        products_(j, s) += innovations[j] * precision * innovations[s];
      }
    }
  }

  // After the last knot: X' solve(C, X) = L D L', and beta.
  struct Effects {
    Covariance<3> information;
    Matrix<double> beta;

    // v' solve(L D L', v)
    double variance(Vector<3> v) const {
      double total = 0;
      for (Index i = 0; i < beta.rows; ++i) {
        for (Index j = 0; j < i; ++j) v[i] -= information.lower[i][j] * v[j];
        total += v[i] * v[i] / information.d[i];
      }
      return total;
    }
  };

  Effects effects() const {
    const auto rows = Matrix<double>::copy_of(products_);
    Effects out{{}, Matrix<double>(basis_, model_.y.cols)};
    for (Index i = 0; i < basis_; ++i) {
      out.information.d[i] = rows(i, i);
      if (!(rows(i, i) > 0)) throw_singular();
      for (Index j = i + 1; j < basis_; ++j) {
        out.information.lower[j][i] = rows(i, j) / rows(i, i);
        for (Index s = j; s < series(); ++s) rows(j, s) -= out.information.lower[j][i] * rows(i, s);
      }
    }
    for (Index col = 0; col < model_.y.cols; ++col) {
      for (Index i = basis_ - 1; i >= 0; --i) {
        double rest = rows(i, basis_ + col);
        for (Index j = i + 1; j < basis_; ++j) rest -= rows(i, j) * out.beta(j, col);
        out.beta(i, col) = rest / rows(i, i);
      }
    }
    return out;
  }

  // States that die away would turn subnormal, and slow every later step.
  static double flushed(double value, double unit = 1) {
    return std::abs(value) < 1e-140 * unit ? 0 : value;
  }

 private:
  [[noreturn]] static void throw_singular() {
    throw NumericalFailure(
        "The predictor's values are too close, or too far apart, for this `lambda`. Raise "
        "`lambda`, or rescale the predictor.");
  }

  const StateSpace& model_;
  Index basis_;

 public:
  // The state at the current knot, given the data up to it.
  Covariance<P> covariance;
  std::vector<Vector<P>> means;
  // What that knot's data did: their surprise, one over its variance, and its pull on the state.
  std::vector<double> innovations;
  double precision = 0;
  Vector<P> gain{};
  double decay = 1;

 private:
  Matrix<double> products_;
};

}  // namespace kernfit::markov
