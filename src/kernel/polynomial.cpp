#include <stdexcept>
#include <utility>

#include "kernel/learned.h"
#include "linalg/multiply.h"

namespace kernfit {
namespace {

class PolynomialFeatures : public KernelInBothPrecisions<PolynomialFeatures> {
 public:
  PolynomialFeatures(std::vector<Column> columns, View<const double> powers,
                     View<const double> loadings)
      : columns_(std::move(columns)),
        monomials_(powers.rows),
        loadings_(Matrix<double>::copy_of(loadings)) {
    for (Index j = 0; j < powers.cols; ++j) {
      for (Index term = 0; term < powers.rows; ++term) {
        if (powers(term, j) > 0) monomials_[term].push_back({j, static_cast<int>(powers(term, j))});
      }
    }
  }

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    const Matrix<double> monomials(out.rows, loadings_.rows, 1);
    for (Index term = 0; term < monomials.cols; ++term) {
      for (const Power& power : monomials_[term]) times(tile.x, power, monomials.column(term));
    }
    const Matrix<double> values(out.rows, out.cols);
    multiply<double>(tile.instructions, monomials, loadings_of(tile.z), values);
    copy_into(values, out);
  }

  void diagonal(InstructionSet /*instructions*/, const Rows& /*x*/,
                double* /*out*/) const override {
    throw std::invalid_argument("Polynomial features have no diagonal.");
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    if (into.slopes.data == nullptr) return;
    const Matrix<double> coefs(weight.rows, loadings_.rows);
    multiply<double>(tile.instructions, weight, loadings_of(tile.z).transposed(), coefs);
    for (Index term = 0; term < coefs.cols; ++term) {
      for (const Power& lowered : monomials_[term]) {
        const Column& column = columns_[lowered.column];
        if (column.categorical) continue;
        std::vector<double> slopes(coefs.column(term), coefs.column(term) + coefs.rows);
        for (Power power : monomials_[term]) {
          if (power.column == lowered.column) --power.exponent;
          times(tile.x, power, slopes.data());
        }
        for (Index i = 0; i < coefs.rows; ++i) {
          into.slopes(i, column.index) += lowered.exponent * column.scale * slopes[i];
        }
      }
    }
  }

 private:
  struct Power {
    Index column;
    int exponent;
  };

  void times(const Rows& x, Power power, double* values) const {
    const Column& column = columns_[power.column];
    for (Index i = 0; i < x.count(); ++i) {
      if (column.categorical) {
        values[i] *= x(i, column.index) == power.exponent ? 1 : 0;
        continue;
      }
      const double u = (x(i, column.index) - column.origin) * column.scale;
      for (int step = 0; step < power.exponent; ++step) values[i] *= u;
    }
  }

  Matrix<double> loadings_of(const Rows& z) const {
    Matrix<double> chosen(loadings_.rows, z.count());
    for (Index k = 0; k < chosen.cols; ++k) {
      std::copy_n(loadings_.column(static_cast<Index>(z(k, 0)) - 1), chosen.rows, chosen.column(k));
    }
    return chosen;
  }

  std::vector<Column> columns_;
  std::vector<std::vector<Power>> monomials_;
  Matrix<double> loadings_;
};

}  // namespace

KernelPointer polynomial_features(std::vector<Column> columns, View<const double> powers,
                                  View<const double> loadings) {
  return std::make_shared<PolynomialFeatures>(std::move(columns), powers, loadings);
}

}  // namespace kernfit
