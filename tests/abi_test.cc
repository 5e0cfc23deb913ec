// The promises that keep old callers working: defaults, struct sizes and enum values.
#include <cstddef>
#include <cstring>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

static_assert(SKATTER_OK == 0 && SKATTER_INVALID_ARGUMENT == 1 && SKATTER_INVALID_DTYPE == 2 &&
              SKATTER_INDEX_OUT_OF_RANGE == 3 && SKATTER_OUT_OF_MEMORY == 4);
static_assert(SKATTER_REDUCE_SUM == 1 && SKATTER_REDUCE_PROD == 2 && SKATTER_REDUCE_MIN == 3 &&
              SKATTER_REDUCE_MAX == 4 && SKATTER_REDUCE_MEAN == 5 && SKATTER_REDUCE_LOGSUMEXP == 6);
static_assert(SKATTER_OUT_OF_RANGE_DROP == 1 && SKATTER_OUT_OF_RANGE_CLAMP == 2);

using Options = skatter_segment_reduce_options;

class Abi : public testing::Test {
 protected:
  skatter_status Run(const skatter_context* context, const void* options) const {
    return skatter_segment_reduce(context, call_.args.data.tensor(),
                                  static_cast<const Options*>(options), call_.out.tensor(),
                                  nullptr);
  }
  testing::AssertionResult HasSums() const { return SameBits(call_.out, Vector(kInt32, {2, 5})); }
  testing::AssertionResult HasMaxima() const { return SameBits(call_.out, Vector(kInt32, {2, 4})); }

  SegmentCall call_{{.data = Vector(kInt32, {1, 2, 4}),
                     .ids = Indices({1, 0, 1}),
                     .num_segments = 2,
                     .reduce = SKATTER_REDUCE_MAX}};
};

TEST_F(Abi, ZeroFilledStructsMeanTheDefaults) {
  const skatter_context context = {};
  const Options options = {.ids = call_.options.ids, .num_segments = 2};
  ASSERT_TRUE(IsOk(Run(&context, &options)));
  EXPECT_TRUE(HasSums());
}

TEST_F(Abi, NullOptionsLackAGrouping) {
  EXPECT_TRUE(IsError(Run(nullptr, nullptr), SKATTER_INVALID_ARGUMENT, {"ids", "offsets"}));
}

TEST_F(Abi, ASizeOfZeroCoversTheFirstRelease) {
  call_.options.struct_size = 0;
  ASSERT_TRUE(IsOk(Run(nullptr, &call_.options)));
  EXPECT_TRUE(HasMaxima());
}

TEST_F(Abi, FieldsPastAShortStructAreNotReadAndTakeTheirDefaults) {
  call_.options.struct_size = offsetof(Options, reduce);
  const GuardedBuffer options(call_.options.struct_size, Edge::kEnd);
  std::memcpy(options.data(), &call_.options, options.size());
  const skatter_context context = {.struct_size = offsetof(skatter_context, num_threads),
                                   .num_threads = -1};
  ASSERT_TRUE(IsOk(Run(&context, options.data())));
  EXPECT_TRUE(HasSums());
}

// A caller that was built against a later header.
TEST_F(Abi, ALongerStructIsTakenUnlessItSetsAnUnknownField) {
  struct {
    Options known;
    int64_t unknown;
  } options = {call_.options, 1};
  options.known.struct_size = sizeof(options);
  EXPECT_TRUE(IsError(Run(nullptr, &options), SKATTER_INVALID_ARGUMENT, {"options"}));
  EXPECT_TRUE(call_.out.IsUntouched());

  options.unknown = 0;
  ASSERT_TRUE(IsOk(Run(nullptr, &options)));
  EXPECT_TRUE(HasMaxima());
}

TEST_F(Abi, NullResultPointersAreRefused) {
  const DLTensor* data = call_.args.data.tensor();
  const DLTensor* ids = call_.args.ids.tensor();
  size_t bytes = 0;
  const auto storage = MakeWorkspace(1 << 16);
  for (const skatter_status& status :
       {skatter_get_num_threads(nullptr), skatter_isa(nullptr), skatter_kernel(0, nullptr),
        skatter_segment_reduce_shape(data, &call_.options, nullptr),
        skatter_segment_reduce_workspace(nullptr, data, &call_.options, nullptr),
        skatter_infer_num_segments(nullptr, ids, nullptr),
        skatter_plan_workspace(nullptr, ids, 2, nullptr, nullptr, &bytes),
        skatter_plan_workspace(nullptr, ids, 2, nullptr, &bytes, nullptr),
        skatter_plan_build(nullptr, ids, 2, nullptr, storage->data(), storage->size(), nullptr)}) {
    EXPECT_TRUE(IsError(status, SKATTER_INVALID_ARGUMENT, {"null"}));
  }
}

}  // namespace
}  // namespace skatter::test
