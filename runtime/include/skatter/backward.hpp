// What the backward calls of the C++ API have in common. Include skatter.hpp, not this file.
#ifndef SKATTER_BACKWARD_HPP_
#define SKATTER_BACKWARD_HPP_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "skatter/core.hpp"

namespace skatter {

enum class Rule : int32_t {
  kExact = SKATTER_RULE_EXACT,
  kFirst = SKATTER_RULE_FIRST,
  kPassthrough = SKATTER_RULE_PASSTHROUGH,
};

// Where a gradient goes, or std::nullopt if it is not wanted.
using Gradient = std::optional<MutableTensorView>;

namespace detail {

inline const DLTensor* ToC(Arguments& c, const char* name, const Gradient& gradient) {
  return gradient.has_value() ? c.Tensor(name, *gradient) : nullptr;
}

// The answer that query(&bytes) gives, or its error.
template <typename Query>
absl::StatusOr<size_t> QueryBytes(Query query) {
  size_t bytes = 0;
  const absl::Status status = query(&bytes);
  if (!status.ok()) return status;
  return bytes;
}

}  // namespace detail
}  // namespace skatter

#endif  // SKATTER_BACKWARD_HPP_
