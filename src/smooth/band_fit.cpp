#include "smooth/band_fit.h"

#include <cmath>

namespace kernfit {

double BandFit::gap_after(double length) const {
  double gap = 0;
  for (const Row& row : rows_) {
    for (const Side& side : row.sides) {
      gap += row.share * (side.room + length * side.room_change) *
             (side.beyond + length * side.beyond_change);
    }
  }
  return gap / static_cast<double>(2 * rows_.size());
}

double BandFit::find_step(WindowBasis& basis, const Window& window, double target, bool corrects) {
  for (Index i = 0; i < window.count; ++i) {
    Row& row = rows_[i];
    for (Side& side : row.sides) {
      side.beyond_change =
          corrects ? (target / row.share - side.room_change * side.beyond_change) / side.room : 0;
    }
    const double pull = 1 - row.sides[0].room;
    values_[i] = row.residual - window.widths[i] * pull - row.sides[0].beyond_change +
                 row.sides[1].beyond_change + row.softness * (pull + window.tilt);
  }
  basis.regress(values_.data(), step_.data());
  basis.evaluate(step_.data(), moves_.data());
  double worst = 1e-300;
  for (Index i = 0; i < window.count; ++i) {
    Row& row = rows_[i];
    double turn = (values_[i] - moves_[i]) / row.softness - (1 - row.sides[0].room + window.tilt);
    for (Side& side : row.sides) {
      turn = -turn;
      const double growth = turn / side.room;
      side.room_change = turn;
      side.beyond_change -= side.beyond * (1 + growth);
      worst = std::max({worst, -growth, -side.beyond_change / side.beyond});
    }
  }
  return 1 / worst;
}

// With many rows inside the band, a few of Newton's steps from the least-squares fit reach the
// minimum. `moves_` has that fit's values.
bool BandFit::settles_by_newton(WindowBasis& basis, const Window& window, double* coefs) {
  const Index count = window.count;
  std::vector<double> residuals(count);
  values_.clear();
  const double heaviest = *std::max_element(window.weights, window.weights + count);
  for (Index i = 0; i < count; ++i) {
    residuals[i] = window.responses[i] - moves_[i];
    if (window.weights[i] >= heaviest / 10) values_.push_back(residuals[i]);
  }
  const double place = (1 + window.tilt) / 2 * static_cast<double>(values_.size());
  const auto level = values_.begin() + static_cast<Index>(place);
  std::nth_element(values_.begin(), level, values_.end());
  std::vector<double> change(step_.size(), 0);
  change[0] = *level;
  std::fill(moves_.begin(), moves_.end(), *level);
  values_.resize(count);
  std::vector<double> curvatures(count);
  for (int iteration = 0; iteration < 12; ++iteration) {
    for (Index i = 0; i < count; ++i) {
      residuals[i] -= moves_[i];
      const double width = window.widths[i];
      const double softness = std::abs(residuals[i]) < width ? width : 1e6 * width;
      curvatures[i] = window.weights[i] / softness;
      values_[i] = softness * (std::clamp(residuals[i] / width, -1.0, 1.0) + window.tilt);
    }
    basis.reweigh(curvatures.data());
    basis.regress(values_.data(), step_.data());
    basis.evaluate(step_.data(), moves_.data());
    for (std::size_t j = 0; j < change.size(); ++j) change[j] += step_[j];
    for (Index i = 0; i < count; ++i) values_[i] = std::abs(moves_[i]) / window.widths[i];
    const double length = basis.mean(values_.data());
    if (!(length < 10)) return false;
    if (length > 1e-8) continue;
    for (std::size_t j = 0; j < change.size(); ++j) coefs[j] += change[j];
    return true;
  }
  return false;
}

void BandFit::minimise(WindowBasis& basis, const Window& window, double* coefs, Index terms) {
  const Index count = window.count;
  rows_.resize(count);
  for (auto* values : {&values_, &moves_}) values->resize(count);
  step_.resize(terms);
  basis.reweigh(window.weights);
  basis.regress(window.responses, coefs);
  basis.evaluate(coefs, moves_.data());
  if (window.widths[0] > 0) {
    if (settles_by_newton(basis, window, coefs)) return;
    basis.reweigh(window.weights);
    basis.evaluate(coefs, moves_.data());
  }
  for (Index i = 0; i < count; ++i) values_[i] = std::abs(window.responses[i] - moves_[i]);
  const double size = basis.mean(values_.data());
  const double heaviest = *std::max_element(window.weights, window.weights + count);
  for (Index i = 0; i < count; ++i) {
    Row& row = rows_[i];
    row.share = std::max(window.weights[i] / heaviest, 1e-8);
    row.residual = window.responses[i] - moves_[i];
    const double excess = row.residual + window.widths[i] * window.tilt;
    const auto side = [&](double sign) {
      const double room = 1 + sign * window.tilt;
      return Side{room, std::max(sign * excess, 0.0) + size / row.share / room, 0, 0};
    };
    row.sides = {side(1), side(-1)};
  }
  const double wanted = std::max(1e-11, 1e-9 * window.widths[0]);
  for (int iteration = 0; iteration < 100 && size > wanted; ++iteration) {
    const double gap = gap_after(0);
    if (!(gap > wanted)) break;
    for (Index i = 0; i < count; ++i) {
      Row& row = rows_[i];
      row.softness = window.widths[i];
      for (const Side& side : row.sides) row.softness += side.beyond / side.room;
      values_[i] = window.weights[i] / row.softness;
    }
    basis.reweigh(values_.data());
    const double shrinkage = gap_after(std::min(find_step(basis, window, 0, false), 1.0)) / gap;
    const double length =
        std::min(0.995 * find_step(basis, window, std::pow(shrinkage, 3) * gap, true), 1.0);
    if (!std::isfinite(length * basis.value(step_.data()))) break;
    for (Index j = 0; j < terms; ++j) coefs[j] += length * step_[j];
    for (Index i = 0; i < count; ++i) {
      rows_[i].residual -= length * moves_[i];
      for (Side& side : rows_[i].sides) {
        side.room += length * side.room_change;
        side.beyond += length * side.beyond_change;
      }
    }
  }
}

}  // namespace kernfit
