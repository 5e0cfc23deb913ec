// The num_segments keyword of the operations that take ids or offsets.
#ifndef SKATTER_PYTHON_NATIVE_NUM_SEGMENTS_H_
#define SKATTER_PYTHON_NATIVE_NUM_SEGMENTS_H_

#include <cstdint>

#include "python/native/calls.h"
#include "python/native/options.h"
#include "python/native/placement.h"

namespace skatter::python {

// The value for the C ABI, where 0 beside offsets or a plan means the number that they imply. The
// other fields of `options` are set. Inferring it reads all the ids, so check_shapes() comes first,
// and raises if the call would be refused whatever they hold.
template <typename Options, typename CheckShapes>
int64_t ParseNumSegments(const Placement& place, nb::handle num_segments, const Options& options,
                         CheckShapes check_shapes) {
  if (num_segments.is_none()) {
    if (options.ids.tensor == nullptr || options.offsets != nullptr) return 0;
    if (options.wrap_negative || options.out_of_range == SKATTER_OUT_OF_RANGE_CLAMP) {
      Raise(PyExc_ValueError, "num_segments is needed with wrap_negative or out_of_range='clamp'");
    }
    check_shapes();
    if (place.cuda() != nullptr) {
      place.cuda()->RequireWaiting("inferring num_segments", "num_segments");
    }
    int64_t inferred = 0;
    place.RunWith({SKATTER_WORKSPACE_ALIGNMENT}, skatter_infer_num_segments, options.ids.tensor,
                  &inferred);
    return inferred;
  }

  // The C ABI cannot tell an explicit 0 from none.
  const int64_t given = ParseInt64(num_segments, "num_segments");
  const skatter_plan* plan = options.ids.plan;
  const DLTensor* offsets = options.offsets;
  const int64_t implied = plan != nullptr                            ? plan->num_segments
                          : offsets != nullptr && offsets->ndim == 1 ? offsets->shape[0] - 1
                                                                     : 0;
  if (given == 0 && implied > 0) {
    Raise(PyExc_ValueError, "num_segments is 0, but there are %ld segments in %s", implied,
          plan != nullptr ? "the plan" : "offsets");
  }
  return given;
}

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_NUM_SEGMENTS_H_
