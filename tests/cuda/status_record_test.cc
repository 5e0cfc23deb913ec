// Faults in the data, which only the device sees.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/caller.h"
#include "tests/cuda/device_array.h"
#include "tests/cuda/operations.h"
#include "tests/support/compare.h"
#include "tests/support/plan.h"
#include "tests/support/random.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

// Plants a fault at a position, which is from 2 to 7.
using Spoil = std::function<void(Operands&, int position)>;

Spoil Put(Array Operands::* array, int32_t value) {
  return [=](Operands& o, int position) { (o.*array).origin<int32_t>()[position] = value; };
}

// `prepare` gives valid operands, and `spoil` makes the call fail with `code`.
void CheckFault(const Operation& operation, skatter_code code, const Spoil& spoil,
                const std::function<void(Operands&)>& prepare = {}) {
  SCOPED_TRACE(operation.name);
  Sample sample(operation, {.entries = 40}, prepare);
  const Caller caller(sample.call.WorkspaceBytes());
  // Runs with a fault at `position`, if that is not 0, and gives the CPU's status.
  const auto run = [&](int position) {
    sample.operands.Draw(position);
    if (prepare) prepare(sample.operands);
    if (position != 0) spoil(sample.operands, position);
    sample.call.twins.Upload();
    EXPECT_TRUE(IsOk(sample.call.on_device(caller.context()))) << "the host cannot know";
    caller.stream().Synchronize();
    const skatter_status status = sample.call.RunOnCpu();
    EXPECT_EQ(status.code, position != 0 ? code : SKATTER_OK) << status.message;
    EXPECT_TRUE(sample.call.twins.Download());
    return status;
  };

  const skatter_status first = run(7);
  EXPECT_TRUE(SameStatus(caller.Finish(), first));
  run(0);
  run(2);
  EXPECT_TRUE(SameStatus(caller.Finish(), first)) << "a later call changed the record";
  caller.ClearRecord();
  const skatter_status later = run(2);
  EXPECT_STRNE(later.message, first.message);
  EXPECT_TRUE(SameStatus(caller.Finish(), later));
}

TEST(StatusRecord, HasABadIndexOfEachOperation) {
  for (const Operation& operation : Operations()) {
    if (operation.input == kPlain) continue;
    CheckFault(operation, SKATTER_INDEX_OUT_OF_RANGE, [](Operands& o, int position) {
      for (const Array& array : {o.index, o.elements, o.tuples, o.coordinates, o.offsets}) {
        array.origin<int32_t>()[position] = array.origin<int32_t>()[array.size() - 1] = -position;
      }
    });
  }
}

TEST(StatusRecord, HasEachOtherKindOfFault) {
  constexpr skatter_code kBadIndex = SKATTER_INDEX_OUT_OF_RANGE;
  static constexpr int64_t kShape[] = {9, 9};
  CheckFault(OperationNamed("weighted_rows"), kBadIndex, Put(&Operands::rows, 9));
  CheckFault(OperationNamed("gather"), kBadIndex, Put(&Operands::index, -10),
             [](Operands& o) { o.gather.wrap_negative = 1; });
  CheckFault(OperationNamed("sparse_softmax"), kBadIndex, Put(&Operands::coordinates, 9),
             [](Operands& o) { o.sparse.shape = kShape, o.sparse.shape_size = 2; });
  CheckFault(OperationNamed("argmax"), SKATTER_INVALID_ARGUMENT, Put(&Operands::offsets, 0),
             [](Operands& o) { std::fill_n(o.offsets.origin<int32_t>(), o.offsets.size(), 30); });
  CheckFault(OperationNamed("weighted_rows"), SKATTER_INVALID_ARGUMENT, Put(&Operands::index, 0),
             [](Operands& o) {
               o.segments.ids_sorted = 1;
               std::fill_n(o.index.origin<int32_t>(), o.index.size(), 3);
             });
  CheckFault(OperationNamed("divide"), SKATTER_DIVISION_BY_ZERO, Put(&Operands::divisors, 0));
}

TEST(StatusRecord, HasTheFaultInItsFields) {
  const Sample sample(OperationNamed("weighted_rows"), {},
                      [](Operands& o) { Put(&Operands::rows, -5)(o, 3); });
  const Caller caller(sample.call.WorkspaceBytes());
  ASSERT_TRUE(IsOk(sample.call.on_device(caller.context())));
  skatter_status_record record = caller.Record();
  EXPECT_EQ(record.code, SKATTER_INDEX_OUT_OF_RANGE);
  EXPECT_STREQ(record.argument, "rows");
  EXPECT_EQ(record.position, 3);
  EXPECT_EQ(record.value, -5);

  // A check reads the value again for the record, and another stream may have mended it by then.
  record.value = 0;
  EXPECT_TRUE(IsError(skatter_format_status_record(&record), SKATTER_INVALID_ARGUMENT,
                      {"rows changed during the call"}));
}

TEST(StatusRecord, SharedByTwoStreamsHoldsOneWholeFault) {
  const Sample bad_row(OperationNamed("weighted_rows"), {},
                       [](Operands& o) { Put(&Operands::rows, -5)(o, 3); });
  const Sample bad_offset(OperationNamed("argmax"), {},
                          [](Operands& o) { Put(&Operands::offsets, 999)(o, 7); });
  const Caller one(bad_row.call.WorkspaceBytes());
  const Caller other(bad_offset.call.WorkspaceBytes());
  skatter_context sharing = *other.context();
  sharing.status_record = one.context()->status_record;
  ASSERT_TRUE(IsOk(bad_row.call.on_device(one.context())));
  ASSERT_TRUE(IsOk(bad_offset.call.on_device(&sharing)));
  other.stream().Synchronize();
  const skatter_status status = one.Finish();
  EXPECT_TRUE(SameStatus(status, bad_row.call.RunOnCpu()) ||
              SameStatus(status, bad_offset.call.RunOnCpu()))
      << status.message;
  EXPECT_TRUE(bad_row.call.twins.Download());
  EXPECT_TRUE(bad_offset.call.twins.Download());
}

TEST(StatusRecord, HasEachCallWithAPlanWhoseBuildFailed) {
  const DeviceArray ids(Indices({0, 7, 1}));
  DevicePlan failed(ids, 2);
  const Caller builder(failed.workspace_bytes);
  ASSERT_TRUE(IsError(builder.Finish(failed.Build(builder.context())), SKATTER_INDEX_OUT_OF_RANGE,
                      {"ids[1] is 7"}));
  const Plan stand_in(Indices({0, 1, 1}), 2);
  RememberPlan(*stand_in.get(), failed.plan, failed.storage);

  for (const Operation& operation : Operations()) {
    if (operation.input != kIndexOrPlan) continue;
    SCOPED_TRACE(operation.name);
    const Sample sample(operation, {.entries = 3, .slots = 2},
                        [&](Operands& o) { o.Use(stand_in.get()); });
    const Caller caller(sample.call.WorkspaceBytes());
    EXPECT_TRUE(IsError(caller.Finish(sample.call.on_device(caller.context())),
                        SKATTER_INVALID_ARGUMENT, {"plan"}));
    EXPECT_TRUE(sample.call.twins.Download());
  }
}

TEST(StatusRecord, IsNeededOnlyWhereThereIsDataToCheck) {
  for (const Operation& operation : Operations()) {
    SCOPED_TRACE(operation.name);
    const Sample sample(operation, {.entries = 5});
    const Caller caller(sample.call.WorkspaceBytes());
    skatter_context context = *caller.context();
    context.status_record = nullptr;
    const skatter_status status = caller.Finish(sample.call.on_device(&context));
    if (operation.input == kPlain) {
      EXPECT_TRUE(IsOk(status));
      EXPECT_TRUE(sample.MatchesCpu());
    } else {
      EXPECT_TRUE(IsError(status, SKATTER_INVALID_ARGUMENT, {"status_record"}));
      EXPECT_TRUE(sample.call.twins.Download());
    }
  }
}

// The counts leave the verdict to the check's one block, to a launch of its own, and to the launch
// that finds the offsets. Neither output is a whole number of 16-byte words.
TEST(StatusRecord, AFaultZeroesTheOutputsOnRequest) {
  for (const int64_t entries : {5, 5000, 17'000}) {
    for (const bool by_rows : {false, true}) {
      std::vector<int64_t> values(entries, 1);
      const DeviceArray good(Indices(values));
      values.back() = -1;
      const DeviceArray bad(Indices(values));
      const DeviceArray data(Vector(kFloat32, std::vector<Number>(entries, 1)));
      const DeviceArray out(Vector(kFloat32, std::vector<Number>(7, 9)));
      const DeviceArray arg(kInt64, {7});
      const skatter_segment_reduce_options options = {
          .ids = {by_rows ? good.tensor() : bad.tensor()},
          .num_segments = 7,
          .rows = {by_rows ? bad.tensor() : nullptr},
          .reduce = SKATTER_REDUCE_MAX,
          .return_arg = 1};
      const Caller caller(1 << 20);
      skatter_context context = *caller.context();
      context.zero_on_fault = 1;
      const auto run = [&](const DLTensor* to) {
        return caller.Finish(
            skatter_segment_reduce(&context, data.tensor(), &options, to, arg.tensor()));
      };
      EXPECT_TRUE(IsError(run(out.tensor()), SKATTER_INDEX_OUT_OF_RANGE, {"is -1"}));
      EXPECT_TRUE(SameBits(out.Read(), Vector(kFloat32, std::vector<Number>(7, 0))));
      EXPECT_TRUE(SameBits(arg.Read(), Vector(kInt64, std::vector<Number>(7, 0))));

      const DeviceArray wide(kFloat32, {14});
      int64_t extent = 7;
      int64_t stride = 2;
      DLTensor with_gaps = *wide.tensor();
      with_gaps.shape = &extent, with_gaps.strides = &stride;
      EXPECT_TRUE(IsError(run(&with_gaps), SKATTER_INVALID_ARGUMENT, {"out", "zero_on_fault"}));
    }
  }
}

TEST(StatusRecord, MustBeAligned) {
  const Sample sample(Operations().front(), {.entries = 5});
  const Caller caller(sample.call.WorkspaceBytes());
  const DeviceMemory memory = AllocateOnDevice(2 * sizeof(skatter_status_record));
  skatter_context context = *caller.context();
  context.status_record = reinterpret_cast<skatter_status_record*>(memory.get() + 4);
  EXPECT_TRUE(IsError(caller.Finish(sample.call.on_device(&context)), SKATTER_INVALID_ARGUMENT,
                      {"status_record", "aligned"}));
}

// As one that was never cleared may be. Small words make it look like a fault in part.
TEST(StatusRecord, OfGarbageIsSafeToFormat) {
  Random random(1);
  for (int round = 0; round < 20'000; ++round) {
    uint32_t words[sizeof(skatter_status_record) / 4];
    for (uint32_t& word : words) {
      word = static_cast<uint32_t>(random.OneIn(1 + round % 4) ? random.Bits() : random.Below(9));
    }
    skatter_status_record record;
    std::memcpy(&record, words, sizeof(record));
    const skatter_status status = skatter_format_status_record(&record);
    ASSERT_NE(std::memchr(status.message, '\0', sizeof(status.message)), nullptr);
    ASSERT_EQ(status.code == SKATTER_OK, record.code == SKATTER_OK);
    ASSERT_EQ(status.message[0] == '\0', record.code == SKATTER_OK);
  }
  EXPECT_TRUE(IsError(skatter_format_status_record(nullptr), SKATTER_INVALID_ARGUMENT, {"record"}));
}

}  // namespace
}  // namespace skatter::test
