// Each test spoils one thing in a valid call. IsRefused() also checks that nothing was written.
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr skatter_code kInvalid = SKATTER_INVALID_ARGUMENT;
constexpr skatter_code kBadDType = SKATTER_INVALID_DTYPE;
constexpr skatter_code kBadIndex = SKATTER_INDEX_OUT_OF_RANGE;
constexpr int64_t kMaxInt64 = std::numeric_limits<int64_t>::max();

// Four entries from five rows of two, into three segments.
SegmentArgs ByIds() {
  return {.data = Broadcast(kFloat32, {5, 2}, 1).WithStrides({}),
          .ids = Indices({2, 0, 2, 1}),
          .num_segments = 3,
          .rows = Indices({4, 0, 1, 1}),
          .weights = Vector(kFloat32, {1, 2, 3, 4}),
          .reduce = SKATTER_REDUCE_MAX,
          .return_arg = true};
}

SegmentArgs ByOffsets() {
  SegmentArgs args = ByIds();
  args.ids = {};
  args.num_segments = 0;
  args.offsets = Indices({0, 1, 2, 4});
  return args;
}

SegmentArgs With(SegmentArgs args, Array SegmentArgs::* input, const Array& value) {
  args.*input = value;
  return args;
}

testing::AssertionResult Refuses(const SegmentArgs& args, skatter_code code,
                                 const std::vector<std::string>& phrases) {
  return IsRefused(SegmentCall(args), code, phrases);
}

// Applies `spoil` to each tensor argument in turn, and expects an error that names it.
template <typename Spoil>
void ExpectEachTensorRefused(skatter_code code, Spoil spoil) {
  for (const std::string name : {"data", "ids", "offsets", "rows", "weights", "out", "arg"}) {
    const SegmentCall call(name == "offsets" ? ByOffsets() : ByIds());
    const std::map<std::string, Array> tensors = {
        {"data", call.args.data}, {"ids", call.args.ids},         {"offsets", call.args.offsets},
        {"rows", call.args.rows}, {"weights", call.args.weights}, {"out", call.out},
        {"arg", call.arg}};
    spoil(*tensors.at(name).tensor());
    EXPECT_TRUE(IsRefused(call, code, {name}));
  }
}

TEST(BadInput, TheUnspoiledCallsAreValid) {
  EXPECT_TRUE(MatchesReference(ByIds()));
  EXPECT_TRUE(MatchesReference(ByOffsets()));
}

TEST(BadIndex, NamesTheFirstPositionItsValueAndTheRange) {
  for (const DType dtype : kIndexDTypes) {
    EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::ids, Indices({0, 2, 7, -8}, dtype)), kBadIndex,
                        {"ids[2]", "7", "[0, 3)"}));
    EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::rows, Indices({0, -2, 9, 0}, dtype)), kBadIndex,
                        {"rows[1]", "-2", "[0, 5)"}));
    EXPECT_TRUE(Refuses(With(ByOffsets(), &SegmentArgs::offsets, Indices({0, 1, 6, 7}, dtype)),
                        kBadIndex, {"offsets[2]", "6", "[0, 4]"}));
  }
}

TEST(BadIndex, PositionsFollowTheStrides) {
  EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::ids, Indices({0, 7, 1, 8}).WithStrides({-3})),
                      kBadIndex, {"ids[1]", "7"}));
}

TEST(BadIndex, TheFirstOfManyIsNamedOnAnyNumberOfThreads) {
  std::vector<int64_t> ids(500'000, 0);
  for (size_t i = 123'456; i < ids.size(); i += 1000) ids[i] = 9;
  const SegmentArgs args = {
      .data = Broadcast(kFloat32, {std::ssize(ids)}, 1), .ids = Indices(ids), .num_segments = 3};
  for (const int64_t num_threads : effort.thread_counts) {
    EXPECT_TRUE(IsRefused(SegmentCall(args, {.num_threads = num_threads}), kBadIndex,
                          {"ids[123456]", "9"}));
  }
}

TEST(BadIndex, WrappingGoesRoundOnce) {
  SegmentArgs args = With(ByIds(), &SegmentArgs::ids, Indices({-3, -4, 0, 0}));
  args.wrap_negative = true;
  EXPECT_TRUE(Refuses(args, kBadIndex, {"ids[1]", "-4", "[-3, 3)"}));
}

TEST(BadIndex, IsFoundWhereThereIsNothingToWrite) {
  SegmentArgs args = With(ByIds(), &SegmentArgs::ids, Indices({0, 0, 0, 3}));
  args.data = Array(kFloat32, {5, 0});
  EXPECT_TRUE(Refuses(args, kBadIndex, {"ids[3]"}));
}

TEST(BadIndex, AnEmptyAxisHasNothingToClampTo) {
  SegmentArgs args = ByIds();
  args.out_of_range = SKATTER_OUT_OF_RANGE_CLAMP;
  EXPECT_TRUE(
      Refuses(With(args, &SegmentArgs::data, Array(kFloat32, {0, 2})), kBadIndex, {"rows[0]"}));
  args.num_segments = 0;
  EXPECT_TRUE(Refuses(args, kBadIndex, {"ids[0]"}));
}

TEST(BadIndex, IndexOptionsNeverCoverOffsets) {
  SegmentArgs args = With(ByOffsets(), &SegmentArgs::offsets, Indices({-1, 1, 2, 4}));
  args.wrap_negative = true;
  for (const auto out_of_range : {SKATTER_OUT_OF_RANGE_DROP, SKATTER_OUT_OF_RANGE_CLAMP}) {
    args.out_of_range = out_of_range;
    EXPECT_TRUE(Refuses(args, kBadIndex, {"offsets[0]", "-1"}));
  }
}

TEST(BadIndex, OffsetsMustNotDecrease) {
  EXPECT_TRUE(Refuses(With(ByOffsets(), &SegmentArgs::offsets, Indices({0, 3, 1, 4})), kInvalid,
                      {"offsets[2]", "1"}));
}

TEST(BadIndex, SortednessIsJudgedOnTheRawIds) {
  SegmentArgs args = ByIds();
  args.ids_sorted = true;
  args.wrap_negative = true;
  EXPECT_TRUE(MatchesReference(With(args, &SegmentArgs::ids, Indices({-1, 0, 1, 2}))));
  EXPECT_TRUE(
      Refuses(With(args, &SegmentArgs::ids, Indices({0, 1, 2, -1})), kInvalid, {"ids[3]", "-1"}));
}

TEST(BadDType, OutsideTheMatrix) {
  const auto refuses = [](DType dtype, skatter_reduce reduce) {
    return Refuses({.data = Broadcast(dtype, {2}, 1), .offsets = Indices({0, 2}), .reduce = reduce},
                   kBadDType, {std::string(dtype.name)});
  };
  for (const DType dtype : kAllDTypes) {
    if (dtype.is_float()) continue;
    EXPECT_TRUE(refuses(dtype, SKATTER_REDUCE_LOGSUMEXP));
    EXPECT_TRUE(Refuses({.data = Broadcast(dtype, {2}, 1),
                         .offsets = Indices({0, 2}),
                         .weights = Broadcast(dtype, {2}, 1)},
                        kBadDType, {"weights"}));
  }
  EXPECT_TRUE(refuses(kBool, SKATTER_REDUCE_MEAN));
  EXPECT_TRUE(refuses(kComplex64, SKATTER_REDUCE_MIN));
  EXPECT_TRUE(refuses(kComplex128, SKATTER_REDUCE_MAX));
}

TEST(BadDType, UnknownToTheLibrary) {
  ExpectEachTensorRefused(kBadDType, [](DLTensor& tensor) { tensor.dtype.code = kDLOpaqueHandle; });
  ExpectEachTensorRefused(kBadDType, [](DLTensor& tensor) { tensor.dtype.bits = 4; });
  ExpectEachTensorRefused(kBadDType, [](DLTensor& tensor) { tensor.dtype.lanes = 2; });
}

TEST(BadDType, OfAnIndex) {
  for (const DType dtype : {kInt16, kUint32, kUint64, kFloat32}) {
    const Array index = Broadcast(dtype, {4}, 0);
    EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::ids, index), kBadDType, {"ids"}));
    EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::rows, index), kBadDType, {"rows"}));
    EXPECT_TRUE(Refuses(With(ByOffsets(), &SegmentArgs::offsets, index), kBadDType, {"offsets"}));
  }
}

TEST(BadDType, OfWeights) {
  const DType pairs[][2] = {{kFloat32, kFloat64}, {kFloat64, kFloat32}, {kFloat16, kBFloat16},
                            {kFloat16, kFloat64}, {kFloat32, kFloat16}, {kFloat32, kInt32}};
  for (const auto& [data, weights] : pairs) {
    SegmentArgs args = ByIds();
    args.data = Broadcast(data, {5, 2}, 1);
    args.weights = Broadcast(weights, {4}, 1);
    EXPECT_TRUE(Refuses(args, kBadDType, {"weights"}));
  }
}

TEST(BadDType, OfAnOutput) {
  SegmentCall bad_out(ByIds());
  bad_out.out = Array(kInt32, {3, 2});
  EXPECT_TRUE(IsRefused(bad_out, kBadDType, {"out", "int32", "float32"}));
  SegmentCall bad_arg(ByIds());
  bad_arg.arg = Array(kInt32, {3, 2});
  EXPECT_TRUE(IsRefused(bad_arg, kBadDType, {"arg", "int64"}));
}

TEST(BadShape, OfAnInput) {
  for (const Dims& shape : {Dims{}, Dims{4, 1}}) {
    const Array index = Broadcast(kInt32, shape, 0);
    EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::ids, index), kInvalid, {"ids"}));
    EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::rows, index), kInvalid, {"rows"}));
    EXPECT_TRUE(Refuses(With(ByOffsets(), &SegmentArgs::offsets, index), kInvalid, {"offsets"}));
  }
  EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::ids, Indices({0, 0, 0})), kInvalid, {"ids"}));
  EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::rows, {}), kInvalid, {}));
  for (const Dims& shape : {Dims{}, Dims{5}, Dims{4, 3}, Dims{4, 2, 1}}) {
    EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::weights, Broadcast(kFloat32, shape, 1)),
                        kInvalid, {"weights"}));
  }

  SegmentCall no_offsets(ByOffsets());
  no_offsets.args.offsets.tensor()->shape[0] = 0;
  EXPECT_TRUE(IsRefused(no_offsets, kInvalid, {"offsets"}));
}

TEST(BadShape, WeightsWithHeadsNeedAxisZero) {
  SegmentArgs args = ByIds();
  args.data = Broadcast(kFloat32, {2, 5, 2}, 1);
  args.axis = 1;
  args.weights = Broadcast(kFloat32, {4, 2}, 1);
  EXPECT_TRUE(Refuses(args, kInvalid, {"weights"}));
}

TEST(BadShape, OfAnOutput) {
  for (const Dims& shape : {Dims{}, Dims{6}, Dims{2, 2}, Dims{3, 3}, Dims{3, 2, 1}}) {
    SegmentCall bad_out(ByIds());
    bad_out.out = Array(kFloat32, shape);
    EXPECT_TRUE(IsRefused(bad_out, kInvalid, {"out"}));
    SegmentCall bad_arg(ByIds());
    bad_arg.arg = Array(kInt64, shape);
    EXPECT_TRUE(IsRefused(bad_arg, kInvalid, {"arg"}));
  }
}

TEST(BadTensor, Malformed) {
  ExpectEachTensorRefused(kInvalid, [](DLTensor& tensor) { tensor.data = nullptr; });
  ExpectEachTensorRefused(kInvalid, [](DLTensor& tensor) { tensor.shape = nullptr; });
  ExpectEachTensorRefused(kInvalid, [](DLTensor& tensor) { tensor.shape[0] = -1; });
  ExpectEachTensorRefused(kInvalid, [](DLTensor& tensor) { tensor.ndim = -1; });
  ExpectEachTensorRefused(kInvalid, [](DLTensor& tensor) { tensor.ndim = SKATTER_MAX_RANK + 1; });
}

TEST(BadTensor, Misaligned) {
  ExpectEachTensorRefused(kInvalid, [](DLTensor& tensor) { tensor.byte_offset -= 1; });
}

TEST(BadTensor, OnAnotherDevice) {
  ExpectEachTensorRefused(kInvalid, [](DLTensor& tensor) { tensor.device = {kDLVulkan, 0}; });
}

TEST(BadTensor, WhoseSpanOverflows) {
  for (const int64_t stride : {kMaxInt64, kMaxInt64 / 4, -kMaxInt64 - 1}) {
    int64_t strides[] = {stride, 1};
    ExpectEachTensorRefused(kInvalid, [&](DLTensor& tensor) { tensor.strides = strides; });
  }
}

TEST(BadTensor, Missing) {
  SegmentCall no_data(ByIds());
  no_data.args.data = {};
  EXPECT_TRUE(IsRefused(no_data, kInvalid, {"data"}));
  SegmentCall no_out(ByIds());
  no_out.out = {};
  EXPECT_TRUE(IsRefused(no_out, kInvalid, {"out"}));
  SegmentCall no_arg(ByIds());
  no_arg.arg = {};
  EXPECT_TRUE(IsRefused(no_arg, kInvalid, {"arg"}));
}

TEST(Overlap, OfAnOutputWithItself) {
  for (const Dims& strides : {Dims{0, 1}, Dims{2, 0}, Dims{1, 1}, Dims{1, 2}, Dims{-1, 2}}) {
    EXPECT_TRUE(IsRefused(SegmentCall(ByIds(), {.out_strides = strides}), kInvalid, {"out"}));
    EXPECT_TRUE(IsRefused(SegmentCall(ByIds(), {.arg_strides = strides}), kInvalid, {"arg"}));
  }
}

TEST(Overlap, IsNotSeenInTheStrideOfAUnitAxis) {
  EXPECT_TRUE(MatchesReference(With(ByIds(), &SegmentArgs::data, Broadcast(kFloat32, {5, 1}, 1)),
                               {.out_strides = {1, 0}, .arg_strides = {-1, 0}}));
}

// Both lie in one buffer of int64 zeros, which are valid ids, rows and offsets.
TEST(Overlap, OfAnOutputWithAnythingElse) {
  const Array memory = Array::Zeros(kInt64, {8});
  const Array other = memory.View({4});
  const auto make_args = [&](const std::string& name) {
    const auto input = [&](const char* input_name) {
      return name == input_name ? other : Indices({0, 0, 0, 0}, kInt64);
    };
    SegmentArgs args = {.data = input("data"), .rows = input("rows"), .reduce = SKATTER_REDUCE_MAX};
    (name == "offsets" ? args.offsets : args.ids) = input(name == "offsets" ? "offsets" : "ids");
    args.num_segments = 3;
    args.return_arg = true;
    return args;
  };
  for (const std::string name : {"data", "ids", "rows", "offsets"}) {
    for (const bool as_arg : {false, true}) {
      SegmentCall call(make_args(name));
      Array& output = as_arg ? call.arg : call.out;
      output = memory.View({3}, {-1}, 5);
      EXPECT_TRUE(IsError(call.Run(), kInvalid, {as_arg ? "arg" : "out", name}));
      output = memory.View({3}, {-1}, 6);
      EXPECT_TRUE(IsOk(call.Run())) << "just past " << name;
    }
  }

  SegmentCall call(make_args(""));
  call.arg = call.out;
  EXPECT_TRUE(IsRefused(call, kInvalid, {"out", "arg"}));
}

TEST(Overlap, OfAnOutputWithWeights) {
  SegmentCall call(ByIds());
  const Array weights = call.out.View({4});
  call.options.weights = weights.tensor();
  EXPECT_TRUE(IsRefused(call, kInvalid, {"out", "weights"}));
}

TEST(BadOptions, AxisOutOfRange) {
  for (const int32_t axis : {2, -3, std::numeric_limits<int32_t>::min()}) {
    SegmentCall call(ByIds());
    call.options.axis = axis;
    EXPECT_TRUE(IsRefused(call, kInvalid, {"axis", std::to_string(axis)}));
  }
  const SegmentCall scalar(ByIds());
  scalar.args.data.tensor()->ndim = 0;
  EXPECT_TRUE(IsRefused(scalar, kInvalid, {"axis"}));
}

TEST(BadOptions, UnknownEnumValues) {
  for (const int32_t value : {-1, 100}) {
    SegmentCall bad_reduce(ByIds());
    bad_reduce.options.reduce = value;
    EXPECT_TRUE(IsRefused(bad_reduce, kInvalid, {"reduce", std::to_string(value)}));
    SegmentCall bad_mode(ByIds());
    bad_mode.options.out_of_range = value;
    EXPECT_TRUE(IsRefused(bad_mode, kInvalid, {"out_of_range", std::to_string(value)}));
  }
}

TEST(BadOptions, NeedExactlyOneGrouping) {
  SegmentArgs both = ByIds();
  both.offsets = ByOffsets().offsets;
  EXPECT_TRUE(Refuses(both, kInvalid, {"ids", "offsets"}));
  EXPECT_TRUE(Refuses(With(ByIds(), &SegmentArgs::ids, {}), kInvalid, {"ids", "offsets"}));

  SegmentCall tensor_and_plan(ByIds(), {.plan_ids = true});
  tensor_and_plan.options.ids.tensor = tensor_and_plan.args.ids.tensor();
  EXPECT_TRUE(IsRefused(tensor_and_plan, kInvalid, {"ids"}));
}

TEST(BadOptions, NumSegments) {
  SegmentCall negative(ByIds());
  negative.options.num_segments = -1;
  EXPECT_TRUE(IsRefused(negative, kInvalid, {"num_segments", "-1"}));
  SegmentCall against_offsets(ByOffsets());
  against_offsets.options.num_segments = 2;
  EXPECT_TRUE(IsRefused(against_offsets, kInvalid, {"num_segments", "2", "3"}));
}

TEST(BadOptions, ArgGoesWithReturnArgAndMinOrMax) {
  SegmentCall of_sum(ByIds());
  of_sum.options.reduce = SKATTER_REDUCE_SUM;
  EXPECT_TRUE(IsRefused(of_sum, kInvalid, {"return_arg"}));
  SegmentCall unasked(ByIds());
  unasked.options.return_arg = 0;
  EXPECT_TRUE(IsRefused(unasked, kInvalid, {"arg"}));
}

TEST(BadContext, ThreadCounts) {
  for (const int64_t num_threads : {-1, 1025}) {
    EXPECT_TRUE(IsRefused(SegmentCall(ByIds(), {.num_threads = num_threads}), kInvalid,
                          {"num_threads", std::to_string(num_threads)}));
  }
}

TEST(BadContext, Workspace) {
  SegmentCall call(ByIds());
  const size_t bytes = call.WorkspaceBytes();
  ASSERT_GT(bytes, 0U);
  const auto workspace = MakeWorkspace(bytes + SKATTER_WORKSPACE_ALIGNMENT);

  call.context.workspace = workspace->data();
  call.context.workspace_bytes = bytes - 1;
  EXPECT_TRUE(IsRefused(call, kInvalid, {"workspace", std::to_string(bytes)}));

  call.context.workspace = workspace->data() + 128;
  call.context.workspace_bytes = bytes;
  EXPECT_TRUE(IsRefused(call, kInvalid, {"workspace", "256"}));

  call.context.workspace = workspace->data();
  call.out.tensor()->data = workspace->data();
  call.out.tensor()->byte_offset = 0;
  EXPECT_TRUE(IsRefused(call, kInvalid, {"workspace", "out"}));
  EXPECT_TRUE(IsPoisoned(workspace->pages()));
}

TEST(Limits, Rank32IsTaken) {
  Dims shape(SKATTER_MAX_RANK, 1);
  shape.front() = shape[20] = shape.back() = 3;
  Random random(1);
  EXPECT_TRUE(MatchesReference({.data = RandomArray(random, kFloat32, shape, Values::kMixed),
                                .offsets = Indices({0, 2, 3}),
                                .axis = 20}));
}

TEST(Limits, EntriesInOneIndex) {
  const Array index = Broadcast(kInt32, {int64_t{1} << 31}, 0);
  const Array data = Broadcast(kFloat32, index.shape(), 1);
  EXPECT_TRUE(Refuses({.data = data, .ids = index, .num_segments = 1}, kInvalid, {"2147483648"}));
  EXPECT_TRUE(Refuses({.data = data.View({1}), .offsets = Indices({0, 1}), .rows = index}, kInvalid,
                      {"rows", "2147483648"}));
}

TEST(Limits, SizesThatOverflow) {
  const SegmentCall huge_data(ByIds());
  int64_t shape[] = {5, int64_t{1} << 32, int64_t{1} << 32};
  int64_t strides[] = {0, 0, 0};
  DLTensor data = *huge_data.args.data.tensor();
  data.ndim = 3;
  data.shape = shape;
  data.strides = strides;
  size_t bytes = 0;
  EXPECT_TRUE(IsError(skatter_segment_reduce_workspace(nullptr, &data, &huge_data.options, &bytes),
                      kInvalid, {"data"}));

  SegmentCall huge_out(ByIds());
  huge_out.options.num_segments = kMaxInt64;
  EXPECT_TRUE(IsError(skatter_segment_reduce_workspace(nullptr, huge_out.args.data.tensor(),
                                                       &huge_out.options, &bytes),
                      kInvalid, {"num_segments"}));
  EXPECT_EQ(bytes, 0U);

  int64_t num_segments = 0;
  EXPECT_TRUE(IsError(
      skatter_infer_num_segments(nullptr, Indices({kMaxInt64}, kInt64).tensor(), &num_segments),
      kInvalid, {"ids"}));
}

}  // namespace
}  // namespace skatter::test
