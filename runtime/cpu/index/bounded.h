// Bounded reads of an index that may have changed since its check (see templates/cpu/read_once.h).
#ifndef SKATTER_RUNTIME_CPU_INDEX_BOUNDED_H_
#define SKATTER_RUNTIME_CPU_INDEX_BOUNDED_H_

#include <cstdint>

#include "runtime/core/index.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {

// Integers that read as `last` wherever they are outside [0, last].
struct Bounded {
  Bounded(Integers all, int64_t greatest) : values(all), last(greatest) {}
  explicit Bounded(const Indices& index) : Bounded(index.values, index.last()) {}

  int64_t operator[](int64_t i) const {
    return values.Visit([&](const auto* typed) { return ReadBounded(typed + i, last); });
  }

  // Writes the value at each of `positions` to `found`, which may be the same array.
  void LookUp(const int64_t* positions, int64_t count, int64_t* found) const {
    values.Visit([=, last = last](const auto* typed) {
      for (int64_t i = 0; i < count; ++i) found[i] = ReadBounded(typed + positions[i], last);
    });
  }

  Integers values;
  int64_t last;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_INDEX_BOUNDED_H_
