// gather in the C++ API, compiled as C++17 and with nothing of the test support.
#include <cstddef>
#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "skatter.hpp"

namespace skatter {
namespace {

using testing::ElementsAre;

class GatherCpp : public testing::Test {
 protected:
  const std::vector<float> values_ = {1, 2, 3, 4, 5, 6};
  const TensorView data_ = {values_, {3, 2}};
  const std::vector<int32_t> index_ = {2, 0};
};

TEST_F(GatherCpp, TakesATensorOrAPlan) {
  for (const Index& index : {Index(index_), Index(*Plan::Create(index_, 3))}) {
    const Shape shape = *GatherShape(data_, index);
    std::vector<float> out(4);
    ASSERT_TRUE(Gather(data_, index, {}, {out, shape}).ok());
    EXPECT_THAT(out, ElementsAre(5, 6, 1, 2));
    EXPECT_GT(*GatherWorkspace(data_, index), 0u);
  }
}

TEST_F(GatherCpp, SelectsElements) {
  const TensorView index(index_, {2, 1});
  GatherOptions options;
  options.axis = 1;
  options.out_of_range = OutOfRange::kClamp;
  std::vector<float> out(2);
  ASSERT_TRUE(
      GatherElements(data_, index, options, {out, *GatherElementsShape(data_, index)}).ok());
  EXPECT_THAT(out, ElementsAre(2, 3));
  EXPECT_GT(*GatherElementsWorkspace(data_, index), 0u);
}

TEST_F(GatherCpp, SelectsByCoordinates) {
  std::vector<float> out(1);
  ASSERT_TRUE(GatherNd(data_, index_, {}, {out, *GatherNdShape(data_, index_)}).ok());
  EXPECT_THAT(out, ElementsAre(5));
  EXPECT_GT(*GatherNdWorkspace(data_, index_), 0u);
}

TEST_F(GatherCpp, MultipliesPairsOfRows) {
  const std::vector<int64_t> others = {1, -1};
  GatherDotOptions options;
  options.wrap_negative = true;
  const Plan plan = *Plan::Create(index_, 3);
  std::vector<float> out(2);
  const Shape shape = *GatherDotShape(data_, data_, plan, others);
  ASSERT_TRUE(GatherDot(data_, data_, plan, others, options, {out, shape}).ok());
  EXPECT_THAT(out, ElementsAre(39, 17));
  EXPECT_GT(*GatherDotWorkspace(data_, data_, plan, others), 0u);
  EXPECT_EQ(GatherDot(data_, data_, plan, others, {}, out).code(), absl::StatusCode::kOutOfRange);

  const std::vector<float> grad = {1, 10};
  std::vector<float> values(6);
  const MutableTensorView grad_b(values, {3, 2});
  ASSERT_TRUE(
      GatherDotBackward(grad, data_, data_, plan, others, options, std::nullopt, grad_b).ok());
  EXPECT_THAT(values, ElementsAre(0, 0, 5, 6, 10, 20));
  EXPECT_GT(
      *GatherDotBackwardWorkspace(grad, data_, data_, plan, others, options, std::nullopt, grad_b),
      0u);
}

TEST_F(GatherCpp, ReportsFaults) {
  GatherOptions options;
  options.axis = 1;
  std::vector<float> out(6);
  EXPECT_EQ(Gather(data_, index_, options, {out, {3, 2}}).code(), absl::StatusCode::kOutOfRange);
  EXPECT_EQ(GatherNdShape(data_, {index_, {3}}).status().code(),
            absl::StatusCode::kInvalidArgument);
}

}  // namespace
}  // namespace skatter
