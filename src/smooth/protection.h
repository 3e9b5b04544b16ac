#pragma once

#include <cmath>

// What is done for a thin window. It is exactly off in a well-filled one, and sets in with
// a continuous derivative. It does not look at the response, so the fit stays linear in it.
namespace kernfit {

// A value and its derivative.
struct Graded {
  double value = 1;
  double slope = 0;
};

// The estimate is the window's mean plus this share of what the polynomial adds to it, much as in
// Seifert and Gasser's (1996) ridge. `leverage` is that of the addition. No row of the data has one
// above 1, and from there the addition levels off, a quarter higher. The slope is in log leverage.
inline Graded kept_share(double leverage) {
  if (!(leverage > 1)) return {};
  if (std::isinf(leverage)) return {0, 0};
  const double root = std::sqrt(leverage);
  const double damping = 1 / (1 + 4 * (root - 1));
  const double share = (1 + (root - 1) * damping) / root;
  return {share, (damping * damping - share) / 2};
}

// A leverage counts by the share of all the data that lies outside the window. So a polynomial that
// is global extrapolates as it does in lm(). The slope is that of its log in the log of `mass`.
inline Graded share_outside(double mass, double whole_mass) {
  const double outside = whole_mass - mass;
  return outside > 0 ? Graded{outside / whole_mass, -mass / outside} : Graded{0, 0};
}

// A window that holds fewer than twice the `least` rows is widened until it holds this many. The
// slope is in the log of `rows`.
inline Graded filled_rows(double rows, double least) {
  if (rows >= 2 * least) return {rows, rows};
  const double excess = rows * rows / (4 * least);
  return {least + excess, 2 * excess};
}

}  // namespace kernfit
