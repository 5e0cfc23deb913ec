// scatter in its three forms, element by element. It shares no code with the library.
#ifndef SKATTER_TESTS_REFERENCE_SCATTER_H_
#define SKATTER_TESTS_REFERENCE_SCATTER_H_

#include "skatter.h"
#include "tests/reference/addressing.h"
#include "tests/support/array.h"

namespace skatter::test {

struct ScatterArgs {
  Array target = {};
  IndexArgs at = {};
  Array updates = {};
  skatter_reduce reduce = SKATTER_REDUCE_ASSIGN;
  bool include_self = true;
};

namespace reference {

// The updates, repeated to the shape of the entries.
Array BroadcastUpdates(const ScatterArgs& args);

// Throws where the library reports a fault in the data.
Array Scatter(const ScatterArgs& args);

}  // namespace reference
}  // namespace skatter::test

#endif  // SKATTER_TESTS_REFERENCE_SCATTER_H_
