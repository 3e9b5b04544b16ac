#include "spline/filter.h"

namespace kernfit {
namespace {

using markov::Block;
using markov::Vector;

template <int P>
double dot(const Vector<P>& a, const Vector<P>& b) {
  double total = 0;
  for (int i = 0; i < P; ++i) total += a[i] * b[i];
  return total;
}

// What the backward pass needs of a knot.
template <int P>
struct Record {
  Vector<P> gain;
  double precision;
  double decay;
};

// A sum of logarithms, at the price of a product.
class LogProduct {
 public:
  void multiply(double factor) {
    product_ *= factor;
    if (product_ > 1e-100 && product_ < 1e100) return;
    logs_ += std::log(product_);
    product_ = 1;
  }
  double log() const { return logs_ + std::log(product_); }

 private:
  double product_ = 1;
  double logs_ = 0;
};

template <int P>
KalmanSolution solve(const Runtime& runtime, const StateSpace& model, View<double> alpha,
                     double* inverse_diagonal) {
  const Index size = model.size();
  const Index basis = model.basis_size();
  markov::Filter<P> filter(model);
  const Buffer<Record<P>> records(size);
  const Matrix<double> basis_innovations(basis, size);
  LogProduct precisions;
  for (Index k = 0; k < size; ++k) {
    markov::poll_at(runtime, k, 2 * size);
    filter.advance(k);
    records[k] = {filter.gain, filter.precision, filter.decay};
    precisions.multiply(filter.precision);
    for (Index j = 0; j < basis; ++j) basis_innovations(j, k) = filter.innovations[j];
    for (Index col = 0; col < alpha.cols; ++col) alpha(k, col) = filter.innovations[basis + col];
  }
  auto effects = filter.effects();
  std::vector<double> quadratic(alpha.cols, 0);

  // De Jong's r for each series, and its covariance N. Responses are taken less X beta.
  std::vector<Vector<P>> pulls(filter.series());
  Block<P, P> information{};
  for (Index k = size - 1; k >= 0; --k) {
    markov::poll_at(runtime, 2 * size - k, 2 * size);
    const auto& [gain, precision, decay] = records[k];
    Vector<P> kept{};
    for (int i = 1; i < P; ++i) kept[i] = -gain[i];
    kept[0] = model.penalty * model.variances[k] * precision;
    const double gap = k > 0 ? (model.knots[k] - model.knots[k - 1]) * model.rate : 0;
    const markov::Drift<P> drift(model.decays ? std::min(gap, markov::kForgotten) : gap, decay);
    // Returns this knot's entry of solve(C, series), and carries the pull back over the gap.
    const auto absorb = [&, &record = records[k]](Vector<P>& pull, double innovation) {
      const double entry = innovation * record.precision - dot<P>(record.gain, pull);
      pull[0] = markov::Filter<P>::flushed(innovation * record.precision + dot<P>(kept, pull),
                                           record.precision);
      pull = drift.transpose_times(pull);
      return entry;
    };

    Vector<3> solved_basis{};
    for (Index j = 0; j < basis; ++j) solved_basis[j] = absorb(pulls[j], basis_innovations(j, k));
    for (Index col = 0; col < alpha.cols; ++col) {
      double innovation = alpha(k, col);
      for (Index j = 0; j < basis; ++j)
        innovation -= basis_innovations(j, k) * effects.beta(j, col);
      quadratic[col] += innovation * precision * innovation;
      alpha(k, col) = absorb(pulls[basis + col], innovation);
    }

    double diagonal = precision;
    Vector<P> first{};
    for (int i = 0; i < P; ++i) {
      diagonal += gain[i] * dot<P>(information[i], gain);
      first[i] = dot<P>(information[i], kept);
    }
    inverse_diagonal[k] = std::max(diagonal - effects.variance(solved_basis), 0.0);
    first[0] = precision + dot<P>(kept, first);
    for (int i = 0; i < P; ++i) information[i][0] = information[0][i] = first[i];
    Block<P, P> half{};
    for (int i = 0; i < P; ++i) {
      const Vector<P> row = drift.transpose_times(information[i]);
      for (int j = 0; j < P; ++j) half[j][i] = row[j];
    }
    for (int i = 0; i < P; ++i) information[i] = drift.transpose_times(half[i]);
  }

  double log_determinant = -precisions.log();
  for (Index j = 0; j < basis; ++j) log_determinant += std::log(effects.information.d[j]);
  return {std::move(effects.beta), std::move(quadratic), log_determinant};
}

}  // namespace

KalmanSolution kalman_smooth(const Runtime& runtime, const StateSpace& model, View<double> alpha,
                             double* inverse_diagonal) {
  return markov::with_order(model.order, [&](auto order) {
    return solve<decltype(order)::value>(runtime, model, alpha, inverse_diagonal);
  });
}

}  // namespace kernfit
