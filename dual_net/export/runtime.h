// What XLA's generated code asks of its runtime, for one thread and for float32 alone.
//
// It takes the place of the headers that aot.py lists. XLA's own versions take minutes to compile,
// and need Abseil's thread pool and logging, which only libtensorflow_framework.so has.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <unordered_map>
#include <vector>

#include "Eigen/Core"
#include "absl/base/optimization.h"

#define CHECK(condition) ((condition) ? void() : std::abort())

namespace absl {

template <typename Key, typename Value>
using flat_hash_map = std::unordered_map<Key, Value>;

// All work is done by the time that a call returns, so there is nothing to wait for.
struct Notification {
  void Notify() {}
  void WaitForNotification() {}
};

struct BlockingCounter {
  explicit BlockingCounter(int) {}
  void DecrementCount() {}
  void Wait() {}
};

}  // namespace absl

namespace tensorflow {

using int32 = int32_t;
using std::string;

}  // namespace tensorflow

namespace Eigen {
struct ThreadPoolDevice;
}

namespace xla {

struct ExecutableRunOptions {
  void set_intra_op_thread_pool(const void *) {}
  const void *intra_op_thread_pool() const { return nullptr; }
};

}  // namespace xla

namespace xla::cpu {

struct RngState {  // Inference draws no random numbers.
  explicit RngState(int64_t) {}
};

namespace internal {

using Index = Eigen::Index;
using Matrix = Eigen::Map<Eigen::MatrixXf>;  // column-major
using Input = Eigen::Map<const Eigen::MatrixXf>;

// out [m, n] = lhs [m, k] * rhs [k, n]. Either input may be stored transposed.
inline void multiply(float *out, const void *lhs, const void *rhs, Index m, Index n, Index k,
                     bool transpose_lhs, bool transpose_rhs) {
  Input a(static_cast<const float *>(lhs), transpose_lhs ? k : m, transpose_lhs ? m : k);
  Input b(static_cast<const float *>(rhs), transpose_rhs ? n : k, transpose_rhs ? k : n);
  Eigen::MatrixXf turned_a, turned_b;
  if (transpose_lhs) turned_a = a.transpose();
  if (transpose_rhs) turned_b = b.transpose();
  Matrix(out, m, n).noalias() = Input(transpose_lhs ? turned_a.data() : a.data(), m, k) *
                                Input(transpose_rhs ? turned_b.data() : b.data(), k, n);
}

template <typename Lhs, typename Rhs, typename Out, typename Done>
void TypedMatMul(const void *, void *out, const void *lhs, const void *rhs, Index m, Index n,
                 Index k, bool transpose_lhs, bool transpose_rhs, Done) {
  multiply(static_cast<float *>(out), lhs, rhs, m, n, k, transpose_lhs, transpose_rhs);
}

// How a convolution moves along the rows, or along the columns.
struct Axis {
  Index size;
  Index stride;
  Index padding_before;
  Index input_spacing;   // above 1 in a transposed convolution
  Index filter_spacing;  // above 1 in a dilated one

  // The input line under the filter's line `tap` for the output line `out`, or -1 if there is none.
  Index source(Index out, Index tap) const {
    const Index spread = out * stride + tap * filter_spacing - padding_before;
    if (spread < 0 || spread % input_spacing != 0) return -1;
    const Index line = spread / input_spacing;
    return line < size ? line : -1;
  }
};

// For each output point and each tap of the filter, the input point that it reads, or -1.
inline std::vector<Index> source_points(const Axis &down, const Axis &across, Index out_rows,
                                        Index out_cols, Index filter_rows, Index filter_cols) {
  std::vector<Index> sources;
  for (Index out_row = 0; out_row < out_rows; ++out_row) {
    for (Index out_col = 0; out_col < out_cols; ++out_col) {
      for (Index tap_row = 0; tap_row < filter_rows; ++tap_row) {
        const Index row = down.source(out_row, tap_row);
        for (Index tap_col = 0; tap_col < filter_cols; ++tap_col) {
          const Index col = across.source(out_col, tap_col);
          sources.push_back(row < 0 || col < 0 ? -1 : row * across.size + col);
        }
      }
    }
  }
  return sources;
}

// Lays each board's patches side by side, and multiplies them by the filters. Each group of
// `group_depth` input channels has its own share of the `width` filters.
template <typename Scalar, typename Done>
void EigenConv2D(const void *, Scalar *out, const Scalar *in, const Scalar *filters, Index boards,
                 Index rows, Index cols, Index depth, Index filter_rows, Index filter_cols,
                 Index group_depth, Index width, Index out_rows, Index out_cols, Index row_stride,
                 Index col_stride, Index top, Index, Index left, Index, Index input_row_spacing,
                 Index input_col_spacing, Index filter_row_spacing, Index filter_col_spacing,
                 Index groups, Done) {
  const Axis down{rows, row_stride, top, input_row_spacing, filter_row_spacing};
  const Axis across{cols, col_stride, left, input_col_spacing, filter_col_spacing};
  const auto sources = source_points(down, across, out_rows, out_cols, filter_rows, filter_cols);
  const Index points = out_rows * out_cols;
  const Index patch = filter_rows * filter_cols * group_depth;
  const Index group_width = width / groups;
  const Input weights(filters, width, patch);

  Eigen::MatrixXf patches = Eigen::MatrixXf::Zero(patch, points);  // The padding stays zero.
  for (Index board = 0; board < boards; ++board) {
    Matrix result(out + board * points * width, width, points);
    for (Index group = 0; group < groups; ++group) {
      const Scalar *channels = in + board * rows * cols * depth + group * group_depth;
      for (size_t tap = 0; tap < sources.size(); ++tap) {
        if (sources[tap] < 0) continue;
        std::copy_n(channels + sources[tap] * depth, group_depth,
                    patches.data() + tap * group_depth);
      }
      result.middleRows(group * group_width, group_width).noalias() =
          weights.middleRows(group * group_width, group_width) * patches;
    }
  }
}

}  // namespace internal
}  // namespace xla::cpu
