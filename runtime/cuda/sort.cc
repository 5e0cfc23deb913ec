// CUB's sorts and scans, with their memory.
#include <cstdint>

#include "runtime/cuda/executor.h"
#include "templates/cuda/sort/interface.h"

namespace skatter::internal::cuda {
namespace {

// Calls run(scratch) to learn how much memory CUB wants, and then with that much.
template <typename F>
void WithScratch(Arena& arena, F run) {
  Scratch scratch = {};
  run(scratch);
  const Arena::Scope scope(arena);
  scratch.data = arena.Take(static_cast<int64_t>(scratch.bytes));
  if (!arena.dry()) run(scratch);
}

}  // namespace

Pairs Executor::TakePairs(DType key, int64_t count) {
  return {.keys = arena_.Take(count * SizeOf(key)),
          .values = arena_.Take<int32_t>(count),
          .spare_keys = arena_.Take(count * SizeOf(key)),
          .spare_values = arena_.Take<int32_t>(count),
          .count = count,
          .wide = key == DType::kUint64};
}

void Executor::Sort(Pairs& pairs, int begin_bit, int end_bit) {
  if (pairs.count < 2 || begin_bit == end_bit) return;
  const auto kernel = Find<SortKernel>(Op::kSort, pairs.wide ? DType::kUint64 : DType::kUint32);
  WithScratch(arena_,
              [&](Scratch& scratch) { kernel->sort(queue_, scratch, pairs, begin_bit, end_bit); });
}

void Executor::PrefixSums(int32_t* values, int64_t count) {
  if (count < 2) return;
  const auto kernel = Find<SortKernel>(Op::kScan, DType::kInt32);
  WithScratch(arena_, [&](Scratch& scratch) { kernel->scan(queue_, scratch, values, count); });
}

}  // namespace skatter::internal::cuda
