#pragma once

#include <vector>

#include "kernel/operator.h"

namespace kernfit {

// For each column p of `orders`, a permutation counted from 1, the sum over all pairs of rows of
// K[i, j] L[p(i), p(j)], once both are centred. That is n^2 times the Hilbert-Schmidt independence
// criterion (Gretton and others 2005). It stores a triangle of K in float, and computes L once.
std::vector<double> permuted_products(const Runtime& runtime, const KernelOperator& k,
                                      const KernelOperator& l, View<const int> orders);

}  // namespace kernfit
