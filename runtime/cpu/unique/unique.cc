// The steps of unique. Tensors that are not evenly spaced items go through the workspace. A dry run
// allows for that wherever the rank does, so that its answer holds for any strides.
#include "runtime/cpu/unique/unique.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "runtime/core/items.h"
#include "runtime/core/unique_steps.h"
#include "runtime/cpu/layout/copy.h"
#include "runtime/cpu/unique/factorize.h"
#include "runtime/cpu/unique/factorize_rows.h"
#include "templates/cpu/pack/interface.h"

namespace skatter::internal::cpu {
namespace {

// The slices in `range` along the first axis.
Tensor Sliced(Tensor tensor, Range range) {
  tensor.size = tensor.size / tensor.extents[0] * range.size();
  tensor.extents[0] = range.size();
  if (tensor.size > 0) tensor.data += range.begin * tensor.strides[0];
  return tensor;
}

// `tensor` is int64. One that is absent, or has no flat stride, gives no column.
Column AsColumn(const Tensor& tensor) {
  const std::optional<int64_t> stride = FlatStride(tensor);
  if (!tensor.given() || !stride.has_value()) return {};
  return {reinterpret_cast<int64_t*>(tensor.data), *stride / int64_t{sizeof(int64_t)}};
}

void GatherRows(const Threads& threads, KernelRef<PackKernel> pack, const Items& from,
                const int32_t* rows, int64_t count, std::byte* to) {
  const int64_t size = SizeOf(from.dtype);
  const int64_t row_bytes = from.width * size;
  threads.ForRanges(count, row_bytes + 16, [&](int64_t begin, int64_t end) {
    constexpr int64_t kBatch = 128;
    for (int64_t first = begin; first < end; first += kBatch) {
      int64_t batch[kBatch];
      const PackAxis taken = {std::min(kBatch, end - first), from.stride, batch};
      for (int64_t i = 0; i < taken.extent; ++i) {
        batch[i] = rows[first + i];
        __builtin_prefetch(from.data + batch[i] * from.stride);
      }
      std::byte* next = to + first * row_bytes;
      if (from.width == 1) {
        pack->run({from.data, {1, 0}, taken, next});
      } else if (row_bytes < 32) {
        pack->run({from.data, taken, {from.width, size}, next});
      } else {
        for (int64_t i = 0; i < taken.extent; ++i) {
          std::memcpy(next + i * row_bytes, from.data + batch[i] * from.stride, row_bytes);
        }
      }
    }
  });
}

}  // namespace

Items AsItems(const Env& env, const Tensor& data, std::optional<int> axis) {
  return ItemsOf(env.arena, data, axis,
                 [&](const Tensor& from, const Tensor& to) { Copy(env, from, to); });
}

Uniques Factorize(const Env& env, const FactorizeStep& step) {
  const int64_t items = step.items.count;
  auto* count = env.arena.Take<int64_t>(1);
  auto* first_index = env.arena.Take<int32_t>(MostUniques(step.items));
  const Arena::Scope scope(env.arena);
  const bool stages = step.inverse.rank > 1 && (env.dry() || !AsColumn(step.inverse));
  const Tensor inverse = stages ? Staged(env.arena, step.inverse) : step.inverse;
  const Column sizes = AsColumn(step.counts);
  const int64_t uniques = items == 0 ? 0
                                     : FactorizeRows(env, step.items, step.by_value,
                                                     {first_index, AsColumn(inverse), sizes});
  if (env.dry()) return {first_index, count};

  if (stages) Copy(env, inverse, step.inverse);
  const Column index = AsColumn(step.index);
  env.threads.ForRanges(index ? uniques : 0, 12, [&](int64_t begin, int64_t end) {
    const Column to = index;
    for (int64_t i = begin; i < end; ++i) to[i] = first_index[i];
  });
  if (step.pad) {
    index.Fill(env.threads, {uniques, items}, -1);
    sizes.Fill(env.threads, {uniques, items}, 0);
  }
  *count = uniques;
  std::memcpy(step.count.data, count, sizeof(*count));
  return {first_index, count};
}

void TakeUniques(const Env& env, const TakeUniquesStep& step) {
  const Items& items = step.items;
  const Arena::Scope scope(env.arena);
  if (env.dry()) {
    env.arena.Take(MostUniques(items) * items.width * SizeOf(items.dtype));
    return;
  }
  if (step.values.size == 0) return;

  const int64_t count = *step.uniques.count;
  const Tensor values = WithAxisFirst(step.values, step.axis.value_or(0));
  const Tensor head = Sliced(values, {0, count});
  const bool stages = FlatStride(head) != SizeOf(items.dtype);
  const Tensor rows = stages ? Staged(env.arena, head) : head;
  // The other threads would first have to fetch what this one has just written.
  const bool is_small = items.count * items.width < kTuning.unique.fewest_to_share;
  GatherRows(is_small ? Threads() : env.threads,
             env.Find<PackKernel>(Op::kPack, MoveType(items.dtype)), items,
             step.uniques.first_index, count, rows.data);
  if (stages) Copy(env, rows, head);

  if (!step.fill.has_value()) return;
  const Tensor tail = Sliced(values, {count, items.count});
  Fill(env, step.fill->bytes, tail);
}

}  // namespace skatter::internal::cpu
