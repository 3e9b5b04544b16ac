#include "r_convert.h"
#include "spline/smoother.h"

using kernfit::as_runtime;
using Rcpp::Named;

namespace {

// From the list that `state_space_model()` makes, which must outlive the result.
kernfit::StateSpace as_state_space(const Rcpp::List& model) {
  SEXP y = model["y"];
  return {model["order"],       model["decays"],
          model["intercept"],   model["rate"],
          REAL(model["knots"]), REAL(model["variances"]),
          model["mu"],          {REAL(y), Rf_nrows(y), Rf_ncols(y), Rf_nrows(y)}};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List core_kalman_smooth(const Rcpp::List& problem, const Rcpp::List& job) {
  const kernfit::StateSpace model = as_state_space(problem);
  Rcpp::NumericMatrix alpha = kernfit::new_r_matrix(model.size(), model.y.cols);
  Rcpp::NumericVector diagonal = Rcpp::no_init(model.size());
  const auto solution =
      kalman_smooth(as_runtime(job), model, kernfit::as_output(alpha), diagonal.begin());
  return Rcpp::List::create(Named("alpha") = alpha, Named("diagonal") = diagonal,
                            Named("beta") = kernfit::as_r_matrix(solution.beta),
                            Named("quadratic") = solution.quadratic,
                            Named("log_determinant") = solution.log_determinant);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List core_kalman_predict(const Rcpp::List& problem, const std::vector<double>& points,
                               const Rcpp::List& job) {
  const auto estimates = kalman_predict(as_runtime(job), as_state_space(problem), points);
  return Rcpp::List::create(Named("values") = kernfit::as_r_matrix(estimates.values),
                            Named("slopes") = estimates.slopes,
                            Named("variances") = estimates.variances);
}
