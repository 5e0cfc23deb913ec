// Each of CUDA's methods, forced and as it is chosen. The mirror holds them to the CPU's bits. The
// tests of the fold family's rows force the atomic updates for each reduction and dtype.
#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "templates/cuda/tuning.h"
#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/random.h"
#include "tests/support/scatter_call.h"
#include "tests/support/segment_call.h"
#include "tests/support/trace.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

using internal::cuda::Tuning;

constexpr auto kDrop = SKATTER_OUT_OF_RANGE_DROP;
constexpr int64_t kBlockEntries = Tuning::Group::kBlockEntries;
constexpr std::string_view kRadixSort = "cuda_group.radix_sort";

// The counts end inside a warp, a chunk and a thread's registers. The bounds take 1 to 3 passes,
// and the last leaves the offsets to a launch of their own.
TEST(CudaMethods, OneBlockSortsEachCountAndWidthOfKey) {
  const MustRun method("cuda_group.one_block");
  Random random(1);
  for (const int64_t count :
       {int64_t{1}, int64_t{33}, int64_t{129}, int64_t{4097}, kBlockEntries}) {
    for (const int64_t bound : {int64_t{1}, int64_t{128}, int64_t{129}, kBlockEntries + 1}) {
      const Array ids = Indices(SkewedIndices(random, count, bound + 1), random.Pick(kIndexDTypes));
      EXPECT_TRUE(IsOk(Plan(ids, bound, {.out_of_range = kDrop}).status()));
    }
  }
}

TEST(CudaMethods, EachGroupingReportsTheFirstFault) {
  for (const std::string_view method : MethodsOf("cuda_group.")) {
    const WithMethod forced(method);
    std::vector<int64_t> ids(6000, 2);
    ids[5999] = 9, ids[4500] = 8, ids[1100] = 7, ids[3] = 1;
    const SegmentArgs args = {.data = Broadcast(kFloat32, {6000, 2}, 1),
                              .ids = Indices(ids),
                              .num_segments = 3,
                              .ids_sorted = true};
    EXPECT_TRUE(IsRefused(SegmentCall(args), SKATTER_INDEX_OUT_OF_RANGE, {"ids[1100] is 7"}));
  }
}

// Runs of several lengths, some longer than a block of the fold, and then the dropped entries.
TEST(CudaMethods, EachSortGivesSparseGroups) {
  Random random(2);
  std::vector<int64_t> index = SortedIdsOf({1, 0, 600, 2, 0, 0, 257, 1, 40});
  for (int64_t& slot : index) slot = slot == 8 ? -1 : 300 * slot;
  random.Shuffle(index);
  for (const std::string_view method : {kRadixSort, std::string_view("cuda_group.one_block")}) {
    const WithMethod forced(method);
    for (const skatter_reduce reduce : {SKATTER_REDUCE_SUM, SKATTER_REDUCE_ASSIGN}) {
      ScatterArgs args = RandomScatter(random, kFloat64, reduce, 3000, {2}, index);
      args.at.out_of_range = kDrop;
      EXPECT_TRUE(ScatterMatchesReference(args));
      EXPECT_TRUE(ScatterMatchesReference(args, {.plan = true}));
    }
  }
}

TEST(CudaMethods, ValuesRideThroughTheSort) {
  const Forced forced({kRadixSort, "cuda_scatter.sort_values"});
  Random random(3);
  for (const DType dtype : {kFloat32, kBFloat16, kInt8}) {
    for (const skatter_reduce reduce : ScatterReductions(dtype)) {
      if (reduce == SKATTER_REDUCE_ASSIGN) continue;
      const MustRun method("cuda_scatter.sort_values");
      const int64_t slots = random.Pick({5, 4000});
      ScatterArgs args =
          RandomScatter(random, dtype, reduce, slots, {}, SkewedIndices(random, 900, slots + 1));
      args.at.out_of_range = kDrop;
      EXPECT_TRUE(ScatterMatchesReference(args));
    }
  }
  const MustRun method("cuda_scatter.sort_values");
  // The updates' axes do not fuse, so each is found by its row.
  EXPECT_TRUE(ScatterMatchesReference(
      {RandomArray(random, kFloat32, {3, 4}, Values::kMixed),
       {.form = Form::kElements,
        .index = Indices(UniformIndices(random, 1200, 4)).View({3, 400}),
        .axis = 1},
       RandomArray(random, kFloat32, {3, 400}, Values::kMixed).WithStrides({1, 3}),
       SKATTER_REDUCE_SUM}));
  for (const skatter_reduce reduce : {SKATTER_REDUCE_MEAN, SKATTER_REDUCE_STD}) {
    EXPECT_TRUE(MatchesReference({.data = RandomArray(random, kFloat16, {1, 700}, Values::kFactors),
                                  .ids = Indices(SkewedIndices(random, 700, 6)),
                                  .num_segments = 7,
                                  .reduce = reduce,
                                  .axis = 1}));
  }
}

TEST(CudaMethods, TheLastWriterIsFoundAtomically) {
  const WithMethod method("cuda_scatter.last_writer");
  Random random(4);
  // More slots than a block's cache has places, and entries for several blocks.
  constexpr int64_t kSlots = 3 * Tuning::Atomics::kCachedCells;
  for (const Dims& slice : {Dims{}, Dims{3}}) {
    ScatterArgs args = RandomScatter(random, kInt16, SKATTER_REDUCE_ASSIGN, kSlots, slice,
                                     UniformIndices(random, kSlots, kSlots + 50));
    args.at.out_of_range = kDrop;
    EXPECT_TRUE(ScatterMatchesReference(args));
  }
}

// A cell that stays zero may or may not have had entries.
TEST(CudaMethods, AtomicsTellAnEmptySlotFromANeutralOne) {
  const WithMethod method("cuda_scatter.atomics");
  for (const auto& [reduce, values] :
       {std::pair(SKATTER_REDUCE_SUM, std::vector<Number>{5, -5, 0, 1}),
        std::pair(SKATTER_REDUCE_MAX, std::vector<Number>{INT32_MIN, INT32_MIN, 0, 1}),
        std::pair(SKATTER_REDUCE_MIN, std::vector<Number>{INT32_MAX, INT32_MAX, 0, 1})}) {
    const Array ids = Indices({0, 0, 2, 3});
    const Array data = Vector(kInt32, values);
    EXPECT_TRUE(ScatterMatchesReference(
        {Vector(kInt32, {7, 7, 7, 7}), {.index = ids}, data, reduce, /*include_self=*/false}));
    EXPECT_TRUE(MatchesReference({.data = data,
                                  .ids = ids,
                                  .num_segments = 4,
                                  .empty_value = Vector(kInt32, {9}),
                                  .reduce = reduce}));
  }
}

TEST(CudaMethods, AtomicsWriteNothingAfterAFault) {
  for (const skatter_reduce reduce : {SKATTER_REDUCE_MAX, SKATTER_REDUCE_ASSIGN}) {
    const WithMethod method(reduce == SKATTER_REDUCE_MAX ? "cuda_scatter.atomics"
                                                         : "cuda_scatter.last_writer");
    Random random(5);
    std::vector<int64_t> index = UniformIndices(random, 9000, 50);
    index[8000] = index[5000] = 50;
    ScatterCall call(RandomScatter(random, kFloat32, reduce, 50, {}, index));
    EXPECT_TRUE(IsError(call.RunGuarded(), SKATTER_INDEX_OUT_OF_RANGE, {"index[5000] is 50"}));
    EXPECT_TRUE(call.out.IsUntouched());
  }
}

struct Shape {
  skatter_reduce reduce;
  DType dtype;
  int64_t entries;
  int64_t width;
  int64_t slots;
  std::string_view method;
};

ScatterArgs ArgsOf(Random& random, const Shape& shape) {
  return RandomScatter(random, shape.dtype, shape.reduce, shape.slots, {shape.width},
                       UniformIndices(random, shape.entries, shape.slots));
}

TEST(CudaMethods, AreChosenByShape) {
  constexpr int64_t kMany = kBlockEntries + 1;
  const Shape shapes[] = {
      {SKATTER_REDUCE_MAX, kFloat32, kMany, 1, 1000, "cuda_scatter.atomics"},
      {SKATTER_REDUCE_SUM, kInt64, kMany, 2, 1000, "cuda_scatter.atomics"},
      {SKATTER_REDUCE_MAX, kFloat32, kMany - 1, 1, 1000, "cuda_group.one_block"},
      {SKATTER_REDUCE_MAX, kFloat32, kMany, 1, 3 * kMany, "cuda_scatter.sort_values"},
      {SKATTER_REDUCE_MAX, kInt8, kMany, 17, 10, "cuda_scatter.sort_entries"},
      {SKATTER_REDUCE_SUM, kFloat32, kMany, 1, 1000, "cuda_scatter.sort_values"},
      {SKATTER_REDUCE_SUM, kFloat64, kMany, 1, 1000, "cuda_scatter.sort_entries"},
      {SKATTER_REDUCE_ASSIGN, kFloat32, kMany, 1, 3 * kMany, "cuda_scatter.last_writer"},
      {SKATTER_REDUCE_ASSIGN, kFloat32, kMany, 1, 4 * kMany, kRadixSort},
  };
  Random random(6);
  for (const Shape& shape : shapes) {
    const MustRun method(shape.method);
    const ScatterArgs args = ArgsOf(random, shape);
    EXPECT_TRUE(SameBits(Scatter(args), reference::Scatter(args)));
  }
}

// The methods change along each extent, and a workspace must serve every smaller call.
TEST(CudaMethods, NeedNoLessWorkspaceForMore) {
  const std::vector<int64_t> counts = {1, 100, kBlockEntries, kBlockEntries + 1, 50'000, 400'000};
  const std::vector<int64_t> widths = {1, 4, 16, 17};
  for (const skatter_reduce reduce :
       {SKATTER_REDUCE_MAX, SKATTER_REDUCE_SUM, SKATTER_REDUCE_ASSIGN}) {
    for (const int form : {0, 1, 2}) {
      const auto bytes = [&](int64_t entries, int64_t slots, int64_t width) {
        Dims of_table = {slots, width};
        Dims of_entries = {entries, width};
        const DLDevice gpu = {kDLCUDA, 0};
        const DLTensor table = {nullptr, gpu, 2, kInt32.dlpack(), of_table.data()};
        const DLTensor data = {nullptr, gpu, 2, kInt32.dlpack(), of_entries.data()};
        const DLTensor ids = {nullptr, gpu, 1, kInt32.dlpack(), &entries};
        const skatter_scatter_options scatter = {.reduce = reduce};
        const skatter_segment_reduce_options segments = {
            .ids = {&ids}, .num_segments = slots, .reduce = reduce, .ids_sorted = form == 2};
        size_t size = 0;
        EXPECT_TRUE(
            IsOk(form == 0 || reduce == SKATTER_REDUCE_ASSIGN
                     ? skatter_scatter_workspace(nullptr, &table, {&ids}, &data, &scatter, &size)
                     : skatter_segment_reduce_workspace(nullptr, &data, &segments, &size)));
        return size;
      };
      for (size_t e = 1; e < counts.size(); ++e) {
        for (size_t s = 1; s < counts.size(); ++s) {
          for (size_t w = 1; w < widths.size(); ++w) {
            EXPECT_GE(bytes(counts[e], counts[s], widths[w]),
                      std::max({bytes(counts[e - 1], counts[s], widths[w]),
                                bytes(counts[e], counts[s - 1], widths[w]),
                                bytes(counts[e], counts[s], widths[w - 1])}))
                << reduce << " in form " << form << ": " << counts[e] << " x " << widths[w]
                << " into " << counts[s];
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace skatter::test
