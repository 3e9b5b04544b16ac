#include "r_sums.h"
#include "smooth/smoother.h"

using kernfit::as_output;
using kernfit::Index;
using kernfit::new_r_matrix;

namespace {

// NULL, or a double vector that R keeps alive.
const double* optional_values(SEXP values) {
  return Rf_isNull(values) != 0 ? nullptr : REAL(values);
}

// From the list that `new_smoother()` makes, whose matrices are all double.
kernfit::Smoother as_smoother(const Rcpp::List& model, const kernfit::Runtime& runtime) {
  kernfit::Smoother smoother;
  smoother.kernel = kernfit::as_local_kernel(model["local"]);
  smoother.points = kernfit::as_view(model["points"]);
  smoother.totals = kernfit::as_view(model["totals"]);
  smoother.offsets = optional_values(model["offsets"]);
  smoother.tilts = kernfit::view_of(model, "tilts").data;
  smoother.widths = kernfit::view_of(model, "widths");
  smoother.tolerance = model["tolerance"];
  smoother.protects = model["protects"];
  smoother.least_rows = model["least_rows"];
  smoother.kernel.kernel->diagonal(runtime.instructions, {smoother.points, {0, 1}},
                                   &smoother.row_weight);
  smoother.log_peak = smoother.row_weight > 0 ? std::log(smoother.row_weight) : 0;
  smoother.row_weight = std::exp(smoother.log_peak) * Rcpp::as<double>(model["row_weight"]);
  smoother.whole_mass = std::exp(smoother.log_peak) *
                        kernfit::simd::table(runtime.instructions)
                            .moments.total_magnitude(smoother.totals.data, smoother.totals.rows);
  const std::vector<Index> axes = kernfit::as_indices(model["axes"]);
  const Rcpp::NumericVector units = model["units"];
  const Rcpp::NumericVector periods = model["periods"];
  for (R_xlen_t j = 0; j < units.size(); ++j)
    smoother.axes.push_back({axes[j], units[j], periods[j]});
  const Rcpp::IntegerMatrix powers = model["powers"];
  for (int term = 0; term < powers.ncol(); ++term) {
    const int* first = powers.begin() + Index{term} * powers.nrow();
    smoother.basis.add(0, kernfit::Powers(first, first + powers.nrow()));
  }
  if (const double* family = optional_values(model["family"])) {
    smoother.family = {static_cast<kernfit::Family::Link>(static_cast<int>(family[0])),
                       static_cast<kernfit::Family::Variance>(static_cast<int>(family[1])),
                       family[2]};
  }
  return smoother;
}

}  // namespace

// `wanted` says whether to find influences, slopes, weights and support. Given `noise`, so are
// variances.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_fit_locally(const Rcpp::List& model, const Rcpp::NumericMatrix& at, SEXP multiples,
                            const Rcpp::LogicalVector& wanted, SEXP noise, const Rcpp::List& job) {
  const kernfit::Runtime runtime = kernfit::as_runtime(job);
  const kernfit::Smoother smoother = as_smoother(model, runtime);
  Rcpp::List results;
  const auto output = [&](const char* name, Index cols, bool present = true) {
    if (!present) return kernfit::View<double>{};
    Rcpp::NumericMatrix matrix = new_r_matrix(at.nrow(), cols);
    results[name] = matrix;
    return as_output(matrix);
  };
  const kernfit::LocalFits out{
      output("estimates", smoother.responses()),
      output("influences", 1, wanted[0] != 0).data,
      output("slopes", static_cast<Index>(smoother.axes.size()), wanted[1] != 0),
      output("variances", 1, Rf_isNull(noise) == 0).data,
      optional_values(noise),
      output("weights", smoother.points.rows, wanted[2] != 0),
      output("support", 3, wanted[3] != 0)};
  kernfit::fit_locally(runtime, smoother, {kernfit::as_rows(at), optional_values(multiples)}, out);
  return results;
}

// `slots` is the number of bandwidths to differentiate in, or 0.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_fit_leaving_out(const Rcpp::List& model, const Rcpp::IntegerVector& points,
                                const Rcpp::NumericMatrix& totals, SEXP multiples, int slots,
                                const Rcpp::List& job) {
  const kernfit::Runtime runtime = kernfit::as_runtime(job);
  const kernfit::Smoother smoother = as_smoother(model, runtime);
  Rcpp::NumericMatrix estimates = new_r_matrix(totals.nrow(), smoother.responses());
  Rcpp::NumericMatrix gradients = new_r_matrix(slots, totals.nrow());
  kernfit::fit_leaving_out(
      runtime, smoother, {points.begin(), kernfit::as_view(totals), optional_values(multiples)},
      as_output(estimates), slots > 0 ? as_output(gradients) : kernfit::View<double>{});
  return Rcpp::List::create(Rcpp::Named("estimates") = estimates,
                            Rcpp::Named("gradients") = gradients);
}
