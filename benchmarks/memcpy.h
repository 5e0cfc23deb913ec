// The yardstick for work that is bound by memory.
#ifndef SKATTER_BENCHMARKS_MEMCPY_H_
#define SKATTER_BENCHMARKS_MEMCPY_H_

#include <cstdint>

// Returns the median time that memcpy takes, on `num_threads` threads, to read and write `bytes` in
// all. It has C linkage so that Python can load it.
extern "C" double MemcpySeconds(int64_t bytes, int64_t num_threads);

#endif  // SKATTER_BENCHMARKS_MEMCPY_H_
