#include "r_convert.h"
#include "runtime/allowance.h"
#include "runtime/cgroup.h"
#include "runtime/machine.h"

// [[Rcpp::export(rng = false)]]
int core_widest_simd() { return static_cast<int>(kernfit::widest_instruction_set()); }

// [[Rcpp::export(rng = false)]]
Rcpp::List core_allowance() {
  const kernfit::Allowance allowance = kernfit::allowance();
  return Rcpp::List::create(Rcpp::Named("cores") = allowance.cores,
                            Rcpp::Named("bytes") = allowance.bytes,
                            Rcpp::Named("forked") = kernfit::is_fork());
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector core_cgroup_quota(const std::string& root) {
  const kernfit::Quota quota = kernfit::cgroup_quota(root);
  return Rcpp::NumericVector::create(Rcpp::Named("cores") = quota.cores,
                                     Rcpp::Named("bytes") = quota.bytes);
}
