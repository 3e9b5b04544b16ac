#pragma once

// Conversions between R's objects and the core's, shared by the bindings.

#include "kernfit_types.h"
// After that, so that its setting covers Rcpp.
#include <Rcpp/Lightest>
#include <optional>
#include <vector>

#include "kernel/kernel.h"
#include "kernel/warp.h"
#include "runtime/matrix.h"
#include "runtime/runtime.h"

namespace kernfit {

// From a job, as `with_job()` makes it.
Runtime as_runtime(const Rcpp::List& job);

// From the tree that `kernel_spec()` makes.
KernelPointer as_kernel(const Rcpp::List& spec);
std::vector<Column> columns_of(const Rcpp::List& spec);
std::vector<Warp> as_warps(const Rcpp::List& spec);

// The profile of a distance that has this name in a spec, if any has.
std::optional<Profile> profile_named(std::string_view name);

// Views borrow R's memory, so the R object must outlive them.
View<const double> as_view(const Rcpp::NumericMatrix& matrix);
// A double vector or matrix that the list keeps alive. NULL is a matrix with no columns.
View<const double> view_of(const Rcpp::List& list, const char* name);
View<const int> as_integer_view(const Rcpp::IntegerMatrix& matrix);
View<double> as_output(Rcpp::NumericMatrix& matrix);
Rows as_rows(const Rcpp::NumericMatrix& matrix);

// Uninitialised. A failed allocation unwinds the C++ stack before R reports it.
Rcpp::NumericMatrix new_r_matrix(Index rows, Index cols);
Rcpp::NumericMatrix as_r_matrix(View<const double> values);

// R counts from 1, and the core from 0.
std::vector<Index> as_indices(const Rcpp::IntegerVector& positions);
Rcpp::IntegerVector as_positions(const std::vector<Index>& indices);

}  // namespace kernfit
