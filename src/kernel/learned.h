#pragma once

// Nodes whose parameters a fitter draws or learns.

#include "kernel/kernel.h"

namespace kernfit {

// cos(2 pi <x, z>), where each z is a frequency. It is a set of features, and not symmetric in
// meaning, so it has no diagonal or derivatives.
KernelPointer fourier_kernel(KernelPointer inner_product);

// Features that combine monomials of (x - origin) * scale. A row of `powers` is a monomial, in
// which a factor's entry is the level that it picks, and a column of `loadings` is a feature. Each
// z is the number of a feature, from 1.
KernelPointer polynomial_features(std::vector<Column> columns, View<const double> powers,
                                  View<const double> loadings);

// `part` on the rows times `directions`, which has one row per column of the design. The rows are
// first centred at `origin`.
KernelPointer directed_kernel(KernelPointer part, View<const double> directions,
                              std::vector<double> origin);

}  // namespace kernfit
