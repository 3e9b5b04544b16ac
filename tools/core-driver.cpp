// Runs the core's main loops without R, so that tools/harden can try them on other systems.
//
//   driver SET          prints the values that the instruction set (0, 1 or 2) gives
//   driver SET FILE     compares them with those in a file
//
// Either way, one thread and several must give the same bits.

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernel/operator.h"
#include "kernel/pivoted.h"
#include "linalg/cholesky.h"
#include "linalg/inverse.h"
#include "runtime/allowance.h"
#include "smooth/smoother.h"
#include "spatial/box_tree.h"
#include "spatial/kernel_sums.h"
#include "svm/machines.h"

namespace kernfit {
namespace {

struct Result {
  // A share of the largest value.
  double tolerance;
  std::vector<double> values;

  bool operator==(const Result& other) const { return values == other.values; }
};
using Results = std::map<std::string, Result>;

constexpr double kDouble = 1e-10;
constexpr double kFloat = 1e-4;

template <typename T>
Result result_of(const View<T>& matrix, double tolerance) {
  const auto values = Matrix<double>::copy_of(matrix);
  return {tolerance, {values.data, values.data + values.size()}};
}

// The standard library's distributions differ between systems.
Matrix<double> uniform(Index rows, Index cols) {
  Matrix<double> x(rows, cols);
  auto state = static_cast<std::uint64_t>(rows + cols);
  for (Index i = 0; i < x.size(); ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    x.data[i] = std::ldexp(static_cast<double>(state >> 11), -53);
  }
  return x;
}

std::vector<Column> columns(Index count, double bandwidth) {
  std::vector<Column> all;
  for (Index j = 0; j < count; ++j) all.push_back({j, 1 / bandwidth, false, 0, j});
  return all;
}

const std::map<std::string, Profile> kProfiles = {{"gaussian", Radial::kGaussian},
                                                  {"manhattan", Radial::kManhattan},
                                                  {"matern", Radial::kMatern52},
                                                  {"cauchy", Radial::kCauchy},
                                                  {"tricube", Separable::kTricube}};

void run_tiles(const Runtime& runtime, Results& results) {
  for (const auto& [name, profile] : kProfiles) {
    for (const Index width : {3, 70}) {
      const std::string label = name + "-" + std::to_string(width);
      const Matrix<double> x = uniform(701, width);
      const Matrix<double> v = uniform(x.rows, 2);
      const KernelOperator matrix(profile_kernel(profile, columns(width, width / 4.0)),
                                  Rows::all(x));
      const Matrix<double> product(x.rows, 2);
      matrix.multiply<double>(runtime, v, product);
      results["product-" + label] = result_of(product, kDouble);
      matrix.multiply<float>(runtime, v, product);
      results["float-product-" + label] = result_of(product, kFloat);
      const Matrix<double> slopes(x.rows, width, 0);
      matrix.differentiate(runtime, v.data, {slopes, {}});
      results["slopes-" + label] = result_of(slopes, kDouble);
    }
  }
}

template <typename T>
Triangle<T> run_solve(const Runtime& runtime, const KernelOperator& matrix, Result& result) {
  Triangle<T> factor(matrix.rows());
  matrix.fill(runtime, factor);
  for (Index i = 0; i < matrix.rows(); ++i) factor(i, i) += 5;
  if (!factorise(runtime, factor)) throw std::runtime_error("The matrix is not positive definite.");
  const auto solved = Matrix<T>::copy_of(View<double>(uniform(matrix.rows(), 7)));
  solve<T>(runtime, factor, solved);
  result = result_of(solved, std::is_same_v<T, float> ? kFloat : kDouble);
  return factor;
}

void run_ridge(const Runtime& runtime, Results& results) {
  const Matrix<double> x = uniform(613, 4);
  const KernelOperator matrix(radial_kernel(Radial::kGaussian, columns(4, 0.4)), Rows::all(x));
  run_solve<float>(runtime, matrix, results["float-solve"]);
  const Triangle<double> factor = run_solve<double>(runtime, matrix, results["solve"]);
  const Matrix<double> diagonal(x.rows, 1);
  inverse_diagonal(runtime, factor, diagonal.data);
  results["inverse-diagonal"] = result_of(diagonal, kDouble);
  const Matrix<double> pivoted(x.rows, 20);
  pivoted_cholesky(runtime, matrix, {}, pivoted);
  results["pivoted"] = result_of(pivoted, kDouble);
}

// One predictor takes the sweep, up to three the grid, and more the lanes or the tiles.
void run_smoothers(const Runtime& runtime, Results& results) {
  for (const char* name : {"gaussian", "matern", "tricube"}) {
    for (const Index width : {1, 2, 4}) {
      const std::string label = name + ("-" + std::to_string(width));
      const Shape shape{kProfiles.at(name), columns(width, 0.15 * width), {}};
      const Matrix<double> raw = uniform(width < 4 ? 3000 : 900, width);
      const std::vector<Index> order = spatial_order(runtime, Rows::all(raw), shape.numeric);
      const Matrix<double> x = Rows::listed(raw, order.data(), raw.rows).copy();
      const Matrix<double> totals(x.rows, 2, 1);
      for (Index i = 0; i < x.rows; ++i) totals(i, 1) = std::sin(5 * x(i, 0));

      Smoother smoother;
      smoother.kernel = {shape.kernel(), shape};
      smoother.points = x;
      smoother.totals = totals;
      smoother.tolerance = 1e-7;
      smoother.whole_mass = static_cast<double>(x.rows);
      smoother.basis.add(0, Powers(width, 0));
      for (Index j = 0; j < width; ++j) {
        Powers powers(width, 0);
        powers[j] = 1;
        smoother.axes.push_back({j, 0.15 * width, 0});
        smoother.basis.add(0, powers);
      }
      const Matrix<double> estimates(x.rows, 1);
      fit_locally(runtime, smoother, {Rows::all(x)}, {estimates});
      results["smooth-" + label] = result_of(estimates, 2 * smoother.tolerance);

      std::vector<int> every_row(x.rows);
      std::iota(every_row.begin(), every_row.end(), 1);
      const Matrix<double> gradients(width, x.rows);
      fit_leaving_out(runtime, smoother, {every_row.data(), totals}, estimates, gradients);
      results["left-out-" + label] = result_of(estimates, 2 * smoother.tolerance);
      const Matrix<double> gradient(width, 1, 0);
      add_column_sums(gradients.transposed(), gradient.data);
      results["gradient-" + label] = result_of(gradient, kFloat);

      kernel_sums(runtime, {smoother.kernel, x, totals.data, x, {}, true, 1e-7}, estimates.data);
      results["density-" + label] = result_of(estimates, 2e-7);
    }
  }
}

// Rounding changes a machine's path, so only its decisions are compared.
void run_machine(const Runtime& runtime, Results& results) {
  const Matrix<double> x = uniform(900, 3);
  for (Index i = 0; i < 450; ++i) x(i, 0) += 0.6;
  const Matrix<double> weights(x.rows, 1, 1);
  std::vector<int> folds(x.rows);
  for (Index i = 0; i < x.rows; ++i) folds[i] = static_cast<int>(i % 3) + 1;
  const Machines machines{
      {{0, 450}, {450, 450}}, weights.data, nullptr, 0, 0, folds.data(), 3, {1}, 1e-5, 1e7, false};
  const Matrix<double> decisions(x.rows, 1);
  const Matrix<double> intercepts(3, 1);
  const Matrix<double> gaps(3, 1);
  fit_machines(runtime, {radial_kernel(Radial::kGaussian, columns(3, 0.4)), Rows::all(x)}, machines,
               {decisions, intercepts, gaps});
  results["machine"] = result_of(decisions, 1e-3);
}

// A caller may leave the stack at either half of 32 bytes, and a wide spill must survive both.
[[gnu::noinline]] Results run_all(int threads, InstructionSet instructions, std::size_t shift) {
  *static_cast<volatile char*>(__builtin_alloca(shift)) = 0;
  const Runtime runtime{threads, kInfinity, instructions, nullptr};
  Results results;
  for (const auto run : {run_tiles, run_ridge, run_smoothers, run_machine}) run(runtime, results);
  return results;
}

// An interrupt is an exception that must pass through the threads.
bool passes_exceptions() {
  try {
    parallel_for({3, kInfinity, InstructionSet::kBaseline, nullptr}, 100, [](Index task) {
      if (task == 50) throw std::range_error("task");
    });
  } catch (const std::range_error&) {
    return true;
  }
  return false;
}

int count_mismatches(const Results& results, const char* path) {
  std::ifstream file(path);
  int mismatches = 0;
  for (const auto& [name, result] : results) {
    double largest = 0;
    double gap = 0;
    for (const double value : result.values) {
      double expected = NAN;
      file >> expected;
      largest = std::max(largest, std::abs(expected));
      gap = file && std::isfinite(value) ? std::max(gap, std::abs(value - expected)) : kInfinity;
    }
    if (gap < result.tolerance * largest) continue;
    std::fprintf(stderr, "%s is off by %g of %g\n", name.c_str(), gap, largest);
    ++mismatches;
  }
  std::fprintf(stderr, "%d of %d results differ\n", mismatches, static_cast<int>(results.size()));
  return mismatches;
}

}  // namespace
}  // namespace kernfit

int main(int count, char** arguments) {
  using namespace kernfit;
  const auto fail = [](const char* why) {
    std::fprintf(stderr, "%s\n", why);
    return 1;
  };
  if (count < 2) return fail("Usage: driver SET [FILE]");
  const auto instructions = static_cast<InstructionSet>(std::stoi(arguments[1]));
  if (instructions > widest_instruction_set()) return fail("That instruction set is not on offer.");
  const Allowance allowed = allowance();
  std::fprintf(stderr, "%d cores, %.0f GiB\n", allowed.cores, std::ldexp(allowed.bytes, -30));
  if (!passes_exceptions()) return fail("A task's exception was lost.");

  const Results results = run_all(1, instructions, 16);
  if (!(results == run_all(3, instructions, 32))) return fail("Threads changed the values.");
  if (count > 2) return count_mismatches(results, arguments[2]) > 0 ? 1 : 0;
  for (const auto& named : results) {
    for (const double value : named.second.values) std::printf("%.17g\n", value);
  }
}
