#pragma once

#include "smooth/smoother.h"
#include "spatial/moments.h"

namespace kernfit {

// Solves the normal equations X'WX b = X'WY of local least squares, whose entries are moments.
class MomentFit {
 public:
  // The solutions for a block, one target per row.
  struct Solutions {
    // The first row of the inverse of X'WX.
    View<const double> inverse;
    // Each response's coefficients in turn.
    View<const double> coefs;
    // On the error of each estimate.
    const double* bounds;
  };
  using Reader = std::function<void(const MomentBlock&, const Solutions&, char* settled)>;

  // Whether moments can serve this smoother at all.
  static bool suits(const Smoother& smoother);

  MomentFit(const Smoother& smoother, const Rows& targets);

  // The largest error that is acceptable.
  double tolerance() const { return problem_.tolerance; }

  // The sum of k w, and that of k w y for each response, at one target of a block.
  double mass(const MomentBlock& block, Index i) const { return block.moments(i, gram_(0, 0)); }
  double sum(const MomentBlock& block, Index i, Index response) const {
    return block.moments(i, sides_(0, response));
  }

  // Both return the targets that are left unsettled.
  std::vector<Index> solve(const Runtime& runtime, bool for_slopes, const Reader& read) const;
  // The sandwich a'(X'K diag(noise) KX)a for the listed targets, where a is that row of `inverse`.
  std::vector<Index> variances(const Runtime& runtime, const std::vector<Index>& listed,
                               View<const double> inverse, const double* noise, double* out) const;

 private:
  const Smoother& smoother_;
  MomentProblem problem_;
  Monomials gram_monomials_;
  Matrix<Index> gram_;
  Matrix<Index> sides_;
  std::vector<double> growth_;
};

}  // namespace kernfit
