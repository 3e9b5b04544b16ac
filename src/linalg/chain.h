#pragma once

// Errors that form a chain. Row i's error is independent noise of variance `white`, plus
// `loadings[i]` times a state of variance 1. A row's state has the correlation `links[i]` with the
// state of the row before, and that is 0 where a series or a group starts.
//
// The Kalman filter factorises the errors' covariance as L L', with L lower triangular, and
// multiplies by L or its inverse in linear time (Durbin and Koopman 2012, sections 4.3 and 4.5).

#include <vector>

#include "runtime/matrix.h"

namespace kernfit {

class Chain {
 public:
  Chain(std::vector<double> links, std::vector<double> loadings, double white);

  // Each column v of `columns` becomes L v, or with `inverse` solve(L) v.
  void multiply(bool inverse, View<double> columns) const;

  // The same for the transpose of L.
  void multiply_transposed(bool inverse, View<double> columns) const;

  // The standard deviation of each error, given the earlier ones. This is the diagonal of L.
  const std::vector<double>& innovation_sds() const { return sds_; }

  // The diagonal of the inverse covariance.
  std::vector<double> precisions() const;

 private:
  std::vector<double> links_;
  std::vector<double> loadings_;
  std::vector<double> sds_;
  std::vector<double> gains_;
};

}  // namespace kernfit
