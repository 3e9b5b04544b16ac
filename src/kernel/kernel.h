#pragma once

#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "kernel/rows.h"
#include "runtime/machine.h"
#include "runtime/matrix.h"

namespace kernfit {

// The kernel's values between two sets of rows, each of a few hundred at most.
struct Tile {
  InstructionSet instructions;
  Rows x;
  Rows z;
};

// Where the derivatives of sum_k weight_ik k(x_i, z_k) are added, in row i. Either may be absent.
struct Derivatives {
  // In x_i, with one column per column of the design.
  View<double> slopes;
  // In the logarithm of each bandwidth, period and weight, in the column that its node names.
  View<double> log_parameters;
};

// The position of a parameter whose derivative is not wanted.
constexpr Index kNoPosition = -1;

// One design column, as a leaf of a kernel sees it.
struct Column {
  Index index = 0;
  // One over the bandwidth. At 0 the column has no effect.
  double scale = 1;
  // Codes of a factor: two that differ are 1 apart.
  bool categorical = false;
  // Above 0, the column is wrapped around a circle of this length.
  double period = 0;
  Index bandwidth_position = 0;
  // Where an inner product measures the column from.
  double origin = 0;
  Index period_position = kNoPosition;
  // Of a second parameter that multiplies the bandwidth.
  Index stretch_position = kNoPosition;
};

// A node of a kernel's tree. Nodes keep no state, so threads share them.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void fill(const Tile& tile, View<double> out) const = 0;
  virtual void fill(const Tile& tile, View<float> out) const = 0;
  // log k(x, z) for a non-negative kernel, which stays finite where k underflows.
  virtual void fill_log(const Tile& tile, View<double> out) const;
  // k(x_i, x_i).
  virtual void diagonal(InstructionSet instructions, const Rows& x, double* out) const = 0;
  // Reverse-mode differentiation, which costs the same for one parameter as for many.
  virtual void differentiate(const Tile& tile, View<const double> weight,
                             const Derivatives& into) const = 0;
  virtual bool needs_main_thread() const { return false; }
};

using KernelPointer = std::shared_ptr<const Kernel>;

// Gives a node both precisions from its one `evaluate` template.
template <typename Node>
class KernelInBothPrecisions : public Kernel {
 public:
  void fill(const Tile& tile, View<double> out) const final {
    static_cast<const Node*>(this)->evaluate(tile, out);
  }
  void fill(const Tile& tile, View<float> out) const final {
    static_cast<const Node*>(this)->evaluate(tile, out);
  }
};

// Leaves that are a profile of a length.
enum class Radial { kGaussian, kExponential, kManhattan, kMatern32, kMatern52, kCauchy };
KernelPointer radial_kernel(Radial profile, const std::vector<Column>& columns);

// Leaves that are a product of one profile per column, or with `of_length` that profile of the
// length.
enum class Separable { kBox, kTriangular, kEpanechnikov, kBiweight, kTricube, kSinc };
KernelPointer separable_kernel(Separable profile, const std::vector<Column>& columns,
                               bool of_length = false);

using Profile = std::variant<Radial, Separable>;
KernelPointer profile_kernel(Profile profile, const std::vector<Column>& columns);

KernelPointer linear_kernel(const std::vector<Column>& columns);

// A wide ReLU network's feature kernel, or its tangent kernel. `bias` is appended to each row.
struct Network {
  int depth = 1;
  double bias = 1;
  bool tangent = false;
};
KernelPointer network_kernel(Network network, const std::vector<Column>& columns);

// Counts shared substrings of `length` characters. The column holds positions, from 1, among the
// UTF-8 `strings`.
KernelPointer spectrum_kernel(Index column, const std::vector<std::string_view>& strings,
                              std::size_t length);

KernelPointer sum_kernel(std::vector<KernelPointer> parts);
KernelPointer product_kernel(std::vector<KernelPointer> parts);
// The parameter behind a multiple, whose logarithm moves the multiple's at this `rate`.
struct Weight {
  Index position = kNoPosition;
  double rate = 1;
};
// sum_t coefs[t] k^t, which also gives powers and multiples.
KernelPointer series_kernel(KernelPointer part, std::vector<double> coefs, Weight weight = {});
KernelPointer exp_kernel(KernelPointer part);
// k(x, z) / sqrt(k(x, x) k(z, z)), and 0 where that would divide by 0.
KernelPointer normalized_kernel(KernelPointer part);

}  // namespace kernfit
