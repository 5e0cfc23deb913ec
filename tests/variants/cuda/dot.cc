// Dot products with and without packs, by teams of every size.
#include <cstdint>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/dot_call.h"
#include "tests/variants/cuda/checks.h"

namespace skatter::test {

void CheckDotOnCuda(const Variant& variant) {
  CheckDot(variant);

  // A head that could be loaded in packs, but for one address or stride.
  Random random(2);
  const DotArgs packed = RandomDotArgs(random, DTypeNamed(variant.dtype), {6, 2, 16}, 9);
  for (Array DotArgs::* table : {&DotArgs::a, &DotArgs::b}) {
    for (const Dims& strides : {Dims{33, 16, 1}, Dims{40, 17, 1}, Dims{32, 16, -1}}) {
      DotArgs args = packed;
      args.*table = (packed.*table).WithStrides(strides);
      ASSERT_TRUE(MatchesReference({args}));
    }
    DotArgs args = packed;
    const Dims shape = (packed.*table).shape();
    args.*table = RandomArray(random, packed.a.dtype(), {Product(shape) + 8}, Values::kMixed)
                      .View(shape, {}, 1);
    const Array out(packed.a.dtype(), reference::GatherDotShape(args));
    ASSERT_TRUE(IsOk(DotCall{args}.Forward(nullptr, out)));
    ASSERT_TRUE(SameBits(out, reference::GatherDot(args)));
  }
}

}  // namespace skatter::test
