// The linearize family turns coordinates into slots: it checks, wraps, clamps, scales and adds.
#ifndef SKATTER_TEMPLATES_CPU_LINEARIZE_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_LINEARIZE_INTERFACE_H_

#include <cstdint>

namespace skatter::internal {

// One coordinate of `count` entries. Slots are int32 or int64, and hold `extent` and `dropped`.
struct LinearizeArgs {
  const void* values;  // Adjacent, of the kernel's dtype.
  const void* bases;   // They may be `slots`.
  void* slots;
  int64_t count;
  int64_t extent;
  int64_t weight;
  int64_t dropped;
  bool wrap;
  bool clamp;
  bool drop;
};

struct LinearizeKernel {
  struct ForSlots {
    // slots[i] = first + i * step.
    void (*count)(void* slots, int64_t count, int64_t first, int64_t step);

    // slots[i] = slots[i - period] + step, from i = period on. A period is at least 16.
    void (*repeat)(void* slots, int64_t count, int64_t period, int64_t step);

    // slots[i] = bases[i] + weight * values[i]. Returns whether any value was out of range once
    // wrapped. Its slot is then `dropped` for good with `drop`, and without `clamp` either the
    // value counts as 0, so that a slot is never out of bounds.
    bool (*add)(const LinearizeArgs&);
  };

  ForSlots narrow;
  ForSlots wide;
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_LINEARIZE_INTERFACE_H_
