#include "linalg/sparse.h"

namespace kernfit {

void cross_multiply(const Runtime& runtime, const SparseRows& left, const SparseRows& right,
                    View<double> out) {
  set_all(out, 0);
  const Index entries = left.values.cols;
  // Any two tasks may add to the same cell, so they take turns.
  parallel_for(runtime.on_main_thread(), entries * right.values.cols, [&](Index task) {
    const Index first = task % entries;
    const Index second = task / entries;
    for (Index i = 0; i < left.values.rows; ++i) {
      out(left.column(i, first), right.column(i, second)) +=
          left.values(i, first) * right.values(i, second);
    }
  });
}

}  // namespace kernfit
