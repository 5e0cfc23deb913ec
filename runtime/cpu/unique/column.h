#ifndef SKATTER_RUNTIME_CPU_UNIQUE_COLUMN_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_COLUMN_H_

#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/threads.h"

namespace skatter::internal::cpu {

// Strided int64 values to write. With no data, they are not wanted.
struct Column {
  explicit operator bool() const { return data != nullptr; }
  int64_t& operator[](int64_t i) const { return data[i * step]; }

  void Fill(const Threads& threads, Range range, int64_t value) const {
    if (data == nullptr) return;
    threads.ForRanges(range.size(), sizeof(int64_t), [&](int64_t begin, int64_t end) {
      const Column rest = {&(*this)[range.begin], step};
      for (int64_t i = begin, filler = value; i < end; ++i) rest[i] = filler;
    });
  }

  int64_t* data = nullptr;
  int64_t step = 1;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_COLUMN_H_
