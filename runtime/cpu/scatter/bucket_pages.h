// Partitions updates, each with its slot, into buckets of adjacent slots, in one pass and in order.
//
// A bucket is a chain of pages from a pool, so its size need not be counted first.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_BUCKET_PAGES_H_
#define SKATTER_RUNTIME_CPU_SCATTER_BUCKET_PAGES_H_

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/index.h"
#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {

struct BucketLayout {
  int64_t buckets() const { return ((slots - 1) >> shift) + 1; }

  int64_t slots;
  int shift;          // From a slot to its bucket.
  int64_t row_bytes;  // Of an update: 1 to 32.
};

// Threads each have their own.
class alignas(kLineBytes) BucketPages {
 public:
  static constexpr int64_t kPage = 512;  // Updates.

  struct Page {
    const int32_t* slots = nullptr;  // Counted from the bucket's first.
    const std::byte* rows = nullptr;
    int64_t count = 0;
  };

  // Takes the memory for `capacity` updates, and touches none of it.
  BucketPages(Arena& arena, const BucketLayout& layout, int64_t capacity);

  void Clear();

  // Leaves out the updates whose slots are out of range, and returns whether there were any.
  bool Distribute(Integers slots, const std::byte* rows, int64_t stride, int64_t count);

  // Calls f(page) for each page of the bucket.
  template <typename F>
  void ForEachPage(int64_t bucket, F f) const {
    for (int64_t begin = Start(bucket), last = ends_[bucket];; begin = next_[begin / kPage]) {
      const bool is_last = begin / kPage == last / kPage;
      const int64_t count = is_last ? last - begin : kPage - begin % kPage;
      if (count > 0) f(Page{slots_ + begin, rows_ + begin * layout_.row_bytes, count});
      if (is_last) return;
    }
  }

 private:
  // Buckets that fill evenly from the tops of their pages would all write to the same cache sets.
  static int64_t Start(int64_t bucket) { return bucket * kPage + bucket * 16 % kPage; }

  // Returns the top of the page that now follows a full one.
  uint32_t TakePage(uint64_t full);

  template <typename Slot, int kPiece, bool kIsWhole>
  bool DistributeRows(const Slot* slots, const std::byte* rows, int64_t stride, int64_t count);

  BucketLayout layout_;
  int64_t pages_;
  int64_t taken_ = 0;
  int32_t* slots_;
  std::byte* rows_;
  uint32_t* ends_;  // Where each bucket's next update goes.
  uint32_t* next_;  // For each full page, the top of the one after it.
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_BUCKET_PAGES_H_
