// The pointwise family passes over adjacent elements. "conjugate" may work in place. "narrow" reads
// float32, and rounds it to the kernel's dtype.
#ifndef SKATTER_TEMPLATES_CPU_POINTWISE_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_POINTWISE_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

struct PointwiseKernel {
  void (*run)(const std::byte* from, std::byte* to, int64_t elements);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_POINTWISE_INTERFACE_H_
