#pragma once

#include <vector>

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
  // Adds the derivatives, in the log bandwidths, of the last fit's squared error at an omission.
  void add_gradient(const Omissions& omissions, Index omission, View<double> gradient);

 private:
  void load();
  void solve();
  void maximise_likelihood();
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
  Matrix<double> coefs_;
  std::vector<double> estimates_;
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
