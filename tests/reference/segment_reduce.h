// segment_reduce as plain loops. It shares no code with the library.
#ifndef SKATTER_TESTS_REFERENCE_SEGMENT_REDUCE_H_
#define SKATTER_TESTS_REFERENCE_SEGMENT_REDUCE_H_

#include <cstdint>

#include "skatter.h"
#include "tests/support/array.h"

namespace skatter::test {

// As skatter_segment_reduce_options.
struct SegmentArgs {
  Array data = {};
  Array ids = {};
  int64_t num_segments = 0;
  Array offsets = {};
  Array rows = {};
  Array weights = {};
  Array empty_value = {};
  skatter_reduce reduce = SKATTER_REDUCE_SUM;
  int32_t axis = 0;
  bool return_arg = false;
  bool wrap_negative = false;
  skatter_out_of_range out_of_range = SKATTER_OUT_OF_RANGE_ERROR;
  bool ids_sorted = false;
  double correction = 0;
  bool to_float32 = false;
  Array scale = {};
  Array bias = {};

  DType out_dtype() const { return to_float32 ? kFloat32 : data.dtype(); }
};

struct SegmentResult {
  Array out;
  Array arg;         // Only with `return_arg`.
  Array exact = {};  // From the reference, for logsumexp: the mathematical values, as float64.
};

namespace reference {

Dims SegmentReduceShape(const SegmentArgs& args);

// `args` must be valid.
SegmentResult SegmentReduce(const SegmentArgs& args);

}  // namespace reference
}  // namespace skatter::test

#endif  // SKATTER_TESTS_REFERENCE_SEGMENT_REDUCE_H_
