// The sort_key kernel decides which values unique takes for equal, and how it orders the rest.
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/unique_call.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

// Each pattern of leading ones, plus -1, 0 and 1, with either sign bit. For a float these include
// the zeros, the infinities, the largest number and several NaNs.
Array BoundaryBits(DType dtype) {
  const int64_t bits = 8 * dtype.bytes;
  const uint64_t sign = uint64_t{1} << (bits - 1);
  std::vector<uint8_t> bytes;
  for (int64_t low = 0; low < bits; ++low) {
    const uint64_t ones = sign - (uint64_t{1} << low);
    for (const uint64_t value : {ones - 1, ones, ones + 1}) {
      for (const uint64_t pattern : {value ^ sign, value}) {
        for (int64_t at = 0; at < bits; at += 8) bytes.push_back(pattern >> at & 0xFF);
      }
    }
  }
  Array array(dtype, {std::ssize(bytes) / dtype.bytes});
  array.Write(bytes.data());
  return array;
}

}  // namespace

void CheckSortKey(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  const DType dtype = DTypeNamed(variant.dtype);
  Random random(1);
  std::vector<Array> inputs;
  for (const int64_t n : {1, 2, 3, 4, 7, 8, 9, 17, 1024, 1031}) {
    inputs.push_back(RandomArray(random, dtype, {n}, Values::kMixed, 3));
  }
  if (dtype != kBool) inputs.push_back(BoundaryBits(dtype));
  for (const Array& data : inputs) {
    ASSERT_TRUE(UniqueMatchesReference({.data = data}));
    ASSERT_TRUE(UniqueMatchesReference({.data = data.WithStrides({-2})}));
  }
}

}  // namespace skatter::test
