#include "kernel/learned.h"
#include "linalg/multiply.h"

namespace kernfit {
namespace {

class DirectedKernel : public KernelInBothPrecisions<DirectedKernel> {
 public:
  DirectedKernel(KernelPointer part, View<const double> directions, std::vector<double> origin)
      : part_(std::move(part)),
        directions_(Matrix<double>::copy_of(directions)),
        origin_(std::move(origin)) {}

  template <typename T>
  void evaluate(const Tile& tile, View<T> out) const {
    const Matrix<double> x = project(tile.instructions, tile.x);
    const Matrix<double> z = project(tile.instructions, tile.z);
    part_->fill({tile.instructions, Rows::all(x), Rows::all(z)}, out);
  }

  void diagonal(InstructionSet instructions, const Rows& x, double* out) const override {
    part_->diagonal(instructions, Rows::all(project(instructions, x)), out);
  }

  void differentiate(const Tile& tile, View<const double> weight,
                     const Derivatives& into) const override {
    const Matrix<double> x = project(tile.instructions, tile.x);
    const Matrix<double> z = project(tile.instructions, tile.z);
    const Matrix<double> slopes(x.rows, x.cols, 0);
    part_->differentiate({tile.instructions, Rows::all(x), Rows::all(z)}, weight,
                         {slopes, into.log_parameters});
    if (into.slopes.data == nullptr) return;
    multiply<double>(tile.instructions, slopes, directions_.transposed(), into.slopes,
                     Update::kAdd);
  }

 private:
  Matrix<double> project(InstructionSet instructions, const Rows& rows) const {
    const Matrix<double> centred(rows.count(), directions_.rows);
    for (Index j = 0; j < centred.cols; ++j) rows.gather(j, origin_[j], centred.column(j));
    Matrix<double> projected(rows.count(), directions_.cols);
    multiply<double>(instructions, centred, directions_, projected);
    return projected;
  }

  KernelPointer part_;
  Matrix<double> directions_;
  std::vector<double> origin_;
};

}  // namespace

KernelPointer directed_kernel(KernelPointer part, View<const double> directions,
                              std::vector<double> origin) {
  return std::make_shared<DirectedKernel>(std::move(part), directions, std::move(origin));
}

}  // namespace kernfit
