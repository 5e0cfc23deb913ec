// The pack family moves a panel between any layout and a row-major one. Strides are in bytes.
#ifndef SKATTER_TEMPLATES_CPU_PACK_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_PACK_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// Position i is at byte indices[i] * stride, or with no indices at i * stride.
struct PackAxis {
  int64_t extent;
  int64_t stride;
  const int64_t* indices = nullptr;
};

struct PackArgs {
  std::byte* strided;
  PackAxis rows;
  PackAxis columns;
  std::byte* packed;
  bool broadcast = false;  // For unpack: `packed` is one element, which goes everywhere.
};

struct PackKernel {
  void (*run)(const PackArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_PACK_INTERFACE_H_
