#pragma once

#include <optional>
#include <vector>

#include "runtime/runtime.h"
#include "smooth/family.h"
#include "spatial/local_kernel.h"
#include "spatial/monomials.h"

namespace kernfit {

// A local polynomial smoother (Fan and Gijbels 1996). At a target t it finds the b that minimises
//
//   sum_i w_i k(t, x_i) (y_i - b'p(x_i - t))^2,
//
// where p is the basis, and estimates b_0. With the constant alone, this is Nadaraya and Watson's
// sum(w k y) / sum(w k). A family's deviance, or a band loss, may take the place of squared error.
struct Smoother {
  LocalKernel kernel;
  // The distinct rows of the data, in `spatial_order()`.
  View<const double> points;
  // At each point, the total of w and then of w y for each response, which is of about unit size.
  View<const double> totals;
  std::vector<Axis> axes;
  // In rising degree, from the constant.
  Monomials basis;
  std::optional<Family> family;
  // One for each point, or null. Only a family has them.
  const double* offsets = nullptr;
  // For a band loss, each response's tilt, and the band's width at each point, which is one row.
  const double* tilts = nullptr;
  View<const double> widths;
  double tolerance = 0;
  // Whether thin windows get what smooth/protection.h describes.
  bool protects = false;
  double least_rows = 0;
  // The k w of an average row that lies at the target, and the log of that k.
  double row_weight = 1;
  double log_peak = 0;

  // The sum of k w in a window that held every row in full.
  double whole_mass = 0;

  bool is_linear() const { return !family && tilts == nullptr; }
  Index responses() const { return totals.cols - 1; }
  // Whether a window with this sum of k w is to be widened.
  bool widens(double mass) const { return !(mass >= 2 * least_rows * row_weight); }
};

struct Targets {
  Rows rows;
  // For each target, what the bandwidths are multiplied by; or null.
  const double* multiples = nullptr;
};

// One row per target, with NaN for an empty window. All but the estimates may be absent.
struct LocalFits {
  View<double> estimates;
  // The leverage of a row of weight 1 that lies at the target.
  double* influences = nullptr;
  // Of the last response, along each axis.
  View<double> slopes = {};
  // The variance of the estimate, given `noise`: at each point, the variance of its total.
  double* variances = nullptr;
  const double* noise = nullptr;
  // A column for each point: what the estimate gains from a unit of that point's total.
  View<double> weights = {};
  // Three columns: the rows that the window counts as, the `leverage` of `kept_share()`, and a
  // nearness that falls from 1 as a widened window finds even its nearest row far away.
  View<double> support = {};
};

void fit_locally(const Runtime& runtime, const Smoother& smoother, const Targets& targets,
                 const LocalFits& out);

// Rows to estimate from the rest of the data. Each takes its `totals` out of those of its point.
struct Omissions {
  // Counted from 1, and never falling.
  const int* points;
  View<const double> totals;
  const double* multiples = nullptr;

  Index count() const { return totals.rows; }
  Index point(Index i) const { return points[i] - 1; }
};

// `gradients` may be absent. Its columns, one per omission, add up to the derivative of the
// weighted sum of squared errors in every log bandwidth. It needs a single response.
void fit_leaving_out(const Runtime& runtime, const Smoother& smoother, const Omissions& omissions,
                     View<double> estimates, View<double> gradients);

}  // namespace kernfit
