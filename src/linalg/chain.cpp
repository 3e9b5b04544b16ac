#include "linalg/chain.h"

#include <cmath>
#include <utility>

namespace kernfit {

Chain::Chain(std::vector<double> links, std::vector<double> loadings, double white)
    : links_(std::move(links)), loadings_(std::move(loadings)) {
  double state_variance = 1;
  for (std::size_t i = 0; i < links_.size(); ++i) {
    state_variance = links_[i] * links_[i] * state_variance + (1 - links_[i]) * (1 + links_[i]);
    const double variance = loadings_[i] * loadings_[i] * state_variance + white;
    sds_.push_back(std::sqrt(variance));
    gains_.push_back(state_variance * loadings_[i] / variance);
    state_variance *= white / variance;
  }
}

void Chain::multiply(bool inverse, View<double> columns) const {
  for (Index j = 0; j < columns.cols; ++j) {
    double state = 0;
    for (Index i = 0; i < columns.rows; ++i) {
      state *= links_[i];
      const double expected = loadings_[i] * state;
      const double innovation = inverse ? columns(i, j) - expected : sds_[i] * columns(i, j);
      columns(i, j) = inverse ? innovation / sds_[i] : innovation + expected;
      state += gains_[i] * innovation;
    }
  }
}

void Chain::multiply_transposed(bool inverse, View<double> columns) const {
  for (Index j = 0; j < columns.cols; ++j) {
    double later = 0;
    for (Index i = columns.rows - 1; i >= 0; --i) {
      const double given = columns(i, j);
      const double total = (inverse ? given / sds_[i] : given) + gains_[i] * later;
      columns(i, j) = inverse ? total : sds_[i] * total;
      later = links_[i] * (later + loadings_[i] * (inverse ? -total : given));
    }
  }
}

std::vector<double> Chain::precisions() const {
  std::vector<double> diagonal(links_.size());
  double later = 0;
  for (std::size_t i = links_.size(); i-- > 0;) {
    const double own = 1 / (sds_[i] * sds_[i]);
    const double kept = 1 - gains_[i] * loadings_[i];
    diagonal[i] = own + gains_[i] * gains_[i] * later;
    later = links_[i] * links_[i] * (loadings_[i] * loadings_[i] * own + kept * kept * later);
  }
  return diagonal;
}

}  // namespace kernfit
