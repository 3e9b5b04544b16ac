// Gathers the loops into one instruction set's table. It is constant data, so that no wide
// instruction runs when the library loads.

#include "simd/both_ways.h"
#include "simd/differences.h"
#include "simd/dual_steps.h"
#include "simd/elementwise.h"
#include "simd/moments.h"
#include "simd/product.h"
#include "simd/profiles.h"
// After the exponential.
#include "simd/gaussian_lanes.h"

template <typename T>
constexpr Ops<T> kOps = {&product_workspace<T>,
                         &multiply<T>,
                         &solve_narrow<T>,
                         &multiply_both_ways<T>,
                         &combine<T>,
                         &squared_lengths<T>,
                         &accumulate_slopes<T>,
                         &distances_from_products<T>,
                         &map<T>,
                         &series<T>,
                         &add_scaled<T>,
                         &multiply_each<T>,
                         &scale<T>,
                         &dot<T>,
                         &pack<T>,
                         &lane_moments<T>,
                         &lane_gradients<T>};

inline constexpr Table kTable = {
    kOps<float>, kOps<double>, kMomentOps, {&move_and_choose, &choose_partner, &add_widened}};
