// The softmax kernels have a traversal for each range of widths, and for short, long and cut runs.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/softmax_call.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

// Makes segment 1 all -inf. In each later one, the first column has some -inf, a NaN or a +inf.
Array WithSpecials(const Array& logits, const std::vector<int64_t>& offsets) {
  std::vector<Number> values = ToNumbers(logits);
  const int64_t width = logits.shape()[1];
  for (int64_t i = offsets[1] * width; i < offsets[2] * width; ++i) values[i] = -kInf;
  for (size_t s = 2; s + 1 < offsets.size(); ++s) {
    const int64_t middle = (offsets[s] + offsets[s + 1]) / 2;
    for (int64_t k = offsets[s]; k < middle; ++k) values[k * width] = -kInf;
    if (s % 3 != 0) values[middle * width] = s % 3 == 1 ? kNaN : kInf;
  }
  return Tensor(logits.dtype(), logits.shape(), values);
}

}  // namespace

void CheckSoftmax(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;

  Random random(1);
  const DType dtype = DTypeNamed(variant.dtype);
  const auto check = [&](const std::vector<int64_t>& lengths, int64_t width, bool specials) {
    const std::vector<int64_t> offsets = OffsetsOf(lengths);
    SoftmaxArgs args = {
        .values = RandomArray(random, dtype, {offsets.back(), width}, Values::kLogits),
        .log = variant.op.starts_with("log")};
    if (specials) args.values = WithSpecials(args.values, offsets);
    if (specials || random.OneIn(2)) {
      args.offsets = Indices(offsets);
    } else {
      std::vector<int64_t> ids = SortedIdsOf(lengths);
      random.Shuffle(ids);
      args.ids = Indices(ids);
      args.num_segments = std::ssize(lengths);
    }
    EXPECT_TRUE(MatchesReference(variant.op.ends_with("grad") ? BackwardOf(args, random) : args));
  };

  std::vector<int64_t> every_length(140);
  for (int64_t i = 0; i < 140; ++i) every_length[i] = i;
  random.Shuffle(every_length);
  check(every_length, 1, false);
  for (const int64_t width : {2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 70}) {
    check({1, 0, 17, 2, 33, 0, 16}, width, false);
  }
  check({4096, 3, 4097, 9000}, 1, false);
  check({1025, 2, 4500}, 3, false);
  check({2, 700, 1025}, 20, false);
  check({3, 130}, 129, false);

  for (const int64_t width : {1, 3, 40}) check({2, 3, 5, 4, 1, 70, 70, 70}, width, true);
  check({2, 1100, 1100, 2100, 1100}, 16, true);
}

}  // namespace skatter::test
