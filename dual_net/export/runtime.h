// What XLA's generated code asks of its runtime, for one thread and for this network alone.
//
// It takes the place of the headers that aot.py lists. XLA's own versions take minutes to compile,
// and need Abseil's thread pool and logging, which only libtensorflow_framework.so has.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <unordered_map>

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

// out [m, n] = lhs [m, k] * rhs [k, n]. Either input may be stored transposed.
inline void multiply(float *out, const void *lhs, const void *rhs, Index m, Index n, Index k,
                     bool transpose_lhs, bool transpose_rhs) {
  using Input = Eigen::Map<const Eigen::MatrixXf>;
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

// Lays each board's patches side by side, and multiplies them by the filters.
template <typename Scalar, typename Done>
void EigenConv2D(const void *, Scalar *out, const Scalar *in, const Scalar *filters, Index boards,
                 Index rows, Index cols, Index depth, Index filter_rows, Index filter_cols, Index,
                 Index width, Index out_rows, Index out_cols, Index row_stride, Index col_stride,
                 Index top, Index, Index left, Index, Index dilation_a, Index dilation_b,
                 Index dilation_c, Index dilation_d, Index groups, Done) {
  if (row_stride * col_stride * dilation_a * dilation_b * dilation_c * dilation_d * groups != 1) {
    throw std::invalid_argument("only plain convolutions are supported");
  }
  const Index points = out_rows * out_cols, patch = filter_rows * filter_cols * depth;
  Eigen::MatrixXf patches = Eigen::MatrixXf::Zero(patch, points);  // The padding stays zero.
  for (Index board = 0; board < boards; ++board) {
    for (Index point = 0; point < points; ++point) {
      const Index row = point / out_cols - top, col = point % out_cols - left;
      const Index first = std::max<Index>(0, -col), last = std::min(filter_cols, cols - col);
      for (Index i = std::max<Index>(0, -row); i < std::min(filter_rows, rows - row); ++i) {
        std::copy_n(in + ((board * rows + row + i) * cols + col + first) * depth,
                    (last - first) * depth, &patches((i * filter_cols + first) * depth, point));
      }
    }
    multiply(out + board * points * width, filters, patches.data(), width, points, patch, false,
             false);
  }
}

}  // namespace internal
}  // namespace xla::cpu
