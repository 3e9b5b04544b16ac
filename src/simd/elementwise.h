// Loops over one or two arrays.

template <typename T>
void add_scaled(T factor, const T* in, T* out, Index count) {
  for (Index i = 0; i < count; i += kLanes<T>) {
    const Index left = count - i;
    store_up_to(out + i, load_up_to(out + i, left) + factor * load_up_to(in + i, left), left);
  }
}

template <typename T>
void multiply_each(T factor, const T* in, T* out, Index count) {
  for (Index i = 0; i < count; i += kLanes<T>) {
    const Index left = count - i;
    store_up_to(out + i, load_up_to(out + i, left) * (factor * load_up_to(in + i, left)), left);
  }
}

template <typename T>
T scale(T factor, T* values, Index count) {
  Vec<T> largest{};
  for (Index i = 0; i < count; i += kLanes<T>) {
    const Vec<T> scaled = factor * load_up_to(values + i, count - i);
    store_up_to(values + i, scaled, count - i);
    largest = larger(largest, magnitude(scaled));
  }
  T most = 0;
  for (Index lane = 0; lane < kLanes<T>; ++lane) most = larger<T>(most, largest[lane]);
  return most;
}

template <typename T>
T dot(const T* a, const T* b, Index count) {
  constexpr int kChains = 4;
  Vec<T> sums[kChains] = {};
  Index i = 0;
  for (; i + kChains * kLanes<T> <= count; i += kChains * kLanes<T>) {
    KERNFIT_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      sums[chain] += load(a + i + chain * kLanes<T>) * load(b + i + chain * kLanes<T>);
    }
  }
  for (; i < count; i += kLanes<T>) {
    sums[0] += load_up_to(a + i, count - i) * load_up_to(b + i, count - i);
  }
  return sum_lanes<T>((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// Horner's rule.
template <typename T>
void series(const double* coefs, Index terms, T* values, Index count) {
  for (Index i = 0; i < count; i += kLanes<T>) {
    const Vec<T> value = load_up_to(values + i, count - i);
    Vec<T> total = splat(static_cast<T>(coefs[terms - 1]));
    for (Index term = terms - 2; term >= 0; --term) {
      total = total * value + static_cast<T>(coefs[term]);
    }
    store_up_to(values + i, total, count - i);
  }
}
