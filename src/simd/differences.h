// Loops over the coordinate differences of pairs of points.

template <typename T, bool kCapped>
KERNFIT_INLINE Vec<T> scaled_difference(Vec<T> x, T z, T scale, T cap) {
  const Vec<T> difference = x - z;
  if constexpr (kCapped) return larger(smaller(difference, splat(cap)), splat(-cap)) * scale;
  return difference * scale;
}

template <typename T, Combine kHow>
KERNFIT_INLINE Vec<T> fold_in(Vec<T> total, Vec<T> u) {
  const Vec<T> zero{};
  if constexpr (kHow == Combine::kSquaredLength) return total + u * u;
  if constexpr (kHow == Combine::kManhattan) return total + magnitude(u);
  if constexpr (kHow == Combine::kBox) return magnitude(u) <= 1 ? total : zero;
  if constexpr (kHow == Combine::kTriangular) return total * larger(1 - magnitude(u), zero);
  // Factored, so that the edge of the window keeps its relative accuracy.
  const Vec<T> length = smaller(magnitude(u), splat(T{1}));
  if constexpr (kHow == Combine::kEpanechnikov) return total * ((1 - length) * (1 + length));
  const Vec<T> cubed = (1 - length) * (1 + length + length * length);
  return total * (cubed * cubed * cubed);
}

template <typename T, Combine kHow, bool kCapped>
void combine_as(const Pairs<T>& pairs, View<T> out) {
  constexpr int kChains = 4;
  constexpr T kEmpty = kHow == Combine::kSquaredLength || kHow == Combine::kManhattan ? 0 : 1;
  const View<const T> x = pairs.x;
  const View<const T> z = pairs.z;
  for (Index col = 0; col < out.cols; ++col) {
    for (Index row = 0; row < out.rows; row += kChains * kLanes<T>) {
      Vec<T> totals[kChains];
      KERNFIT_UNROLL
      for (int chain = 0; chain < kChains; ++chain) totals[chain] = splat(kEmpty);
      for (Index j = 0; j < x.cols; ++j) {
        KERNFIT_UNROLL
        for (int chain = 0; chain < kChains; ++chain) {
          const Vec<T> u =
              scaled_difference<T, kCapped>(load(x.column(j) + row + chain * kLanes<T>),
                                            z.column(j)[col], pairs.scale[j], pairs.cap[j]);
          totals[chain] = fold_in<T, kHow>(totals[chain], u);
        }
      }
      KERNFIT_UNROLL
      for (int chain = 0; chain < kChains; ++chain) {
        const Index first = row + chain * kLanes<T>;
        if (first < out.rows) store_up_to(out.column(col) + first, totals[chain], out.rows - first);
      }
    }
  }
}

template <typename T, int kCandidate = 0>
void combine(Combine how, const Pairs<T>& pairs, View<T> out) {
  constexpr auto kHow = static_cast<Combine>(kCandidate);
  if constexpr (kHow != Combine::kTricube) {
    if (how != kHow) return combine<T, kCandidate + 1>(how, pairs, out);
  }
  if (pairs.any_capped) return combine_as<T, kHow, true>(pairs, out);
  combine_as<T, kHow, false>(pairs, out);
}

template <typename T, int kColumns>
KERNFIT_INLINE void square_differences(View<const T> x, View<const T> z, View<T> out) {
  constexpr int kChains = 4;
  for (Index row = 0; row < out.rows; row += kChains * kLanes<T>) {
    Vec<T> totals[kColumns][kChains] = {};
    for (Index j = 0; j < x.cols; ++j) {
      KERNFIT_UNROLL
      for (int chain = 0; chain < kChains; ++chain) {
        const Vec<T> values = load(x.column(j) + row + chain * kLanes<T>);
        KERNFIT_UNROLL
        for (int col = 0; col < kColumns; ++col) {
          const Vec<T> u = values - z.column(j)[col];
          totals[col][chain] += u * u;
        }
      }
    }
    KERNFIT_UNROLL
    for (int col = 0; col < kColumns; ++col) {
      KERNFIT_UNROLL
      for (int chain = 0; chain < kChains; ++chain) {
        const Index first = row + chain * kLanes<T>;
        if (first < out.rows) {
          store_up_to(out.column(col) + first, totals[col][chain], out.rows - first);
        }
      }
    }
  }
}

template <typename T>
void squared_lengths(View<const T> x, View<const T> z, View<T> out) {
  Index col = 0;
  for (; col + 2 <= out.cols; col += 2) {
    square_differences<T, 2>(x, z.row_block({col, 2}), out.col_block({col, 2}));
  }
  if (col < out.cols) square_differences<T, 1>(x, z.row_block({col, 1}), out.col_block({col, 1}));
}

template <typename T, bool kManhattan, bool kCapped>
void accumulate_column(const Pairs<T>& pairs, Index j, View<const T> weight, T* slopes,
                       T* stretches) {
  constexpr int kChains = 4;
  const T* z = pairs.z.column(j);
  for (Index row = 0; row < weight.rows; row += kChains * kLanes<T>) {
    const T* x = pairs.x.column(j) + row;
    Vec<T> sums[kChains] = {};
    Vec<T> stretched[kChains] = {};
    for (Index col = 0; col < weight.cols; ++col) {
      KERNFIT_UNROLL
      for (int chain = 0; chain < kChains; ++chain) {
        const Vec<T> u = scaled_difference<T, kCapped>(load(x + chain * kLanes<T>), z[col],
                                                       pairs.scale[j], pairs.cap[j]);
        const Vec<T> w = load(weight.column(col) + row + chain * kLanes<T>);
        const Vec<T> term = kManhattan ? (u > 0 ? w : (u < 0 ? -w : Vec<T>{})) : w * u;
        sums[chain] += term;
        stretched[chain] += term * u;
      }
    }
    KERNFIT_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      store(slopes + row + chain * kLanes<T>, sums[chain]);
      store(stretches + row + chain * kLanes<T>, stretched[chain]);
    }
  }
}

// `weight` and the results are padded like the panel, the weights with zeros.
template <typename T>
void accumulate_slopes(bool manhattan, const Pairs<T>& pairs, View<const T> weight, View<T> slopes,
                       View<T> stretches) {
  for (Index j = 0; j < pairs.x.cols; ++j) {
    if (manhattan) {
      accumulate_column<T, true, true>(pairs, j, weight, slopes.column(j), stretches.column(j));
    } else if (pairs.cap[j] == 1) {
      accumulate_column<T, false, true>(pairs, j, weight, slopes.column(j), stretches.column(j));
    } else {
      accumulate_column<T, false, false>(pairs, j, weight, slopes.column(j), stretches.column(j));
    }
  }
}

template <typename T>
Index distances_from_products(T* values, const T* x_norms, T z_norm, T near, Index count) {
  Vec<T> inexact{};
  Index i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const Vec<T> norms = load(x_norms + i) + z_norm;
    const Vec<T> distance = norms - 2 * load(values + i);
    store(values + i, distance);
    inexact += distance >= near * norms ? Vec<T>{} : splat(T{1});
  }
  auto total = static_cast<Index>(sum_lanes<T>(inexact));
  for (; i < count; ++i) {
    values[i] = (x_norms[i] + z_norm) - 2 * values[i];
    total += values[i] >= near * (x_norms[i] + z_norm) ? 0 : 1;
  }
  return total;
}
