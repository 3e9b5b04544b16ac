#pragma once

#include <algorithm>
#include <type_traits>

#include "runtime/buffer.h"
#include "runtime/index.h"

namespace kernfit {

// A window on someone else's matrix. Columns are contiguous unless it has been transposed.
template <typename T>
struct View {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index col_step = 0;
  Index row_step = 1;

  T& operator()(Index row, Index col) const { return data[row * row_step + col * col_step]; }
  T* column(Index col) const { return data + col * col_step; }

  View block(Range in_rows, Range in_cols) const {
    return {data + in_rows.first * row_step + in_cols.first * col_step, in_rows.count,
            in_cols.count, col_step, row_step};
  }
  View row_block(Range in_rows) const { return block(in_rows, {0, cols}); }
  View col_block(Range in_cols) const { return block({0, rows}, in_cols); }
  // The same values as one column where they are contiguous, so that a short loop starts once.
  View joined() const {
    return col_step == rows ? View{data, rows * cols, 1, rows * cols, 1} : *this;
  }
  View transposed() const { return {data, cols, rows, row_step, col_step}; }

  template <typename U = T, typename = std::enable_if_t<!std::is_const_v<U>>>
  operator View<const U>() const {
    return {data, rows, cols, col_step, row_step};
  }
};

// As a parameter, it takes a View<T> too, because T is deduced from the other arguments.
template <typename T>
using ConstView = View<const typename std::remove_const<T>::type>;

template <typename T>
void set_all(View<T> target, typename std::remove_const<T>::type value) {
  for (Index col = 0; col < target.cols; ++col) {
    for (Index row = 0; row < target.rows; ++row) target(row, col) = value;
  }
}

inline void add_column_sums(View<const double> values, double* totals) {
  for (Index col = 0; col < values.cols; ++col) {
    for (Index row = 0; row < values.rows; ++row) totals[col] += values(row, col);
  }
}

// Converts between precisions, and transposes when given a transposed view.
template <typename From, typename To>
void copy_into(View<From> source, View<To> target) {
  if (source.row_step == 1 && target.row_step == 1) {
    for (Index col = 0; col < source.cols; ++col) {
      std::copy_n(source.column(col), source.rows, target.column(col));
    }
    return;
  }
  // Narrow strips keep the strided side of a transposition in cache.
  const Blocks strips{source.rows, 16};
  for (Index strip = 0; strip < strips.count(); ++strip) {
    const Range rows = strips[strip];
    for (Index col = 0; col < source.cols; ++col) {
      for (Index row = rows.first; row < rows.end(); ++row) {
        target(row, col) = static_cast<To>(source(row, col));
      }
    }
  }
}

// An owned matrix with contiguous columns, uninitialised unless given a value.
template <typename T>
class Matrix : public View<T> {
 public:
  Matrix() = default;
  Matrix(Index row_count, Index col_count) : storage_(row_count * col_count) {
    static_cast<View<T>&>(*this) = {storage_.data(), row_count, col_count, row_count, 1};
  }
  Matrix(Index row_count, Index col_count, T value) : Matrix(row_count, col_count) {
    std::fill_n(this->data, row_count * col_count, value);
  }

  template <typename From>
  static Matrix copy_of(View<From> source) {
    Matrix copy(source.rows, source.cols);
    copy_into(source, copy);
    return copy;
  }

  Index size() const { return this->rows * this->cols; }

 private:
  Buffer<T> storage_;
};

}  // namespace kernfit
