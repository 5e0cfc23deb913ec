// The scan family finds all that validation needs to know of an index. Strides are in bytes.
#ifndef SKATTER_TEMPLATES_CPU_SCAN_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_SCAN_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

struct ScanResult {
  int64_t min = INT64_MAX;
  int64_t max = INT64_MIN;
  bool sorted = true;
};

struct ScanKernel {
  ScanResult (*run)(const std::byte* values, int64_t stride, int64_t count);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SCAN_INTERFACE_H_
