#pragma once

#include "runtime/index.h"

namespace kernfit::simd {

// Added to the residual of a coefficient that is at its bound, so that it is never chosen.
constexpr float kBlocked = 1e30F;
// As a share of the two rows' diagonal, a curvature below this is rounding.
constexpr float kLeastCurvature = 1e-7F;
constexpr Index kWorkingPadding = 16;

// Some rows of svm/dual.h's problem. The objective falls at the rate `residuals + rising` as a
// coefficient rises, and rises at the rate `residuals + falling` as it falls. `count` is padded.
struct WorkingSet {
  float* residuals;
  const float* rising;
  const float* falling;
  const float* diagonal;
  Index count;
};

struct Choice {
  Index place;
  float value;
};

struct DualOps {
  // Moves the residuals for a step between two columns, and gives the best coefficient to raise.
  Choice (*move_and_choose)(const WorkingSet& set, float step, const float* raised,
                            const float* lowered);
  // The one to lower for the greatest gain (Fan, Chen and Lin 2005), and the worst violation.
  Choice (*choose_partner)(const WorkingSet& set, Choice raised, const float* column);
  // out += factor * in
  void (*add_widened)(double factor, const float* in, double* out, Index count);
};

}  // namespace kernfit::simd
