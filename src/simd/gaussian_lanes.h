// Gaussian sums in which each lane is one target, so that no sum crosses lanes.

// Sources are taken this many at a time, which keeps the sums' loads and stores few.
inline constexpr int kGroup = static_cast<int>(kLaneSources);

template <typename T>
void pack(const double* in, double origin, double scale, T* out, Index count) {
  using Narrow = float __attribute__((vector_size(kVectorBytes / 2)));
  if constexpr (std::is_same_v<T, double>) {
    __builtin_memcpy(out, in, count * sizeof(T));
  } else {
    const Vec<double> most = splat(1e15);
    Index i = 0;
    for (; i + kLanes<double> <= count; i += kLanes<double>) {
      const Vec<double> wide = larger(smaller((load(in + i) - origin) * scale, most), -most);
      const Narrow narrow = __builtin_convertvector(wide, Narrow);
      __builtin_memcpy(out + i, &narrow, sizeof(narrow));
    }
    for (; i < count; ++i)
      out[i] = static_cast<T>(larger(smaller((in[i] - origin) * scale, 1e15), -1e15));
  }
}

template <typename T, bool kFactor>
KERNFIT_INLINE void add_lane_column(const LanePairs<T>& pairs, Index lane, Index first, Index j,
                                    Vec<T>* u, Vec<T>* logs) {
  const Vec<T> targets = load(pairs.targets + j * kLaneTargets + lane);
  const T* sources = pairs.sources.column(j) + first;
  const T per_unit = pairs.per_unit[j];
  const T rate = pairs.rates[j];
  KERNFIT_UNROLL
  for (int i = 0; i < kGroup; ++i) {
    Vec<T> difference = sources[i] - targets;
    if constexpr (kFactor) difference = smaller(magnitude(difference), splat(T{1}));
    // Single precision comes scaled.
    if constexpr (!kFactor && std::is_same_v<T, double>) difference *= per_unit;
    u[j * kGroup + i] = difference;
    logs[i] += difference * difference * rate;
  }
}

// The kernel between one vector of targets and a group of sources, and in `u` their differences.
template <typename T>
KERNFIT_INLINE void lane_kernels(const LanePairs<T>& pairs, Index lane, Index first, Vec<T>* u,
                                 Vec<T>* kernel) {
  KERNFIT_UNROLL
  for (int i = 0; i < kGroup; ++i) kernel[i] = Vec<T>{};
  for (Index j = 0; j < pairs.axes; ++j)
    add_lane_column<T, false>(pairs, lane, first, j, u, kernel);
  for (Index j = pairs.axes; j < pairs.sources.cols; ++j)
    add_lane_column<T, true>(pairs, lane, first, j, u, kernel);
  // In single precision, products of fainter values would be subnormal.
  constexpr T kLowest = std::is_same_v<T, double> ? -700 : -50;
  KERNFIT_UNROLL
  for (int i = 0; i < kGroup; ++i)
    kernel[i] = kernel[i] >= kLowest ? exp_of_bounded<T>(kernel[i]) : Vec<T>{};
}

template <typename T>
KERNFIT_INLINE void add_lane_dot(const Vec<T>* left, const Vec<T>* right, T* sum) {
  Vec<T> even = load(sum);
  Vec<T> odd{};
  KERNFIT_UNROLL
  for (int i = 0; i < kGroup; i += 2) {
    even += left[i] * right[i];
    odd += left[i + 1] * right[i + 1];
  }
  store(sum, even + odd);
}

template <typename T>
void lane_moments(const LanePairs<T>& pairs, int degree, T* sums) {
  auto* u = reinterpret_cast<Vec<T>*>(pairs.workspace);
  const Index axes = degree > 0 ? pairs.axes : 0;
  for (Index lane = 0; lane < kLaneTargets; lane += kLanes<T>) {
    for (Index first = 0; first < pairs.sources.rows; first += kGroup) {
      Vec<T> kernel[kGroup];
      Vec<T> weighted[kGroup] = {};
      lane_kernels(pairs, lane, first, u, kernel);
      // The first column comes last, so that it is at hand for the second degree.
      for (Index c = pairs.values.cols - 1; c >= 0; --c) {
        T* sum = sums + c * (1 + axes) * kLaneTargets + lane;
        Vec<T> total{};
        KERNFIT_UNROLL
        for (int i = 0; i < kGroup; ++i) {
          weighted[i] = kernel[i] * pairs.values.column(c)[first + i];
          total += weighted[i];
        }
        store(sum, load(sum) + total);
        for (Index j = 0; j < axes; ++j)
          add_lane_dot<T>(weighted, u + j * kGroup, sum + (1 + j) * kLaneTargets);
      }
      T* sum = sums + pairs.values.cols * (1 + axes) * kLaneTargets + lane;
      for (Index j = 0; degree > 1 && j < axes; ++j) {
        KERNFIT_UNROLL
        for (int i = 0; i < kGroup; ++i) kernel[i] = weighted[i] * u[j * kGroup + i];
        for (Index l = 0; l <= j; ++l, sum += kLaneTargets)
          add_lane_dot<T>(kernel, u + l * kGroup, sum);
      }
    }
  }
}

template <typename T>
void lane_gradients(const LanePairs<T>& pairs, const T* adjoints, T* sums) {
  auto* u = reinterpret_cast<Vec<T>*>(pairs.workspace);
  const Index size = 1 + pairs.axes;
  for (Index lane = 0; lane < kLaneTargets; lane += kLanes<T>) {
    const T* a = adjoints + lane;
    const T* b = a + size * kLaneTargets;
    const T* c = b + size * kLaneTargets;
    for (Index first = 0; first < pairs.sources.rows; first += kGroup) {
      Vec<T> kernel[kGroup];
      lane_kernels(pairs, lane, first, u, kernel);
      Vec<T> sensitivity[kGroup];
      Vec<T> fitted[kGroup];
      KERNFIT_UNROLL
      for (int i = 0; i < kGroup; ++i) {
        sensitivity[i] = load(a);
        fitted[i] = load(b);
      }
      for (Index j = 0; j < pairs.axes; ++j) {
        KERNFIT_UNROLL
        for (int i = 0; i < kGroup; ++i) {
          sensitivity[i] += u[j * kGroup + i] * load(a + (1 + j) * kLaneTargets);
          fitted[i] += u[j * kGroup + i] * load(b + (1 + j) * kLaneTargets);
        }
      }
      KERNFIT_UNROLL
      for (int i = 0; i < kGroup; ++i) {
        const Vec<T> s = sensitivity[i];
        const Vec<T> by_weight =
            s * (s * load(c + kLaneTargets) - fitted[i] * load(c)) + load(c + 2 * kLaneTargets);
        const Vec<T> by_total = s * load(c) + load(c + 3 * kLaneTargets);
        kernel[i] *= by_weight * pairs.values.column(0)[first + i] +
                     by_total * pairs.values.column(1)[first + i];
      }
      for (Index j = 0; j < pairs.sources.cols; ++j) {
        KERNFIT_UNROLL
        for (int i = 0; i < kGroup; ++i) fitted[i] = kernel[i] * u[j * kGroup + i];
        add_lane_dot<T>(fitted, u + j * kGroup, sums + j * kLaneTargets + lane);
      }
    }
  }
}
