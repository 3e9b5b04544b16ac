#include "smooth/moment_fit.h"

#include <cmath>
#include <memory>

namespace kernfit {

// With a larger basis, windows are seldom much slower, and moments often fail to settle.
bool MomentFit::suits(const Smoother& smoother) {
  return smoother.is_linear() && smoother.basis.count() <= 36;
}

MomentFit::MomentFit(const Smoother& smoother, const Rows& targets)
    : smoother_(smoother),
      gram_(smoother.basis.count(), smoother.basis.count()),
      sides_(smoother.basis.count(), smoother.responses()) {
  const Monomials& basis = smoother.basis;
  for (Index j = 0; j < basis.count(); ++j) {
    growth_.push_back(std::pow(kErrorGrowth, degree_of(basis.powers(j))));
    for (Index k = 0; k <= j; ++k) {
      Powers powers = basis.powers(j);
      for (std::size_t axis = 0; axis < powers.size(); ++axis)
        powers[axis] += basis.powers(k)[axis];
      gram_(j, k) = gram_(k, j) = gram_monomials_.add(0, powers);
    }
  }
  problem_.monomials = gram_monomials_;
  for (Index response = 0; response < sides_.cols; ++response) {
    for (Index j = 0; j < basis.count(); ++j) {
      sides_(j, response) = problem_.monomials.add(1 + response, basis.powers(j));
    }
  }
  problem_.kernel = smoother.kernel;
  problem_.sources = smoother.points;
  problem_.values = smoother.totals;
  problem_.axes = smoother.axes;
  problem_.targets = targets;
  problem_.tolerance = std::max(smoother.tolerance, 1e-11);
}

std::vector<Index> MomentFit::solve(const Runtime& runtime, bool for_slopes,
                                    const Reader& read) const {
  const Index size = gram_.rows;
  const auto solve_systems = simd::table(runtime.instructions).moments.solve;
  return local_moments(runtime, problem_, [&]() -> MomentReader {
    const auto room =
        std::make_shared<Matrix<double>>(MomentBlock::kMostTargets, size * (1 + sides_.cols) + 1);
    const auto workspace =
        std::make_shared<Buffer<double>>(simd::kMomentPadding * (size + 3) * size);
    return [&, room, workspace](const MomentBlock& block, char* settled) {
      const View<double> inverse = room->col_block({0, size});
      const View<double> coefs = room->col_block({size, size * sides_.cols});
      double* bounds = room->column(room->cols - 1);
      solve_systems({block.moments, block.errors, growth_.data(), gram_, sides_, for_slopes,
                     inverse, coefs, bounds, workspace->data()});
      read(block, {inverse, coefs, bounds}, settled);
    };
  });
}

std::vector<Index> MomentFit::variances(const Runtime& runtime, const std::vector<Index>& listed,
                                        View<const double> inverse, const double* noise,
                                        double* out) const {
  std::vector<Index> rows(listed.size());
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = problem_.targets.source_row(listed[i]);
  MomentProblem problem = problem_;
  problem.squared = true;
  problem.values = {noise, smoother_.points.rows, 1, smoother_.points.rows};
  problem.monomials = gram_monomials_;
  problem.targets =
      Rows::listed(problem_.targets.data, rows.data(), static_cast<Index>(rows.size()));

  const MomentReader read = [&](const MomentBlock& block, char* settled) {
    for (Index i = 0; i < block.count; ++i) {
      const Index target = listed[block.targets[i]];
      double variance = 0;
      double gross = 0;
      double lever = 0;
      for (Index j = 0; j < gram_.rows; ++j) {
        lever += std::abs(inverse(target, j)) * growth_[j];
        for (Index k = 0; k < gram_.rows; ++k) {
          const double term =
              inverse(target, j) * block.moments(i, gram_(j, k)) * inverse(target, k);
          variance += term;
          gross += std::abs(term);
        }
      }
      const double error = block.errors[i] * lever * lever + 1e-15 * gross;
      // The square of a faint kernel underflows before the kernel does.
      if (!(error <= 10 * tolerance() * variance) || inverse(target, 0) > 1e100) continue;
      out[target] = variance;
      settled[block.targets[i]] = 1;
    }
  };
  std::vector<Index> rest = local_moments(runtime, problem, [&] { return MomentReader(read); });
  for (Index& target : rest) target = listed[target];
  return rest;
}

}  // namespace kernfit
