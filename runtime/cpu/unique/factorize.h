// Finds the distinct keys, or uniques, by whichever method suits their range, order and variety.
#ifndef SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_H_

#include <cstdint>

#include "runtime/cpu/env.h"
#include "runtime/cpu/unique/column.h"
#include "runtime/cpu/unique/keys.h"

namespace skatter::internal::cpu {

struct Factorization {
  int32_t* first_index;  // The position of each unique's first key.
  Column inverse;        // The unique of each key. It may overwrite the keys.
  Column sizes;          // How many keys each unique has.
};

// Returns the number of uniques, which are numbered by value or as they are first seen. There is at
// least one key. They stand for items that have only `patterns` bit patterns, and if that is below
// 2^32 their range is no wider. A dry arena is charged for the most demanding method.
int64_t FactorizeKeys(const Env& env, const Keys& keys, int64_t patterns, bool by_value,
                      const Factorization& outputs);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_H_
