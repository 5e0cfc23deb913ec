// Adds integers to the cells of a table, or raises the cells to them, by atomic operations. Neither
// result depends on the order.
//
// L2 takes the updates of one cell in turn, so a few popular cells would hold up the whole GPU.
// Each block therefore has a direct-mapped cache of cells in shared memory. A place in it stays
// with the first cell that claims it, which is most often a popular one, and a small table fits
// whole.
//
// The updates are a struct with
//
//   Cell         uint32_t or unsigned long long
//   kAdds        whether a cell is a sum, rather than a maximum
//   Fetch(item)  an Update, which has no effect if its value is 0
#ifndef SKATTER_TEMPLATES_CUDA_ATOMIC_TABLE_H_
#define SKATTER_TEMPLATES_CUDA_ATOMIC_TABLE_H_

#include <cstdint>

#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

template <typename Cell>
struct Update {
  uint32_t cell;  // Below UINT32_MAX.
  Cell value;
};

template <typename Updates>
struct ApplyUpdates {
  static constexpr int kThreads = Tuning::kThreads;
  static constexpr int kCached = Tuning::Atomics::kCachedCells;
  static constexpr uint32_t kUnclaimed = UINT32_MAX;
  using Cell = typename Updates::Cell;

  struct Shared {
    Cell values[kCached];
    uint32_t cells[kCached];
  };

  SKATTER_DEVICE void operator()(Thread thread, Shared& cache) const {
    for (int place = thread.index; place < kCached; place += kThreads) {
      cache.values[place] = 0;
      cache.cells[place] = kUnclaimed;
    }
    __syncthreads();
    ForOwnItemsInTurns<Tuning::kIndicesPerThread>(
        thread, kThreads, blocks, count, updates, [&](int64_t /*item*/, Update<Cell> update) {
          if (update.value == 0) return;
          const uint32_t place = update.cell % kCached;
          const uint32_t holder = atomicCAS(&cache.cells[place], kUnclaimed, update.cell);
          if (holder != kUnclaimed && holder != update.cell)
            return Apply(table + update.cell, update.value);
          ApplyInCache(&cache.values[place], update.value);
        });
    __syncthreads();
    for (int place = thread.index; place < kCached; place += kThreads) {
      if (cache.values[place] != 0) Apply(table + cache.cells[place], cache.values[place]);
    }
  }

  static SKATTER_DEVICE void Apply(Cell* cell, Cell value) {
    Updates::kAdds ? atomicAdd(cell, value) : atomicMax(cell, value);
  }

  // Shared memory has no 64-bit sum or maximum. CUDA's are loops of compare-and-swap, in which all
  // lanes that share a cell retry until each has had its turn.
  static SKATTER_DEVICE void ApplyInCache(Cell* cell, Cell value) {
    if constexpr (sizeof(Cell) == sizeof(uint32_t)) {
      Apply(cell, value);
    } else if constexpr (Updates::kAdds) {
      auto* halves = reinterpret_cast<uint32_t*>(cell);
      const auto low = static_cast<uint32_t>(value);
      const uint32_t carry = atomicAdd(&halves[0], low) + low < low ? 1 : 0;
      const uint32_t high = static_cast<uint32_t>(value >> 32) + carry;
      if (high != 0) atomicAdd(&halves[1], high);
    } else {
      for (Cell seen = 0; seen < value;) {
        const Cell found = atomicCAS(cell, seen, value);
        seen = found == seen ? value : found;
      }
    }
  }

  Cell* table;
  int64_t count;
  int blocks;
  Updates updates;
};

// Applies the update of each item in [0, count).
template <typename Updates>
void UpdateAtomically(Queue& queue, typename Updates::Cell* table, int64_t count,
                      const Updates& updates) {
  const int blocks = Tuning::BlocksInTurns(count);
  Launch(queue, blocks, ApplyUpdates<Updates>{table, count, blocks, updates});
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_ATOMIC_TABLE_H_
