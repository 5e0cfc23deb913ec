// The promises that keep old callers working: defaults and struct sizes. tests/release/abi.txt has
// the names, values and layouts.
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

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

TEST_F(Abi, ASizeMayNotCutAPointerInTwo) {
  call_.options.struct_size = offsetof(Options, weights) + 4;
  EXPECT_TRUE(IsError(Run(nullptr, &call_.options), SKATTER_INVALID_ARGUMENT, {"struct_size"}));
  call_.options.struct_size = offsetof(Options, axis);
  const skatter_context context = {.struct_size = offsetof(skatter_context, workspace) + 4};
  EXPECT_TRUE(IsError(Run(&context, &call_.options), SKATTER_INVALID_ARGUMENT, {"struct_size"}));
  ASSERT_TRUE(IsOk(Run(nullptr, &call_.options)));
  EXPECT_TRUE(HasMaxima());
}

TEST_F(Abi, APlanThatWasChangedIsRefused) {
  const Plan plan(call_.args.ids, 2);
  for (size_t byte = offsetof(skatter_plan, num_entries); byte < sizeof(skatter_plan); ++byte) {
    skatter_plan copy = *plan.get();
    reinterpret_cast<uint8_t*>(&copy)[byte] ^= 1;
    call_.options.ids = {nullptr, &copy};
    EXPECT_TRUE(IsError(call_.Run(), SKATTER_INVALID_ARGUMENT, {"ids", "plan"})) << byte;
  }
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

TEST_F(Abi, CudaTensorsNeedTheLibraryThatHasTheirKernels) {
  for (const Array& array : {call_.args.data, call_.args.ids, call_.out}) {
    array.tensor()->device = {kDLCUDA, 0};
  }
  size_t bytes = 0;
  int64_t num_segments = 0;
  for (const skatter_status& status :
       {call_.Run(),
        skatter_segment_reduce_workspace(nullptr, call_.args.data.tensor(), &call_.options, &bytes),
        skatter_infer_num_segments(nullptr, call_.args.ids.tensor(), &num_segments)}) {
    EXPECT_TRUE(IsError(status, SKATTER_INVALID_ARGUMENT, {"CUDA", "skatter_cuda"}));
  }
  EXPECT_TRUE(call_.out.IsUntouched());
}

}  // namespace
}  // namespace skatter::test
