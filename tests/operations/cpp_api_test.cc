// The C++ API, compiled as C++17 and with nothing of the test support, as a user would have it.
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "skatter.hpp"

static_assert(__cplusplus == 201703L);

namespace skatter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

static_assert(std::is_convertible_v<std::vector<float>&, MutableTensorView>);
static_assert(!std::is_convertible_v<const std::vector<float>&, MutableTensorView>);
static_assert(!std::is_convertible_v<absl::Span<const float>, MutableTensorView>);

MATCHER_P2(FailsWith, code, phrase, "") {
  return arg.code() == code && testing::Value(arg.message(), HasSubstr(phrase));
}

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

class CppApi : public testing::Test {
 protected:
  CppApi() { options_.ids = ids_; }

  const std::vector<float> data_ = {1, 2, 4, 8};
  std::vector<int32_t> ids_ = {2, 0, 2, 0};
  std::vector<float> out_ = {-1, -1, -1};
  SegmentReduceOptions options_;
};

TEST_F(CppApi, InfersTheNumberOfSegments) {
  EXPECT_THAT(SegmentReduceShape(data_, options_).value(), ElementsAre(3));
  ASSERT_EQ(SegmentReduce(data_, options_, out_), absl::OkStatus());
  EXPECT_THAT(out_, ElementsAre(10, 0, 5));
}

TEST_F(CppApi, InfersNoSegmentsFromNoValidIds) {
  const std::vector<int64_t> padding = {-1, -5, -1, -1};
  options_.ids = padding;
  options_.out_of_range = OutOfRange::kDrop;
  EXPECT_THAT(SegmentReduceShape(data_, options_).value(), ElementsAre(0));
}

TEST_F(CppApi, NeedsTheNumberOfSegmentsToWrapOrClamp) {
  ids_ = {-1, 0, 7, 0};
  options_.out_of_range = OutOfRange::kClamp;
  EXPECT_THAT(SegmentReduce(data_, options_, out_), FailsWith(kInvalid, "num_segments"));
  options_.wrap_negative = true;
  options_.num_segments = 3;
  ASSERT_EQ(SegmentReduce(data_, options_, out_), absl::OkStatus());
  EXPECT_THAT(out_, ElementsAre(10, 0, 5));
}

TEST_F(CppApi, HasEachReduction) {
  const auto first = [&](Reduce reduce) {
    options_.reduce = reduce;
    EXPECT_EQ(SegmentReduce(data_, options_, out_), absl::OkStatus());
    return out_[0];
  };
  EXPECT_EQ(first(Reduce::kSum), 10);
  EXPECT_EQ(first(Reduce::kProd), 16);
  EXPECT_EQ(first(Reduce::kMin), 2);
  EXPECT_EQ(first(Reduce::kMax), 8);
  EXPECT_EQ(first(Reduce::kMean), 5);
  EXPECT_NEAR(first(Reduce::kLogSumExp), std::log(std::exp(2) + std::exp(8)), 1e-4);
}

TEST_F(CppApi, ReturnsArgAndTakesAnEmptyValue) {
  options_.reduce = Reduce::kMax;
  options_.return_arg = true;
  options_.empty_value = 0.5F;
  std::array<int64_t, 3> arg = {};
  ASSERT_EQ(SegmentReduce(data_, options_, out_, arg), absl::OkStatus());
  EXPECT_THAT(out_, ElementsAre(8, 0.5, 4));
  EXPECT_THAT(arg, ElementsAre(3, -1, 2));

  options_.empty_value = 0.5;
  EXPECT_THAT(SegmentReduce(data_, options_, out_, arg), FailsWith(kInvalid, "empty_value"));
}

TEST_F(CppApi, TakesShapesOffsetsRowsAndWeights) {
  const int64_t offsets[] = {0, 3};
  const std::array<int32_t, 3> rows = {1, 1, 0};
  const std::vector<float> weights = {1, 10, 100};
  SegmentReduceOptions options;
  options.offsets = offsets;
  options.rows = rows;
  options.weights = absl::MakeConstSpan(weights);
  options.axis = -1;
  ASSERT_EQ(SegmentReduce({data_, {2, 2}}, options, {absl::MakeSpan(out_).first(2), {2, 1}}),
            absl::OkStatus());
  EXPECT_THAT(out_, ElementsAre(122, 488, -1));
}

TEST_F(CppApi, TakesDLPackTensors) {
  std::vector<float> values = {0, 8, 4, 2, 1};
  int64_t extent = 4;
  int64_t stride = -1;
  const DLTensor reversed = {values.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1},
                             &extent,       &stride,     16};
  ASSERT_EQ(SegmentReduce(reversed, options_, out_), absl::OkStatus());
  EXPECT_THAT(out_, ElementsAre(10, 0, 5));
}

template <typename T>
T ReducePair(Reduce reduce, T a, T b) {
  const std::array<T, 2> data = {a, b};
  const int32_t offsets[] = {0, 2};
  std::array<T, 1> out = {};
  SegmentReduceOptions options;
  options.offsets = offsets;
  options.reduce = reduce;
  EXPECT_EQ(SegmentReduce(data, options, out), absl::OkStatus());
  return out[0];
}

TEST_F(CppApi, KnowsEachKindOfElement) {
  EXPECT_EQ(ReducePair(Reduce::kSum, true, true), true);
  EXPECT_EQ(ReducePair<int8_t>(Reduce::kMax, -1, 1), 1);
  EXPECT_EQ(ReducePair<uint16_t>(Reduce::kMax, 0xFFFF, 1), 0xFFFF);
  EXPECT_EQ(ReducePair(Reduce::kSum, 0.5, 0.25), 0.75);
  // 1 + 1 in each 16-bit format.
  EXPECT_EQ(ReducePair(Reduce::kSum, Float16{0x3C00}, Float16{0x3C00}).bits, 0x4000);
  EXPECT_EQ(ReducePair(Reduce::kSum, BFloat16{0x3F80}, BFloat16{0x3F80}).bits, 0x4000);
  EXPECT_EQ(ReducePair<std::complex<float>>(Reduce::kProd, {1, 2}, {3, 4}),
            std::complex<float>(-5, 10));
}

TEST_F(CppApi, ReportsErrorsAsStatuses) {
  EXPECT_THAT(SegmentReduce({data_, {4, 2}}, options_, out_), FailsWith(kInvalid, "data holds 4"));
  std::vector<double> doubles(3);
  EXPECT_THAT(SegmentReduce(data_, options_, doubles), FailsWith(kInvalid, "float64"));
  options_.ids_sorted = true;
  EXPECT_THAT(SegmentReduce(data_, options_, out_), FailsWith(kInvalid, "ids_sorted"));
  options_.ids_sorted = false;
  options_.num_segments = 3;
  ids_[1] = 3;
  EXPECT_THAT(SegmentReduce(data_, options_, out_),
              FailsWith(absl::StatusCode::kOutOfRange, "ids[1]"));
  EXPECT_THAT(out_, ElementsAre(-1, -1, -1));
}

TEST_F(CppApi, ACopyOfAPlanOutlivesTheOriginal) {
  {
    const absl::StatusOr<Plan> plan = Plan::Create(ids_, 3);
    ASSERT_EQ(plan.status(), absl::OkStatus());
    EXPECT_EQ(plan->num_segments(), 3);
    EXPECT_THAT(plan->offsets(), ElementsAre(0, 2, 2, 4));
    EXPECT_THAT(plan->order(), ElementsAre(1, 3, 0, 2));
    options_.ids = *plan;
  }
  // This one would be given the same memory, had it been freed.
  const absl::StatusOr<Plan> other = Plan::Create(std::vector<int32_t>{1, 1, 1, 1}, 3);
  ASSERT_EQ(SegmentReduce(data_, options_, out_), absl::OkStatus());
  EXPECT_THAT(out_, ElementsAre(10, 0, 5));
}

TEST_F(CppApi, PlansTakeIndexOptions) {
  EXPECT_THAT(Plan::Create(ids_, 2).status(), FailsWith(absl::StatusCode::kOutOfRange, "ids[0]"));
  PlanOptions options;
  options.out_of_range = OutOfRange::kDrop;
  EXPECT_THAT(Plan::Create(ids_, 2, options).value().offsets(), ElementsAre(0, 2, 2));
}

TEST_F(CppApi, TakesTheCallersWorkspace) {
  alignas(SKATTER_WORKSPACE_ALIGNMENT) static std::byte memory[1 << 22];
  Context context;
  context.num_threads = 1;
  const size_t bytes = SegmentReduceWorkspace(data_, options_, context).value();
  ASSERT_LE(bytes, sizeof(memory));
  context.workspace = {memory, bytes - 1};
  EXPECT_THAT(SegmentReduce(data_, options_, out_, context), FailsWith(kInvalid, "workspace"));
  context.workspace = {memory, bytes};
  ASSERT_EQ(SegmentReduce(data_, options_, out_, context), absl::OkStatus());
  EXPECT_THAT(out_, ElementsAre(10, 0, 5));
}

TEST_F(CppApi, DescribesTheLibrary) {
  ASSERT_EQ(SetNumThreads(5), absl::OkStatus());
  EXPECT_THAT(SetNumThreads(0), FailsWith(kInvalid, "num_threads"));
  EXPECT_EQ(GetNumThreads().value(), 5);
  EXPECT_THAT(Isa().value(), testing::AnyOf("baseline", "avx2", "avx512", "neon"));
  ASSERT_EQ(Kernels().size(), skatter_num_kernels());
  EXPECT_THAT(Kernels().back().name, HasSubstr(Kernels().back().dtype));
}

}  // namespace
}  // namespace skatter
