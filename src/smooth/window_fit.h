#pragma once

#include <vector>

#include "smooth/band_fit.h"
#include "smooth/leverage_rule.h"
#include "smooth/protection.h"
#include "smooth/window_basis.h"
#include "spatial/windows.h"

namespace kernfit {

// The local fit at one target after another, from each one's window.
class WindowFit {
 public:
  // Operations per source, for cutting tasks.
  static Index cost(const Smoother& smoother);

  WindowFit(InstructionSet instructions, const Smoother& smoother, const WindowSearch& search);

  void fit(const Targets& targets, Index target);
  void fit_without(const Omissions& omissions, Index omission);

  // Writes the last fit to one row of every output that is present.
  void write(const LocalFits& out, Index row);
  // The last fit without its protection. It has no mass if its window was widened.
  PointFit as_point_fit();
  // Adds the derivatives, in the log bandwidths, of the last fit's weighted squared error.
  void add_gradient(const Omissions& omissions, Index omission, View<double> gradient);

 private:
  // Finds the window, from which `adjust()` may take the weight `omitted`, widens it if need be,
  // and solves.
  template <typename Adjust>
  void fit_window(WindowSearch::Query query, double omitted, const Adjust& adjust);
  void load();
  double rows_held() const;
  double log_nearest() const { return window_.log_largest - smoother_.log_peak; }
  double power_to_hold(double rows, double power);
  void solve();
  double estimate(Index response) const;
  double diagonal() const;
  void maximise_likelihood();
  void minimise_bands();
  double move_by(double share, Family::Limits limits);
  Rows sources() const {
    return Rows::listed(smoother_.points, window_.sources.data(), window_.size());
  }
  double* responses(Index response) { return responses_.data() + response * window_.size(); }

  InstructionSet instructions_;
  const Smoother& smoother_;
  const WindowSearch& search_;
  Rows target_;
  Window window_;
  WindowBasis basis_;
  BandFit band_;
  Matrix<double> coefs_;
  // For each response, the polynomial at the target and, if it is shrunk, at the window's middle.
  std::vector<double> estimates_;
  std::vector<double> means_;
  std::vector<double> sums_;
  // The rows that the window held before it was widened by this power of the kernel, and the rows
  // that its leverage counts.
  double rows_ = 0;
  double power_ = 1;
  Graded counted_;
  Graded outside_;
  double leverage_ = 0;
  Graded share_;
  // For each source in the window.
  std::vector<double> weights_;
  std::vector<double> responses_;
  std::vector<double> sensitivities_;
  std::vector<double> predictors_;
  std::vector<double> steps_;
  std::vector<double> working_weights_;
  std::vector<double> residuals_;
};

}  // namespace kernfit
