#include "runtime/cuda/sort_rows.h"

#include <cstddef>
#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/sizes.h"

namespace skatter::internal::cuda {

Pairs TakeKeysOf(Executor& executor, int bits, int64_t count) {
  return executor.TakePairs(bits <= 32 ? DType::kUint32 : DType::kUint64, count);
}

void SortKeys(Executor& executor, Pairs& pairs, int bits, int ignored_bits) {
  executor.Sort(pairs, 0, bits);
  if (executor.dry()) return;
  const auto kernel = executor.Find<UniqueKernel>(Op::kSortKey, DType::kUint64);
  kernel->mark_heads(executor.queue(), pairs, ignored_bits);
}

Pairs SortRows(Executor& executor, DType dtype, const SortableRows& rows, int64_t run_columns) {
  const auto kernel = executor.Find<UniqueKernel>(Op::kSortKey, dtype);
  if (rows.width <= kRowKeyBits / kernel.traits().element_bits) {
    const auto bits_of = [&](int64_t width) {
      return static_cast<int>(width) * kernel.traits().element_bits;
    };
    Pairs pairs = TakeKeysOf(executor, bits_of(rows.width), rows.count);
    if (!executor.dry()) kernel->make_keys(executor.queue(), rows, pairs);
    SortKeys(executor, pairs, bits_of(rows.width), bits_of(rows.width - run_columns));
    return pairs;
  }
  const SurveyedRows surveyed = {rows, run_columns, executor.arena().Take<RowSurvey>(1)};
  Pairs pairs = TakeKeysOf(executor, kRowKeyBits, rows.count);
  if (!executor.dry()) kernel->make_leading_keys(executor.queue(), surveyed, pairs);
  executor.Sort(pairs, 0, kRowKeyBits);
  const Arena::Scope scope(executor.arena());
  std::byte* copy = executor.arena().Take(SaturatingMul(rows.count * rows.width, SizeOf(dtype)));
  if (!executor.dry()) kernel->break_ties(executor.queue(), surveyed, pairs, copy);
  return pairs;
}

}  // namespace skatter::internal::cuda
