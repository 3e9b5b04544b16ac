#include "smooth/window_basis.h"

#include <cmath>

namespace kernfit {
namespace {

// A term is open if what is new in it has a mean square below this share of its largest square.
// It is the square of the tolerance of R's lm().
constexpr double kOpen = 1e-14;

}  // namespace

WindowBasis::WindowBasis(InstructionSet instructions, const Smoother& smoother)
    : instructions_(instructions),
      ops_(simd::ops<double>(instructions)),
      smoother_(smoother),
      size_(smoother.basis.count()),
      shares_(size_, size_),
      inverse_squares_(size_),
      target_differences_(smoother.axes.size()),
      target_terms_(size_),
      target_orthogonal_(size_) {}

double WindowBasis::largest_square(const double* values) const {
  const double largest = simd::table(instructions_).moments.largest_magnitude(values, count_);
  return largest * largest;
}

void WindowBasis::take_roots(const double* weights) {
  simd::table(instructions_).moments.roots(weights, roots_.data(), count_);
}

void WindowBasis::build_terms(const Rows& sources, const Rows& target, const double* weights) {
  const Monomials& basis = smoother_.basis;
  const Index axes = size_ > 1 ? static_cast<Index>(smoother_.axes.size()) : 0;
  const Index heaviest = std::max_element(weights, weights + count_) - weights;
  const double total = ops_.dot(roots_.data(), roots_.data(), count_);
  differences_.resize(count_ * axes);
  for (Index j = 0; j < axes; ++j) {
    const Axis& axis = smoother_.axes[j];
    double* differences = differences_.data() + j * count_;
    axis.differences(instructions_, sources, target(0, axis.column), differences);
    target_differences_[j] = -differences[heaviest];
    simd::table(instructions_)
        .moments.rescale(differences, differences[heaviest], 1, differences, count_);
    double* weighted = orthogonal(0);
    std::copy_n(differences, count_, weighted);
    ops_.multiply_each(1, weights, weighted, count_);
    if (ops_.dot(weighted, differences, count_) > kOpen * total * largest_square(differences))
      continue;
    std::fill_n(differences, count_, 0.0);
    target_differences_[j] = 0;
  }
  std::fill_n(term(0), count_, 1.0);
  target_terms_[0] = 1;
  for (Index j = 1; j < size_; ++j) {
    const auto [parent, axis] = basis.factors()[j];
    std::copy_n(term(parent), count_, term(j));
    ops_.multiply_each(1, differences_.data() + axis * count_, term(j), count_);
    target_terms_[j] = target_terms_[parent] * target_differences_[axis];
  }
}

// Takes the first `earlier` kept terms out of term j, and returns the sum of squares that is left.
double WindowBasis::orthogonalise(Index j, Index earlier) {
  double* column = orthogonal(j);
  std::copy_n(term(j), count_, column);
  ops_.multiply_each(1, roots_.data(), column, count_);
  target_orthogonal_[j] = target_terms_[j];
  for (Index position = 0; position < earlier; ++position) {
    const Index k = kept_[position];
    shares_(k, j) = ops_.dot(orthogonal(k), column, count_) * inverse_squares_[k];
    ops_.add_scaled(-shares_(k, j), orthogonal(k), column, count_);
    target_orthogonal_[j] -= shares_(k, j) * target_orthogonal_[k];
  }
  const double square = ops_.dot(column, column, count_);
  inverse_squares_[j] = square > 1e-290 ? 1 / square : 0;
  return square;
}

void WindowBasis::choose(const Rows& sources, const Rows& target, const double* weights) {
  count_ = sources.count();
  terms_.resize(count_ * size_);
  orthogonal_.resize(count_ * (size_ + 1));
  roots_.resize(count_);
  take_roots(weights);
  build_terms(sources, target, weights);
  const double total = orthogonalise(0, 0);
  kept_.assign(1, 0);
  for (Index j = 1; j < size_; ++j) {
    const double extent = largest_square(term(j));
    if (orthogonalise(j, static_cast<Index>(kept_.size())) > kOpen * total * extent) {
      kept_.push_back(j);
    } else if (!(target_orthogonal_[j] * target_orthogonal_[j] < 1e4 * kOpen * extent) &&
               target_orthogonal_[j] != 0) {
      const int degree = degree_of(smoother_.basis.powers(j));
      while (degree_of(smoother_.basis.powers(kept_.back())) == degree) kept_.pop_back();
      return;
    }
  }
}

void WindowBasis::reweigh(const double* weights) {
  take_roots(weights);
  for (std::size_t position = 0; position < kept_.size(); ++position) {
    orthogonalise(kept_[position], static_cast<Index>(position));
  }
}

// From coefficients of the orthogonal terms to those of the terms.
void WindowBasis::back_substitute(double* coefs) const {
  for (std::size_t position = kept_.size(); position-- > 0;) {
    for (std::size_t earlier = 0; earlier < position; ++earlier) {
      coefs[kept_[earlier]] -= shares_(kept_[earlier], kept_[position]) * coefs[kept_[position]];
    }
  }
}

void WindowBasis::regress(const double* responses, double* coefs) {
  double* rest = orthogonal(size_);
  std::copy_n(responses, count_, rest);
  ops_.multiply_each(1, roots_.data(), rest, count_);
  std::fill_n(coefs, size_, 0.0);
  for (const Index k : kept_) {
    coefs[k] = ops_.dot(orthogonal(k), rest, count_) * inverse_squares_[k];
    if (k != kept_.back()) ops_.add_scaled(-coefs[k], orthogonal(k), rest, count_);
  }
  back_substitute(coefs);
}

void WindowBasis::evaluate(const double* coefs, double* out) const {
  std::fill_n(out, count_, 0.0);
  for (const Index k : kept_) ops_.add_scaled(coefs[k], term(k), out, count_);
}

double WindowBasis::value(const double* coefs) const {
  double total = 0;
  for (const Index k : kept_) total += coefs[k] * target_terms_[k];
  return total;
}

double WindowBasis::slope(const double* coefs, Index axis) const {
  std::vector<double> slopes(kept_.back() + 1, 0);
  for (Index j = 1; j <= kept_.back(); ++j) {
    const auto [parent, along] = smoother_.basis.factors()[j];
    slopes[j] =
        slopes[parent] * target_differences_[along] + (along == axis ? target_terms_[parent] : 0);
  }
  double total = 0;
  for (const Index k : kept_) total += coefs[k] * slopes[k];
  return total / smoother_.axes[axis].unit;
}

double WindowBasis::leverage() const {
  double total = 0;
  for (const Index k : kept_) {
    if (k > 0) total += target_orthogonal_[k] * target_orthogonal_[k] * inverse_squares_[k];
  }
  return total;
}

double WindowBasis::mean(const double* values) {
  double* weighted = orthogonal(size_);
  std::copy_n(values, count_, weighted);
  ops_.multiply_each(1, roots_.data(), weighted, count_);
  return ops_.dot(weighted, roots_.data(), count_) * inverse_squares_[0];
}

// Björck's (1994) backward pass, which makes up for what orthogonality rounding has lost.
double WindowBasis::sensitivities(double* out) const {
  std::fill_n(out, count_, 0.0);
  double own = 0;
  for (auto k = kept_.rbegin(); k != kept_.rend(); ++k) {
    const double* column = orthogonal_.data() + *k * count_;
    const double wanted = target_orthogonal_[*k];
    ops_.add_scaled((wanted - ops_.dot(column, out, count_)) * inverse_squares_[*k], column, out,
                    count_);
    own += wanted * wanted * inverse_squares_[*k];
  }
  for (Index i = 0; i < count_; ++i) out[i] = roots_[i] > 0 ? out[i] / roots_[i] : 0;
  return own;
}

}  // namespace kernfit
