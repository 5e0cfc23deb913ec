// The dense passes: a conjugate that moves nothing, and the rounding of a broadcast update's
// gradient.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/transpose_call.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

// One update multiplies both rows of the target, so its gradient is the sum of grad * target over
// them. Each product is exact in float32, where the two are added, so only the kernel rounds to
// `dtype`.
void CheckNarrow(Random& random, DType dtype, int64_t width, Values values) {
  const Array target = RandomArray(random, dtype, {2, width}, Values::kFactors);
  const Array grad = RandomArray(random, dtype, {2, width}, values, /*special_one_in=*/20);
  const Array update = Broadcast(dtype, {1, width}, 1);
  const Array index = Indices({0, 1});
  const Array found(dtype, {1, width});
  const skatter_scatter_options options = {.reduce = SKATTER_REDUCE_PROD};
  ASSERT_TRUE(IsOk(skatter_scatter_backward(nullptr, grad.tensor(), target.tensor(),
                                            {index.tensor()}, update.tensor(), &options,
                                            SKATTER_RULE_EXACT, nullptr, found.tensor())));
  const std::vector<Number> factors = ToNumbers(target);
  const std::vector<Number> grads = ToNumbers(grad);
  const auto product = [&](int64_t i) { return static_cast<float>(factors[i] * grads[i]); };
  std::vector<Number> sums(width);
  for (int64_t i = 0; i < width; ++i) sums[i] = product(i) + product(width + i);
  EXPECT_TRUE(SameBits(found, Tensor(dtype, {1, width}, sums)));
}

}  // namespace

void CheckPointwise(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  Random random(1);
  const DType dtype = DTypeNamed(variant.dtype);
  for (const int64_t size : {1, 2, 7, 8, 15, 16, 17, 31, 32, 33, 65, 70'001}) {
    if (variant.op == "conjugate") {
      ASSERT_TRUE(TransposeMatches({RandomBits(random, dtype, {size}), {0}, true}, {}, {1, 3}));
    } else {
      for (const Values values : {Values::kMixed, Values::kTiny})
        CheckNarrow(random, dtype, size, values);
    }
  }
}

}  // namespace skatter::test
