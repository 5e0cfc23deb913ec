#ifndef SKATTER_TESTS_SUPPORT_NEEDS_H_
#define SKATTER_TESTS_SUPPORT_NEEDS_H_

#include "runtime/core/matrix.h"

namespace skatter::test {

// Each kernel as device:family:op:dtype, with a space on either side.
extern const char* const kNeeds[internal::kNumOperations][internal::kNumDTypes];

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_NEEDS_H_
