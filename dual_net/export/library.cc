// The C interface of library.h, over the class that XLA generates.

#include <cstring>

#pragma GCC visibility push(default)
#include "library.h"
#pragma GCC visibility pop

#include "xla_output/network.h"

// The part of XLA's runtime that lays out the buffers.
#include "tensorflow/compiler/tf2xla/allocator.cc"
#include "tensorflow/compiler/tf2xla/xla_compiled_cpu_function.cc"

static void copy(void *to, const void *from, size_t bytes) {
  if (to) std::memcpy(to, from, bytes);
}

int run(const uint8_t *planes, const float *komi, float *policy_logits, float *value, float *score,
        float *ownership) try {
  thread_local Network net;
  copy(net.arg_feed_planes_data(), planes, net.arg_feed_planes_size());
  copy(net.arg_feed_komi_data(), komi, net.arg_feed_komi_size());
  if (!net.Run()) return 1;
  copy(policy_logits, net.result_fetch_policy_logits_data(), net.result_fetch_policy_logits_size());
  copy(value, net.result_fetch_value_data(), net.result_fetch_value_size());
  copy(score, net.result_fetch_score_data(), net.result_fetch_score_size());
  copy(ownership, net.result_fetch_ownership_data(), net.result_fetch_ownership_size());
  return 0;
} catch (...) {
  return 1;
}

int minigo_interface_version(void) { return 1; }
int minigo_batch_size(void) { return MINIGO_BATCH_SIZE; }
int minigo_board_size(void) { return MINIGO_BOARD_SIZE; }
const char *minigo_input_features(void) { return MINIGO_INPUT_FEATURES; }
