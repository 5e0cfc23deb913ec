// transpose, one element at a time.
#ifndef SKATTER_TESTS_REFERENCE_TRANSPOSE_H_
#define SKATTER_TESTS_REFERENCE_TRANSPOSE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/support/array.h"

namespace skatter::test {

struct TransposeArgs {
  Array data;
  Dims perm;  // One for each axis.
  bool conjugate = false;
};

namespace reference {

inline Dims Permuted(const Dims& values, const Dims& perm) {
  Dims permuted;
  for (const int64_t axis : perm)
    permuted.push_back((axis < 0 ? values.end() : values.begin())[axis]);
  return permuted;
}

// The result's bytes, in row-major order.
inline std::vector<std::byte> Transpose(const TransposeArgs& args) {
  const Array& data = args.data;
  std::vector<std::byte> result =
      data.View(Permuted(data.shape(), args.perm), Permuted(data.strides(), args.perm))
          .ToVector<std::byte>();
  if (args.conjugate && data.dtype().is_complex()) {
    const size_t size = data.dtype().bytes;
    for (size_t last = size - 1; last < result.size(); last += size)
      result[last] ^= std::byte{0x80};
  }
  return result;
}

}  // namespace reference
}  // namespace skatter::test

#endif  // SKATTER_TESTS_REFERENCE_TRANSPOSE_H_
