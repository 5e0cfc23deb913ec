// The sieve family picks out the entries of an index whose values lie in a range.
#ifndef SKATTER_TEMPLATES_CPU_SIEVE_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_SIEVE_INTERFACE_H_

#include <cstdint>

namespace skatter::internal {

struct SieveArgs {
  const void* index;  // Adjacent values, none of them negative.
  int64_t begin;      // The entries to look at.
  int64_t end;
  int64_t low;  // The values to keep: low <= value < high.
  int64_t high;
  // The kept values and their entries, in order. Each has room for all that are looked at.
  int64_t* values;
  int64_t* entries;
};

struct SieveKernel {
  int64_t (*run)(const SieveArgs&);  // Returns how many it kept.
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SIEVE_INTERFACE_H_
