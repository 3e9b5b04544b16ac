// A block of a symmetric matrix times a few vectors, in both of its places. The product is bound by
// memory, so each entry is loaded once for all its uses.

template <typename T, int kVectors, int kColumns>
void sweep_both_ways(const BothWays<T>& product, Index first) {
  const auto& [block, down, across, out_down, out_across] = product;
  Vec<T> dots[kColumns][kVectors] = {};
  T scalars[kColumns][kVectors];
  for (int col = 0; col < kColumns; ++col) {
    for (int v = 0; v < kVectors; ++v) scalars[col][v] = across(first + col, v);
  }
  const T* entries = block.column(first);
  const Index step = block.col_step;
  for (Index row = 0; row < block.rows; row += kLanes<T>) {
    const Index left = block.rows - row;
    // Fetches as much of the sweep after next as this turn reads, into an outer cache.
    KERNFIT_UNROLL
    for (Index at = 0; at < kColumns * kLanes<T>; at += 64 / sizeof(T)) {
      __builtin_prefetch(entries + 2 * step * kColumns + kColumns * row + at, 0, 2);
    }
    Vec<T> values[kColumns];
    KERNFIT_UNROLL
    for (int col = 0; col < kColumns; ++col)
      values[col] = load_up_to(entries + col * step + row, left);
    KERNFIT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec<T> given = load_up_to(down.column(v) + row, left);
      Vec<T> sum = load_up_to(out_down.column(v) + row, left);
      KERNFIT_UNROLL
      for (int col = 0; col < kColumns; ++col) {
        dots[col][v] += values[col] * given;
        sum += values[col] * scalars[col][v];
      }
      store_up_to(out_down.column(v) + row, sum, left);
    }
  }
  for (int col = 0; col < kColumns; ++col) {
    for (int v = 0; v < kVectors; ++v) out_across(first + col, v) = sum_lanes<T>(dots[col][v]);
  }
}

template <typename T, int kVectors, int kColumns>
void sweep_all_columns(const BothWays<T>& product) {
  Index first = 0;
  for (; first + kColumns <= product.block.cols; first += kColumns) {
    sweep_both_ways<T, kVectors, kColumns>(product, first);
  }
  for (; first < product.block.cols; ++first) sweep_both_ways<T, kVectors, 1>(product, first);
}

template <typename T>
void multiply_both_ways(const BothWays<T>& product) {
  switch (product.down.cols) {
    case 1:
      return sweep_all_columns<T, 1, 4>(product);
    case 2:
      return sweep_all_columns<T, 2, 4>(product);
    default:
      return sweep_all_columns<T, 3, 3>(product);
  }
}
