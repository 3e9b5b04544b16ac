// The loops of sequential minimal optimisation; see `DualOps`. Lanes count places as floats, which
// is exact for any working set.

KERNFIT_INLINE Vec<float> first_places() {
  Vec<float> places{};
  for (Index lane = 0; lane < kLanes<float>; ++lane) places[lane] = static_cast<float>(lane);
  return places;
}

KERNFIT_INLINE Choice best_lane(Vec<float> values, Vec<float> places) {
  Index best = 0;
  for (Index lane = 1; lane < kLanes<float>; ++lane)
    best = values[lane] > values[best] ? lane : best;
  return {static_cast<Index>(places[best]), values[best]};
}

inline Choice move_and_choose(const WorkingSet& set, float step, const float* raised,
                              const float* lowered) {
  Vec<float> most = splat(-kBlocked);
  Vec<float> where{};
  Vec<float> places = first_places();
  for (Index i = 0; i < set.count; i += kLanes<float>) {
    const Vec<float> residuals =
        load(set.residuals + i) - step * (load(raised + i) - load(lowered + i));
    store(set.residuals + i, residuals);
    const Vec<float> gains = residuals + load(set.rising + i);
    where = gains > most ? places : where;
    most = larger(gains, most);
    places += static_cast<float>(kLanes<float>);
  }
  return best_lane(most, where);
}

inline Choice choose_partner(const WorkingSet& set, Choice raised, const float* column) {
  Vec<float> most{};
  Vec<float> where{};
  Vec<float> violation{};
  Vec<float> places = first_places();
  for (Index i = 0; i < set.count; i += kLanes<float>) {
    const Vec<float> slopes =
        larger(raised.value - (load(set.residuals + i) + load(set.falling + i)), Vec<float>{});
    const Vec<float> sizes = set.diagonal[raised.place] + load(set.diagonal + i);
    const Vec<float> gains =
        slopes * slopes / larger(sizes - 2 * load(column + i), kLeastCurvature * sizes + 1e-20F);
    where = gains > most ? places : where;
    most = larger(gains, most);
    violation = larger(slopes, violation);
    places += static_cast<float>(kLanes<float>);
  }
  return {best_lane(most, where).place, best_lane(violation, where).value};
}

inline void add_widened(double factor, const float* in, double* out, Index count) {
  using Narrow = float __attribute__((vector_size(kVectorBytes / 2)));
  Index i = 0;
  for (; i + kLanes<double> <= count; i += kLanes<double>) {
    Narrow values;
    __builtin_memcpy(&values, in + i, sizeof(values));
    store(out + i, load(out + i) + factor * __builtin_convertvector(values, Vec<double>));
  }
  for (; i < count; ++i) out[i] += factor * in[i];
}
