// Puts equal keys in one class, by whichever method suits their range, order and variety.
#ifndef SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_H_

#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/cpu/parallel/threads.h"
#include "runtime/cpu/unique/column.h"
#include "runtime/cpu/unique/keys.h"

namespace skatter::internal::cpu {

struct ClassOutputs {
  int32_t* firsts;  // The position of each class's first key.
  Column labels;    // The class of each key. It may overwrite the keys.
  Column sizes;     // How many keys each class has.
};

// Returns the number of classes, which are numbered by value or as they are first seen. There is at
// least one key. They stand for items that have only `patterns` bit patterns, and if that is below
// 2^32 their range is no wider. A dry arena is charged for the most demanding method.
int64_t ClassifyKeys(const Threads& threads, Arena& arena, const Keys& keys, int64_t patterns,
                     bool by_value, const ClassOutputs& outputs);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_FACTORIZE_H_
