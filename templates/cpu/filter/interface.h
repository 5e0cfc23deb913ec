// The filter family picks out the entries of an index whose values lie in a range. It reads each
// value just once, so what it keeps is in that range even if the index is changing.
#ifndef SKATTER_TEMPLATES_CPU_FILTER_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_FILTER_INTERFACE_H_

#include <cstdint>

namespace skatter::internal {

struct FilterArgs {
  const void* index;  // Adjacent values.
  int64_t begin;      // The entries to look at.
  int64_t end;
  int64_t next;  // Where the next call will begin, to prefetch.
  int64_t low;   // The values to keep: low <= value < high.
  int64_t high;
  // The kept values and their entries, in order. Each has room for all that are looked at.
  int64_t* values;
  int64_t* entries;
};

// The same for values below 2^31, which fill twice the lanes. An entry is known by its label.
struct FilterLabelsArgs {
  const void* index;
  const void* labels;  // Any 4 bytes each, which need not be aligned.
  int64_t count;
  int32_t low;
  int32_t high;
  int32_t* values;  // Counted from `low`.
  int32_t* kept_labels;
};

struct Filtered {
  int64_t count;
  uint32_t greatest;  // Of all the values, as unsigned numbers. It saturates.
};

struct FilterKernel {
  int64_t (*run)(const FilterArgs&);  // Returns how many it kept.
  Filtered (*pick)(const FilterLabelsArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FILTER_INTERFACE_H_
