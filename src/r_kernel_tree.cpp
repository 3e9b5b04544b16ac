// Builds a kernel from the tree that `kernel_spec()` makes.

#include <string>
#include <thread>

#include "kernel/learned.h"
#include "kernel/spline.h"
#include "r_convert.h"

namespace kernfit {
namespace {

std::vector<KernelPointer> parts_of(const Rcpp::List& spec) {
  std::vector<KernelPointer> parts;
  for (const Rcpp::List part : Rcpp::as<Rcpp::List>(spec["parts"]))
    parts.push_back(as_kernel(part));
  return parts;
}

// A kernel whose values come from an R function of its columns of two sets of rows.
class CallbackKernel : public KernelInBothPrecisions<CallbackKernel> {
 public:
  explicit CallbackKernel(const Rcpp::List& spec)
      : columns_(as_indices(spec["columns"])),
        values_(Rcpp::as<Rcpp::Function>(spec["values"])),
        refuse_slopes_(Rcpp::as<Rcpp::RObject>(spec["refuse_slopes"])),
        owner_(std::this_thread::get_id()) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    require_main_thread();
    const Rcpp::NumericMatrix values = values_(gathered(tile.x), gathered(tile.z));
    copy_into(as_view(values), out);
  }

  // Small squares waste a few values, and save most of the calls.
  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    const Blocks blocks{x.count(), 8};
    for (Index block = 0; block < blocks.count(); ++block) {
      const Rows rows = x.slice(blocks[block]);
      const Matrix<double> square(rows.count(), rows.count());
      evaluate<double>({instructions, rows, rows}, square);
      for (Index i = 0; i < rows.count(); ++i) out[blocks[block].first + i] = square(i, i);
    }
  }

  void differentiate(const Tile& /*tile*/, View<const double> /*weight*/,
                     const Derivatives& into) const override {
    require_main_thread();
    if (into.slopes.data != nullptr && !refuse_slopes_.isNULL()) {
      Rcpp::as<Rcpp::Function>(refuse_slopes_)();
    }
  }

  bool needs_main_thread() const override { return true; }

 private:
  void require_main_thread() const {
    if (std::this_thread::get_id() != owner_) {
      throw std::logic_error("A kernel written in R was called from a worker thread.");
    }
  }

  Rcpp::NumericMatrix gathered(const Rows& rows) const {
    Rcpp::NumericMatrix matrix = new_r_matrix(rows.count(), static_cast<Index>(columns_.size()));
    const View<double> out = as_output(matrix);
    for (Index j = 0; j < out.cols; ++j) rows.gather(columns_[j], 0, out.column(j));
    return matrix;
  }

  std::vector<Index> columns_;
  Rcpp::Function values_;
  Rcpp::RObject refuse_slopes_;
  std::thread::id owner_;
};

KernelPointer as_spectrum(const Rcpp::List& spec) {
  const Rcpp::CharacterVector given = spec["strings"];
  std::vector<std::string_view> strings(given.size());
  for (R_xlen_t i = 0; i < given.size(); ++i) strings[i] = CHAR(STRING_ELT(given, i));
  return spectrum_kernel(Rcpp::as<int>(spec["column"]) - 1, strings, Rcpp::as<int>(spec["length"]));
}

Interpolation as_interpolation(const Rcpp::List& spec) {
  const auto matrix = [&](const char* name) {
    return Matrix<double>::copy_of(as_view(spec[name]));
  };
  return {as_indices(spec["columns"]),
          Rcpp::as<std::vector<double>>(spec["centre"]),
          Rcpp::as<std::vector<double>>(spec["reach"]),
          matrix("powers"),
          matrix("anchors"),
          matrix("lagrange")};
}

}  // namespace

std::vector<Column> columns_of(const Rcpp::List& spec) {
  const std::vector<Index> indices = as_indices(spec["columns"]);
  const std::vector<Index> positions = as_indices(spec["positions"]);
  const Rcpp::NumericVector scales = spec["scales"];
  const Rcpp::NumericVector periods = spec["periods"];
  const Rcpp::LogicalVector categorical = spec["categorical"];
  std::vector<Column> columns;
  for (R_xlen_t j = 0; j < scales.size(); ++j) {
    columns.push_back({indices[j], scales[j], categorical[j] != 0, periods[j], positions[j]});
  }
  if (spec.containsElementNamed("origins")) {
    const Rcpp::NumericVector origins = spec["origins"];
    for (R_xlen_t j = 0; j < origins.size(); ++j) columns.at(j).origin = origins[j];
  }
  for (const auto& [name, field] : {std::pair{"period_positions", &Column::period_position},
                                    std::pair{"stretch_positions", &Column::stretch_position}}) {
    if (!spec.containsElementNamed(name)) continue;
    const std::vector<Index> places = as_indices(spec[name]);
    for (std::size_t j = 0; j < places.size(); ++j) columns.at(j).*field = places[j];
  }
  return columns;
}

std::optional<Profile> profile_named(std::string_view name) {
  constexpr std::pair<std::string_view, Profile> kProfiles[] = {
      {"gaussian", Radial::kGaussian},    {"exponential", Radial::kExponential},
      {"manhattan", Radial::kManhattan},  {"matern32", Radial::kMatern32},
      {"matern52", Radial::kMatern52},    {"cauchy", Radial::kCauchy},
      {"box", Separable::kBox},           {"triangular", Separable::kTriangular},
      {"biweight", Separable::kBiweight}, {"epanechnikov", Separable::kEpanechnikov},
      {"tricube", Separable::kTricube},   {"sinc", Separable::kSinc}};
  for (const auto& [known, profile] : kProfiles) {
    if (name == known) return profile;
  }
  return std::nullopt;
}

std::vector<Warp> as_warps(const Rcpp::List& spec) {
  const Rcpp::List given = spec["warps"];
  std::vector<Warp> warps;
  for (const Index column : as_indices(spec["columns"])) {
    const Rcpp::List one = given.at(warps.size());
    Warp& warp = warps.emplace_back();
    warp.column = column;
    if (one.containsElementNamed("knots")) {
      warp.knots = Rcpp::as<std::vector<double>>(one["knots"]);
      warp.values = Rcpp::as<std::vector<double>>(one["values"]);
      // A line with no fences of its own is level beyond its knots.
      const bool is_fenced = one.containsElementNamed("low");
      warp.low = is_fenced ? Rcpp::as<double>(one["low"]) : warp.knots.front();
      warp.high = is_fenced ? Rcpp::as<double>(one["high"]) : warp.knots.back();
      if (one.containsElementNamed("positions")) {
        warp.changes = Rcpp::as<std::vector<double>>(one["changes"]);
        warp.positions = as_indices(one["positions"]);
        warp.nudge = one["nudge"];
      }
    } else if (one.containsElementNamed("axis")) {
      warp.latitude = Rcpp::as<int>(one["latitude"]) - 1;
      warp.axis = Rcpp::as<int>(one["axis"]) - 1;
    } else if (one.size() > 0) {
      warp.centre = one["centre"];
      warp.width = one["width"];
      warp.multiple = one["multiple"];
      warp.low = one["low"];
      warp.high = one["high"];
    }
  }
  return warps;
}

KernelPointer as_kernel(const Rcpp::List& spec) {
  const auto type = Rcpp::as<std::string>(spec["type"]);
  if (const auto profile = profile_named(type)) {
    const auto* window = std::get_if<Separable>(&*profile);
    if (window != nullptr && spec.containsElementNamed("of_length")) {
      return separable_kernel(*window, columns_of(spec), true);
    }
    return profile_kernel(*profile, columns_of(spec));
  }
  if (type == "linear") return linear_kernel(columns_of(spec));
  if (type == "network") {
    return network_kernel({spec["depth"], spec["bias"], spec["tangent"]}, columns_of(spec));
  }
  if (type == "polyharmonic") {
    return polyharmonic_kernel(spec["power"], spec["multiple"], columns_of(spec));
  }
  if (type == "anchored") return anchored_kernel(parts_of(spec).at(0), as_interpolation(spec));
  if (type == "spectrum") return as_spectrum(spec);
  if (type == "callback") return std::make_shared<CallbackKernel>(spec);
  if (type == "fourier") return fourier_kernel(parts_of(spec).at(0));
  if (type == "monomials") {
    return polynomial_features(columns_of(spec), as_view(spec["powers"]),
                               as_view(spec["loadings"]));
  }
  if (type == "directed") {
    return directed_kernel(parts_of(spec).at(0), as_view(spec["directions"]),
                           Rcpp::as<std::vector<double>>(spec["origin"]));
  }
  if (type == "warped") return warped_kernel(parts_of(spec).at(0), as_warps(spec));
  if (type == "sum") return sum_kernel(parts_of(spec));
  if (type == "product") return product_kernel(parts_of(spec));
  if (type == "exp") return exp_kernel(parts_of(spec).at(0));
  if (type == "normalize") return normalized_kernel(parts_of(spec).at(0));
  if (type == "series") {
    Weight weight;
    if (spec.containsElementNamed("weight_position")) {
      weight.position = Rcpp::as<int>(spec["weight_position"]) - 1;
    }
    if (spec.containsElementNamed("weight_rate")) weight.rate = spec["weight_rate"];
    return series_kernel(parts_of(spec).at(0), Rcpp::as<std::vector<double>>(spec["coefs"]),
                         weight);
  }
  throw std::invalid_argument("There is no kernel of type " + type + ".");
}

}  // namespace kernfit
