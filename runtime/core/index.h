// Indices as callers give them, and as the steps of an operation pass them on.
#ifndef SKATTER_RUNTIME_CORE_INDEX_H_
#define SKATTER_RUNTIME_CORE_INDEX_H_

#include <cstdint>
#include <span>

#include "runtime/core/status.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

// So that an entry's number fits in 32 bits wherever entries are reordered.
inline constexpr int64_t kMaxEntries = INT32_MAX;

// What to do with values outside [0, bound).
struct IndexPolicy {
  bool may_drop() const { return out_of_range == SKATTER_OUT_OF_RANGE_DROP; }
  bool may_rewrite() const { return wrap_negative || out_of_range != SKATTER_OUT_OF_RANGE_ERROR; }
  // Whether the ids are sure to be sorted once the policy has been applied.
  bool stays_sorted() const { return promised_sorted && !wrap_negative && !may_drop(); }

  bool wrap_negative = false;
  skatter_out_of_range out_of_range = SKATTER_OUT_OF_RANGE_ERROR;
  bool promised_sorted = false;
};

constexpr DType IndexType(bool wide) { return wide ? DType::kInt64 : DType::kInt32; }

// Adjacent int32 or int64 values.
struct Integers {
  // Returns f(the values, as a typed pointer).
  template <typename F>
  auto Visit(F f) const {
    return wide ? f(static_cast<const int64_t*>(data)) : f(static_cast<const int32_t*>(data));
  }
  int64_t operator[](int64_t i) const {
    return Visit([i](const auto* values) -> int64_t { return values[i]; });
  }
  const void* At(int64_t i) const {
    return Visit([i](const auto* values) -> const void* { return values + i; });
  }
  DType dtype() const { return IndexType(wide); }

  const void* data = nullptr;
  bool wide = false;
};

// Replaces each of `positions` by the value there.
inline void LookUp(Integers values, int64_t* positions, int64_t count) {
  values.Visit([=](const auto* typed) {
    for (int64_t i = 0; i < count; ++i) positions[i] = typed[positions[i]];
  });
}

// A checked index. Each value is in [0, bound), or is `bound` if its entry is dropped, so that a
// sort puts those last. The flags err on the safe side: a dry run sets them from the options alone.
//
// A borrowed index is still in the caller's memory, where another thread may change it after its
// check. A step must then bound each value that it reads, and take `sorted` as a hint.
struct Indices {
  // The greatest value that it may hold.
  int64_t last() const { return may_drop ? bound : bound - 1; }

  Integers values;
  int64_t size = 0;
  int64_t bound = 0;
  bool may_drop = false;
  bool sorted = false;
  bool borrowed = false;
};

// The bytes of each value, where an index has to be rewritten.
constexpr int64_t ResolvedSize(int64_t bound) { return bound <= INT32_MAX ? 4 : 8; }

// Segment s is the positions from offsets[s] up to offsets[s + 1], all within [0, entries].
// Position p holds the entry order[p], or with no order the entry p.
struct Groups {
  Integers offsets;
  const int32_t* order = nullptr;
  int64_t segments = 0;
  int64_t entries = 0;

  // The rest spares a GPU launches, since its host cannot look at the offsets.
  int64_t longest = INT64_MAX;      // No segment has more entries.
  bool has_outsiders = true;        // Whether some entries may be in no segment.
  const int64_t* owners = nullptr;  // As in Cuts, if they have been found with the offsets.

  // If set, the offsets tell only how many entries each segment has, and not which.
  bool has_only_sizes = false;
};

// Says that groups are only for the gradient of this fold, so that a device may spare the sort.
struct ForGradient {
  Op op;
  int64_t row_bytes;
};

// The groups of an index, which may leave out values that do not occur.
struct SparseGroups {
  Groups groups;
  Integers destinations;  // The value of each group. Null: group s has the value s.
};

// All that a skatter_plan holds.
struct Plan {
  Indices ids;
  Groups groups;
  Footprint storage;
};

// The parts of a plan's storage.
struct PlanStorage {
  int32_t* offsets = nullptr;
  int32_t* order = nullptr;
  void* ids = nullptr;

  // Only on CUDA.
  void* gate = nullptr;
  int64_t* owners = nullptr;
};

// An argument that is an index tensor, a plan in its place, or absent.
struct IndexArgument {
  bool given() const { return is_plan || tensor.given(); }
  int64_t size() const { return is_plan ? plan.ids.size : tensor.size; }
  Footprint footprint() const { return is_plan ? plan.storage : tensor.footprint; }

  Tensor tensor;
  bool is_plan = false;
  Plan plan;
};

Status ReadIndexPolicy(int32_t wrap_negative, int32_t out_of_range, IndexPolicy* policy);

// Reads an int32 or int64 tensor.
Status ReadIntegers(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor);

// The same, for one with one axis and at most `max_size` values.
Status ReadIndexTensor(const char* name, const DLTensor* given, Purpose purpose, Tensor* tensor,
                       int64_t max_size = kMaxEntries);

Status ReadIndexArgument(const char* name, skatter_index given, Purpose purpose,
                         IndexArgument* argument);

Status CheckNumSegments(int64_t num_segments);

// Of a plan that is known to be genuine.
Indices IdsOf(const skatter_plan& plan);

// `order` is the plan's whole order, which plan.groups leaves out if it is the identity.
skatter_plan ExportPlan(const Plan& plan, const int32_t* order);

// Faults in the data, worded the same whichever device finds them.
Status IndexOutOfRange(const char* name, std::span<const int64_t> position, int64_t value,
                       int64_t bound, bool wrap_negative);
Status OffsetOutOfRange(const char* name, int64_t position, int64_t value, int64_t entries);
Status OffsetsDecrease(const char* name, int64_t position, int64_t value, int64_t previous);
Status NotSorted(const char* name, int64_t position, int64_t value, int64_t previous);
Status ChangedDuringCall(const char* name);
Status ZeroDivisor(const char* name, int64_t entry);
Status FailedPlan(const char* name);

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_INDEX_H_
