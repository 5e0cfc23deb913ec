// Each device's methods, and the private hook that forces them.
//
// A step with several methods has a choice.h in its folder, with a pure function from the facts of
// a call and the tuning table to a Choice. All the methods of a step give the same bits.
#ifndef SKATTER_RUNTIME_CORE_METHODS_H_
#define SKATTER_RUNTIME_CORE_METHODS_H_

#include <bit>
#include <cstdint>

namespace skatter::internal {

enum class Method : uint8_t {
  kScatterSerial,
  kScatterAccumulate,
  kScatterPrivatize,
  kScatterRadixPartition,
  kScatterLastWriter,
  kScatterAssignThenFold,
  kScatterOwnerComputes,
  kScatterSortAndFold,

  kGroupSearch,
  kGroupHistogram,
  kGroupCountingSort,
  kGroupBucketSort,
  kGroupRadixSort,

  kGatherSerial,
  kGatherTiles,
  kGatherLines,
  kGatherStaged,
  kGatherBands,

  kFoldSerial,
  kFoldBatches,
  kFoldHeads,
  kFoldPipeline,

  kGradientTerms,
  kGradientScalars,
  kGradientRuns,

  kSoftmaxGroups,
  kSoftmaxPartition,

  kUniqueDirect,
  kUniqueHash,
  kUniquePartitionedHash,
  kUniqueSort,

  kCudaScatterAtomics,
  kCudaScatterLastWriter,
  kCudaScatterSortValues,
  kCudaScatterSortEntries,

  kCudaGroupSearch,
  kCudaGroupOneBlock,
  kCudaGroupRadixSort,
};

// As the trace shows them, in the order above.
inline constexpr const char* kMethodNames[] = {
    "scatter.serial",
    "scatter.accumulate",
    "scatter.privatize",
    "scatter.radix_partition",
    "scatter.last_writer",
    "scatter.assign_then_fold",
    "scatter.owner_computes",
    "scatter.sort_and_fold",
    "group.search",
    "group.histogram",
    "group.counting_sort",
    "group.bucket_sort",
    "group.radix_sort",
    "gather.serial",
    "gather.tiles",
    "gather.lines",
    "gather.staged",
    "gather.bands",
    "fold.serial",
    "fold.batches",
    "fold.heads",
    "fold.pipeline",
    "gradient.terms",
    "gradient.scalars",
    "gradient.runs",
    "softmax.groups",
    "softmax.partition",
    "unique.direct",
    "unique.hash",
    "unique.partitioned_hash",
    "unique.sort",
    "cuda_scatter.atomics",
    "cuda_scatter.last_writer",
    "cuda_scatter.sort_values",
    "cuda_scatter.sort_entries",
    "cuda_group.search",
    "cuda_group.one_block",
    "cuda_group.radix_sort",
};

constexpr const char* Name(Method method) { return kMethodNames[static_cast<int>(method)]; }

class MethodSet {
 public:
  constexpr MethodSet() = default;
  constexpr MethodSet(Method only) { Add(only); }

  constexpr MethodSet& Add(Method method, bool condition = true) {
    bits_ |= uint64_t{condition} << static_cast<int>(method);
    return *this;
  }
  constexpr bool Has(Method method) const { return (bits_ >> static_cast<int>(method) & 1) != 0; }

  // The first method that is in both sets, or else `otherwise`.
  constexpr Method FirstIn(MethodSet other, Method otherwise) const {
    const uint64_t both = bits_ & other.bits_;
    return both != 0 ? static_cast<Method>(std::countr_zero(both)) : otherwise;
  }

 private:
  uint64_t bits_ = 0;
};

struct Choice {
  Method fastest;
  MethodSet applicable;  // Those that can do the step, within the workspace that they declare.
};

// For tests and benchmarks: from now on, every thread takes one of these methods wherever it
// applies. A workspace that was measured before may be too small afterwards.
void ForceMethods(MethodSet methods);
MethodSet ForcedMethods();

// The method to run: a forced one if it applies, and otherwise the fastest.
inline Method Pick(const Choice& choice) {
  return ForcedMethods().FirstIn(choice.applicable, choice.fastest);
}

// The CPU's serial scatter and gather are tried before the step's other methods are weighed.
// Returns whether `serial` is to run, where `last` is the step's last method.
bool PicksSerial(Method serial, Method last, bool is_fastest);

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_METHODS_H_
