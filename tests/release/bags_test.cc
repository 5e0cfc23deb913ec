// The library here has only the float32 sums of uint8 rows, as an inference engine would embed it.
#include <cstdint>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "skatter.h"

namespace skatter::test {
namespace {

TEST(Bags, NeedNoOtherPartOfTheMatrix) {
  uint8_t codes[] = {200, 100};
  float scales[] = {0.5, 2};
  float biases[] = {-1, 3};
  int32_t rows[] = {0, 1, 0};
  int32_t bags[] = {1, 0, 1};
  float sums[2] = {};
  int64_t two = 2;
  int64_t three = 3;
  const DLDevice cpu = {kDLCPU, 0};
  const DLDataType float32 = {kDLFloat, 32, 1};
  const DLTensor data = {codes, cpu, 1, {kDLUInt, 8, 1}, &two, nullptr, 0};
  const DLTensor scale = {scales, cpu, 1, float32, &two, nullptr, 0};
  const DLTensor bias = {biases, cpu, 1, float32, &two, nullptr, 0};
  const DLTensor lookups = {rows, cpu, 1, {kDLInt, 32, 1}, &three, nullptr, 0};
  const DLTensor ids = {bags, cpu, 1, {kDLInt, 32, 1}, &three, nullptr, 0};
  DLTensor out = {sums, cpu, 1, float32, &two, nullptr, 0};
  skatter_segment_reduce_options options = {.struct_size = sizeof(options),
                                            .ids = {&ids, nullptr},
                                            .num_segments = 2,
                                            .rows = {&lookups, nullptr},
                                            .reduce = SKATTER_REDUCE_SUM,
                                            .scale = &scale,
                                            .bias = &bias,
                                            .dtype = float32};
  const skatter_status status = skatter_segment_reduce(nullptr, &data, &options, &out, nullptr);
  ASSERT_EQ(status.code, SKATTER_OK) << status.message;
  EXPECT_THAT(sums, testing::ElementsAre(203, 198));

  options.scale = options.bias = nullptr;
  options.dtype = {};
  out.dtype = data.dtype;
  EXPECT_EQ(skatter_segment_reduce(nullptr, &data, &options, &out, nullptr).code,
            SKATTER_NOT_BUILT);
}

}  // namespace
}  // namespace skatter::test
