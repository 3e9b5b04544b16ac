// The loops that simd/moment_ops.h declares.

using Doubles = Vec<double>;
inline constexpr Index kWidth = kLanes<double>;
inline constexpr int kMomentChains = 4;

inline void rescale(const double* in, double origin, double scale, double* out, Index count) {
  for (Index i = 0; i < count; i += kWidth) {
    store_up_to(out + i, (load_up_to(in + i, count - i) - origin) * scale, count - i);
  }
}

inline void roots(const double* in, double* out, Index count) {
  for (Index i = 0; i < count; i += kWidth) {
    store_up_to(out + i, root(load_up_to(in + i, count - i)), count - i);
  }
}

inline double largest_magnitude(const double* values, Index count) {
  Doubles lanes{};
  for (Index i = 0; i < count; i += kWidth) {
    lanes = larger(lanes, magnitude(load_up_to(values + i, count - i)));
  }
  double largest = 0;
  for (Index lane = 0; lane < kWidth; ++lane) largest = larger(largest, lanes[lane]);
  return largest;
}

inline double total_magnitude(const double* values, Index count) {
  Doubles lanes{};
  for (Index i = 0; i < count; i += kWidth) lanes += magnitude(load_up_to(values + i, count - i));
  return sum_lanes<double>(lanes);
}

inline void add_moments(const Factor* factors, const double* kernel, View<const double> values,
                        View<const double> differences, View<double> products, double* sums) {
  for (Index t = 0; t < products.cols; ++t) {
    const Factor factor = factors[t];
    const double* left = factor.parent < 0 ? kernel : products.column(factor.parent);
    const double* right = (factor.parent < 0 ? values : differences).column(factor.column);
    double* out = products.column(t);
    Doubles totals[kMomentChains] = {};
    for (Index row = 0; row < products.rows; row += kMomentChains * kWidth) {
      KERNFIT_UNROLL
      for (int chain = 0; chain < kMomentChains; ++chain) {
        const Index at = row + chain * kWidth;
        const Doubles product = load(left + at) * load(right + at);
        store(out + at, product);
        totals[chain] += product;
      }
    }
    sums[t] += sum_lanes<double>((totals[0] + totals[1]) + (totals[2] + totals[3]));
  }
}

inline void adjoints(const Factor* factors, const double* adjoint, View<const double> values,
                     View<const double> differences, View<double> terms, double* out) {
  const double* a = adjoint;
  const double* b = a + terms.cols;
  const double* c = b + terms.cols;
  for (Index row = 0; row < terms.rows; row += kMomentChains * kWidth) {
    Doubles sensitivity[kMomentChains];
    Doubles fitted[kMomentChains];
    KERNFIT_UNROLL
    for (int chain = 0; chain < kMomentChains; ++chain) {
      sensitivity[chain] = splat(a[0]);
      fitted[chain] = splat(b[0]);
      store(terms.data + row + chain * kWidth, splat(1.0));
    }
    for (Index t = 1; t < terms.cols; ++t) {
      KERNFIT_UNROLL
      for (int chain = 0; chain < kMomentChains; ++chain) {
        const Index at = row + chain * kWidth;
        const Doubles term = load(terms.column(factors[t].parent) + at) *
                             load(differences.column(factors[t].column) + at);
        store(terms.column(t) + at, term);
        sensitivity[chain] += term * a[t];
        fitted[chain] += term * b[t];
      }
    }
    KERNFIT_UNROLL
    for (int chain = 0; chain < kMomentChains; ++chain) {
      const Index at = row + chain * kWidth;
      const Doubles s = sensitivity[chain];
      store(out + at, load(values.column(0) + at) * (s * (s * c[1] - fitted[chain] * c[0]) + c[2]) +
                          load(values.column(1) + at) * (s * c[0] + c[3]));
    }
  }
}

inline void chebyshev(const double* u, const double* first, View<double> out) {
  for (Index row = 0; row < out.rows; row += kMomentChains * kWidth) {
    Doubles twice[kMomentChains];
    Doubles previous[kMomentChains];
    Doubles current[kMomentChains];
    KERNFIT_UNROLL
    for (int chain = 0; chain < kMomentChains; ++chain) {
      const Doubles at = load(u + row + chain * kWidth);
      twice[chain] = at + at;
      current[chain] = load(first + row + chain * kWidth);
      previous[chain] = current[chain] * at;
    }
    for (Index k = 0; k < out.cols; ++k) {
      KERNFIT_UNROLL
      for (int chain = 0; chain < kMomentChains; ++chain) {
        store(out.column(k) + row + chain * kWidth, current[chain]);
        const Doubles next = twice[chain] * current[chain] - previous[chain];
        previous[chain] = current[chain];
        current[chain] = next;
      }
    }
  }
}

inline void add_cross_products(View<const double> left, View<const double> right,
                               View<double> out) {
  constexpr int kLeft = 4;
  constexpr int kRight = 2;
  for (Index b = 0; b < right.cols; b += kRight) {
    for (Index a = 0; a < left.cols; a += kLeft) {
      // Past the last column, the last is read again and its sums are dropped.
      const double* lefts[kLeft];
      const double* rights[kRight];
      KERNFIT_UNROLL
      for (int i = 0; i < kLeft; ++i) lefts[i] = left.column(smaller(a + i, left.cols - 1));
      KERNFIT_UNROLL
      for (int j = 0; j < kRight; ++j) rights[j] = right.column(smaller(b + j, right.cols - 1));
      Doubles sums[kRight][kLeft] = {};
      for (Index row = 0; row < left.rows; row += kWidth) {
        KERNFIT_UNROLL
        for (int j = 0; j < kRight; ++j) {
          KERNFIT_UNROLL
          for (int i = 0; i < kLeft; ++i)
            sums[j][i] += load(lefts[i] + row) * load(rights[j] + row);
        }
      }
      KERNFIT_UNROLL
      for (int j = 0; j < kRight; ++j) {
        KERNFIT_UNROLL
        for (int i = 0; i < kLeft; ++i) {
          if (a + i < left.cols && b + j < right.cols) {
            out(a + i, b + j) += sum_lanes<double>(sums[j][i]);
          }
        }
      }
    }
  }
}

inline void add_image(View<const double> matrix, const double* vector, double* out) {
  for (Index row = 0; row < matrix.rows; row += kMomentChains * kWidth) {
    Doubles sums[kMomentChains] = {};
    for (Index k = 0; k < matrix.cols; ++k) {
      KERNFIT_UNROLL
      for (int chain = 0; chain < kMomentChains; ++chain) {
        sums[chain] += load(matrix.column(k) + row + chain * kWidth) * vector[k];
      }
    }
    KERNFIT_UNROLL
    for (int chain = 0; chain < kMomentChains; ++chain) {
      const Index at = row + chain * kWidth;
      const Index left = matrix.rows - at;
      if (left > 0) store_up_to(out + at, load_up_to(out + at, left) + sums[chain], left);
    }
  }
}

inline void row_dots(View<const double> left, View<const double> right, double* out) {
  for (Index row = 0; row < left.rows; row += kMomentChains * kWidth) {
    Doubles sums[kMomentChains] = {};
    for (Index k = 0; k < left.cols; ++k) {
      KERNFIT_UNROLL
      for (int chain = 0; chain < kMomentChains; ++chain) {
        const Index at = row + chain * kWidth;
        sums[chain] += load(left.column(k) + at) * load(right.column(k) + at);
      }
    }
    KERNFIT_UNROLL
    for (int chain = 0; chain < kMomentChains; ++chain)
      store(out + row + chain * kWidth, sums[chain]);
  }
}

// Solves L D L' b = b in place, and returns sum_j |b_j| noise_j. `factor` holds L below its
// diagonal, one over D on it, and L D above.
KERNFIT_INLINE Doubles substitute(const Doubles* factor, const Doubles* noise, Index size,
                                  Doubles* b) {
  for (Index j = 1; j < size; ++j) {
    for (Index k = 0; k < j; ++k) b[j] -= factor[j * size + k] * b[k];
  }
  Doubles total{};
  for (Index j = size - 1; j >= 0; --j) {
    b[j] *= factor[j * size + j];
    for (Index k = j + 1; k < size; ++k) b[j] -= factor[k * size + j] * b[k];
    total += magnitude(b[j]) * noise[j];
  }
  return total;
}

// Each lane is one problem. To first order, errors dS and dT in the moments move the estimate by
// a'(dT - dS b), where a is the first row of the inverse. kSize is 0 where it is not known.
template <Index kSize>
void solve_of_size(const MomentSystems& systems) {
  constexpr double kRounding = 2e-15;
  constexpr double kLeastPivot = 1e-8;
  const Index size = kSize > 0 ? kSize : systems.gram.rows;
  Doubles registers[(kSize + 2) * kSize + 1];
  Doubles* factor = kSize > 0 ? registers : reinterpret_cast<Doubles*>(systems.workspace);
  Doubles* noise = factor + size * size;
  Doubles* b = noise + size;
  for (Index row = 0; row < systems.moments.rows; row += kWidth) {
    const double* moments = systems.moments.data + row;
    const Index step = systems.moments.col_step;
    const Doubles mass = load(moments + step * systems.gram(0, 0));
    const Doubles error = load(systems.errors + row);
    Doubles lever = mass > 1e-200 ? Doubles{} : splat(__builtin_inf());
    for (Index j = 0; j < size; ++j) {
      const Doubles diagonal = load(moments + step * systems.gram(j, j));
      Doubles pivot = diagonal;
      for (Index k = 0; k < j; ++k) {
        Doubles entry = load(moments + step * systems.gram(j, k));
        for (Index l = 0; l < k; ++l) entry -= factor[j * size + l] * factor[l * size + k];
        factor[k * size + j] = entry;
        factor[j * size + k] = entry * factor[k * size + k];
        pivot -= entry * factor[j * size + k];
      }
      const Doubles slack = error * (systems.growth[j] * systems.growth[j]) + kRounding * diagonal;
      noise[j] = root(slack);
      factor[j * size + j] = 1 / pivot;
      if (systems.bounds_slopes) lever += noise[j] * factor[j * size + j];
      const Doubles least = larger(100 * slack, kLeastPivot * larger(mass, diagonal));
      lever = pivot > least ? lever : splat(__builtin_inf());
    }
    for (Index j = 0; j < size; ++j) b[j] = splat(j == 0 ? 1.0 : 0.0);
    lever += substitute(factor, noise, size, b);
    for (Index j = 0; j < size; ++j) store(systems.inverse.column(j) + row, b[j]);

    Doubles load_on_lever{};
    for (Index response = 0; response < systems.sides.cols; ++response) {
      for (Index j = 0; j < size; ++j) b[j] = load(moments + step * systems.sides(j, response));
      load_on_lever = larger(load_on_lever, substitute(factor, noise, size, b));
      for (Index j = 0; j < size; ++j) store(systems.coefs.column(response * size + j) + row, b[j]);
    }
    store(systems.bounds + row, lever * (noise[0] + load_on_lever));
  }
}

inline void solve(const MomentSystems& systems) {
  if (systems.gram.rows == 1) return solve_of_size<1>(systems);
  if (systems.gram.rows == 2) return solve_of_size<2>(systems);
  solve_of_size<0>(systems);
}

inline constexpr MomentOps kMomentOps = {
    &rescale,  &roots,     &largest_magnitude,  &total_magnitude, &add_moments,
    &adjoints, &chebyshev, &add_cross_products, &add_image,       &row_dots,
    &solve};
