#pragma once

#include <vector>

#include "simd/ops.h"
#include "smooth/smoother.h"

namespace kernfit {

// The polynomial basis over one window, and weighted least squares in it by Gram and Schmidt's
// modified method. The origin is the heaviest source, so a far target costs no accuracy.
class WindowBasis {
 public:
  WindowBasis(InstructionSet instructions, const Smoother& smoother);

  // Keeps as much of the basis as the window can hold. An axis along which the window does not
  // vary goes, as does a term that repeats others both there and at the target. Any other term
  // that the window leaves open takes its whole degree with it.
  void choose(const Rows& sources, const Rows& target, const double* weights);
  // Changes the weights, and keeps the terms.
  void reweigh(const double* weights);

  // One coefficient for each term of the whole basis.
  void regress(const double* responses, double* coefs);
  // The polynomial at each source, and at the target.
  void evaluate(const double* coefs, double* out) const;
  double value(const double* coefs) const;
  double slope(const double* coefs, Index axis) const;

  // The total weight, and the leverage at the target of all the terms but the constant.
  double mass() const { return 1 / inverse_squares_[0]; }
  double leverage() const;
  // The weighted mean of values at the sources.
  double mean(const double* values);

  // Fills `out` so that the estimate is sum_i out[i] weights[i] y[i], and returns what `out` would
  // be at the target itself.
  double sensitivities(double* out) const;

 private:
  double* term(Index j) { return terms_.data() + j * count_; }
  const double* term(Index j) const { return terms_.data() + j * count_; }
  double* orthogonal(Index j) { return orthogonal_.data() + j * count_; }
  double largest_square(const double* values) const;
  void build_terms(const Rows& sources, const Rows& target, const double* weights);
  void take_roots(const double* weights);
  double orthogonalise(Index j, Index earlier);
  void back_substitute(double* coefs) const;

  InstructionSet instructions_;
  const simd::Ops<double>& ops_;
  const Smoother& smoother_;
  Index size_;
  Index count_ = 0;
  std::vector<Index> kept_;
  std::vector<double> differences_;
  std::vector<double> terms_;
  std::vector<double> roots_;
  // The weighted terms are `orthogonal_` times the unit triangle `shares_`.
  std::vector<double> orthogonal_;
  Matrix<double> shares_;
  std::vector<double> inverse_squares_;
  // The target's differences and terms, and the terms as they were orthogonalised.
  std::vector<double> target_differences_;
  std::vector<double> target_terms_;
  std::vector<double> target_orthogonal_;
};

}  // namespace kernfit
