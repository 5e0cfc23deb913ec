// Faults in the data, as kernels record them.
#ifndef SKATTER_TEMPLATES_CUDA_FAULT_H_
#define SKATTER_TEMPLATES_CUDA_FAULT_H_

#include <cstddef>
#include <cstdint>

#include "templates/cuda/layout.h"

namespace skatter::internal::cuda {

enum class FaultKind : int32_t {
  kIndex,            // `detail` is the bound.
  kWrappedIndex,     // So it is here.
  kCoordinate,       // It is the extent, or 0 if that is not known.
  kOffset,           // It is the number of entries.
  kOffsetsDecrease,  // It is the value before.
  kNotSorted,        // So it is here.
  kZeroDivisor,
  kFailedPlan,
};

// The skatter_code of a fault.
constexpr int32_t CodeOf(FaultKind kind) {
  constexpr int32_t kInvalidArgument = 1;
  constexpr int32_t kIndexOutOfRange = 3;
  constexpr int32_t kDivisionByZero = 5;
  if (kind == FaultKind::kZeroDivisor) return kDivisionByZero;
  return kind < FaultKind::kOffsetsDecrease ? kIndexOutOfRange : kInvalidArgument;
}

// What a skatter_status_record holds. It has all that the message needs, since the host may not
// see it until long after the call.
struct Fault {
  int32_t code;
  char argument[20];
  int64_t position;
  int64_t value;

  int64_t detail;
  FaultKind kind;
  int32_t rank;  // `position` is row-major in these extents.
  uint32_t extents[kMaxRank];
};

// The first fault that one block of a check has found.
struct Finding {
  static constexpr uint64_t kClean = UINT64_MAX;

  uint64_t flaw;  // A number that is least for the first fault, or kClean.
  int64_t position;
  int64_t value;
  int64_t detail;
  FaultKind kind;
};

// The state of one call's checks. A workspace may hold anything, so the gate is *opened* by the
// first check's verdict, or by an earlier launch that zeroes it.
struct Gate {
  uint32_t failed;           // See Queue.
  uint32_t finished_blocks;  // Of the check that is running.
};

struct Bytes {
  std::byte* data;
  int64_t size;
};

// What one check reports to.
struct Guard {
  static constexpr int kMaxOutputs = 6;

  Gate* gate = nullptr;         // Null if the options leave nothing to refuse.
  Finding* findings = nullptr;  // One for each block.
  int blocks = 0;
  Fault* record = nullptr;  // The caller's.
  Fault fault = {};         // The argument, its extents, and the kind of the likeliest fault.
  Bytes zeroed[kMaxOutputs] = {};  // The outputs that a fault fills with zeros.
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FAULT_H_
