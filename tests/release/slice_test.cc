// The library here has only gathers of float64, for AVX2.
#include <cstdint>
#include <set>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/cpu/platform/isa.h"
#include "skatter.h"

namespace skatter::test {
namespace {

using internal::Isa;
using testing::ElementsAre;
using testing::HasSubstr;

class Slice : public testing::Test {
 protected:
  void SetUp() override {
    if (internal::cpu::BestIsa() < Isa::kAvx2) GTEST_SKIP() << "this CPU has no avx2";
    internal::cpu::SetIsaForTesting(Isa::kAvx512);
  }

  skatter_status Gather() {
    return skatter_gather(nullptr, &data_, {&index_, nullptr}, nullptr, &out_);
  }

  void ExpectMissing(const skatter_status& status, const char* variant) const {
    EXPECT_EQ(status.code, SKATTER_NOT_BUILT);
    EXPECT_THAT(status.message, HasSubstr(variant));
    EXPECT_THAT(results_, ElementsAre(0, 0));
  }

  double values_[2] = {3, 4};
  int32_t positions_[2] = {1, 0};
  double results_[2] = {};
  int64_t length_ = 2;
  DLTensor data_ = {values_, {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, &length_, nullptr, 0};
  DLTensor index_ = {positions_, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &length_, nullptr, 0};
  DLTensor out_ = {results_, {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, &length_, nullptr, 0};
};

TEST_F(Slice, ServesItsOwnCallsOnTheBestInstructionSetThatItHas) {
  EXPECT_EQ(Gather().code, SKATTER_OK);
  EXPECT_THAT(results_, ElementsAre(4, 3));
  const char* isa = nullptr;
  ASSERT_EQ(skatter_isa(&isa).code, SKATTER_OK);
  EXPECT_STREQ(isa, "avx2");
}

TEST_F(Slice, BringsPlansAlong) {
  alignas(SKATTER_WORKSPACE_ALIGNMENT) char storage[1024];
  skatter_plan plan;
  ASSERT_EQ(skatter_plan_build(nullptr, &index_, 2, nullptr, storage, sizeof(storage), &plan).code,
            SKATTER_OK);
  EXPECT_EQ(skatter_gather(nullptr, &data_, {nullptr, &plan}, nullptr, &out_).code, SKATTER_OK);
  EXPECT_THAT(results_, ElementsAre(4, 3));
}

TEST_F(Slice, HasOnlyTheKernelsThatItNeeds) {
  std::set<std::string> names;
  for (size_t row = 0; row < skatter_num_kernels(); ++row) {
    skatter_kernel_info info;
    ASSERT_EQ(skatter_kernel(row, &info).code, SKATTER_OK);
    names.insert(info.name);
  }
  EXPECT_THAT(
      names, ElementsAre("copy_copy_uint8_cpu_avx2", "copy_fill_uint64_cpu_avx2",
                         "filter_filter_int32_cpu_avx2", "filter_filter_int64_cpu_avx2",
                         "gather_gather_complex128_cpu_avx2", "gather_gather_rows_uint8_cpu_avx2",
                         "gather_gather_uint64_cpu_avx2", "index_range_min_max_int32_cpu_avx2",
                         "index_range_min_max_int64_cpu_avx2", "linearize_linearize_int32_cpu_avx2",
                         "linearize_linearize_int64_cpu_avx2", "scatter_fold_assign_uint8_cpu_avx2",
                         "transpose_tiles_transpose_uint64_cpu_avx2",
                         "transpose_transpose_complex128_cpu_avx2",
                         "transpose_transpose_uint64_cpu_avx2"));
}

TEST_F(Slice, NamesAMissingOperation) {
  const skatter_index index = {&index_, nullptr};
  const skatter_scatter_options max = {.reduce = SKATTER_REDUCE_MAX};
  const skatter_segment_reduce_options sum = {.ids = index, .num_segments = 2};
  const skatter_segment_softmax_options softmax = {.ids = index, .num_segments = 2};
  size_t bytes = 0;
  ExpectMissing(skatter_scatter(nullptr, &out_, index, &data_, &max, &out_),
                "no scatter_max for float64 on cpu");
  ExpectMissing(skatter_segment_reduce(nullptr, &data_, &sum, &out_, nullptr), "no segment_sum ");
  ExpectMissing(skatter_segment_softmax(nullptr, &data_, &softmax, &out_), "no segment_softmax ");
  ExpectMissing(skatter_transpose(nullptr, &data_, nullptr, &out_), "no transpose ");
  ExpectMissing(skatter_unique_workspace(nullptr, &data_, nullptr, &bytes), "no unique ");
  ExpectMissing(skatter_gather_backward(nullptr, &data_, &data_, index, nullptr, &out_),
                "no gather_backward ");
}

TEST_F(Slice, NamesAMissingDType) {
  data_.dtype = out_.dtype = {kDLInt, 64, 1};
  ExpectMissing(Gather(), "no gather for int64");
}

TEST_F(Slice, NamesAMissingInstructionSet) {
  internal::cpu::SetIsaForTesting(Isa::kBaseline);
  ExpectMissing(Gather(), "no gather for float64 on baseline");
}

TEST_F(Slice, StillTellsWhatNoBuildHas) {
  data_.dtype = {kDLComplex, 64, 1};
  size_t bytes = 0;
  EXPECT_EQ(skatter_unique_workspace(nullptr, &data_, nullptr, &bytes).code, SKATTER_INVALID_DTYPE);
}

}  // namespace
}  // namespace skatter::test
