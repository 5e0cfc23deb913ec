#ifndef SKATTER_RUNTIME_CORE_SIZED_STRUCT_H_
#define SKATTER_RUNTIME_CORE_SIZED_STRUCT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "runtime/core/status.h"

namespace skatter::internal {

// Reads a struct that starts with its size, from a caller built against any release. `first_size`
// is the size that the struct had when it was introduced, and never changes. Its fields are 8
// bytes wide up to `wide_size`, and 4 from there to `first_size`. Later releases add 8 bytes at a
// time. A size must not cut a field, such as a pointer, in two.
template <typename Struct>
Status ReadSizedStruct(const char* name, const Struct* given, size_t first_size, Struct* read,
                       size_t wide_size = sizeof(size_t)) {
  if (given != nullptr && given->struct_size == sizeof(Struct)) {
    *read = *given;
    return {};
  }
  *read = {};
  if (given == nullptr) return {};
  const size_t size = given->struct_size == 0 ? first_size : given->struct_size;
  constexpr size_t kLargest = 4096;
  const bool is_in_wide_part = size < wide_size || (size > first_size && size < sizeof(Struct));
  if (size < sizeof(size_t) || size > kLargest || size % (is_in_wide_part ? 8 : 4) != 0) {
    return Error(SKATTER_INVALID_ARGUMENT, "%s.struct_size is %zu, which is not the struct's size",
                 name, size);
  }
  const auto* bytes = reinterpret_cast<const char*>(given);
  const size_t known = std::min(size, sizeof(Struct));
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; })) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "%s.struct_size is %zu, and it sets fields past the %zu bytes that this release "
                 "of skatter knows",
                 name, size, sizeof(Struct));
  }
  std::memcpy(read, given, known);
  return {};
}

// A field that a later release may give a meaning.
inline Status CheckReserved(int32_t reserved) {
  if (reserved == 0) return {};
  return Error(SKATTER_INVALID_ARGUMENT, "options.reserved is %d, but must be 0", reserved);
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_SIZED_STRUCT_H_
