// The steps of unique. Tensors that are not evenly spaced items go through the workspace. A dry run
// allows for that wherever the rank does, so that its answer holds for any strides.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "runtime/cpu/classify.h"
#include "runtime/cpu/classify_rows.h"
#include "runtime/cpu/executor.h"
#include "runtime/unique_steps.h"
#include "templates/cpu/pack/interface.h"

namespace skatter::internal::cpu {
namespace {

Tensor WithAxisFirst(Tensor tensor, int axis) {
  std::rotate(tensor.extents, tensor.extents + axis, tensor.extents + axis + 1);
  std::rotate(tensor.strides, tensor.strides + axis, tensor.strides + axis + 1);
  return tensor;
}

// The slices in `range` along the first axis.
Tensor Sliced(Tensor tensor, Range range) {
  tensor.size = tensor.size / tensor.extents[0] * range.size();
  tensor.extents[0] = range.size();
  if (tensor.size > 0) tensor.data += range.begin * tensor.strides[0];
  return tensor;
}

// A row-major tensor of the same shape and dtype, in the workspace.
Tensor Staged(Arena& arena, Tensor like) {
  int64_t bytes = SizeOf(like.dtype);
  for (int axis = like.rank - 1; axis >= 0; bytes *= like.extents[axis--]) {
    like.strides[axis] = bytes;
  }
  like.data = arena.Take(bytes);
  return like;
}

// The one stride that walks the axes from `first_axis` on in row-major order, if there is one.
std::optional<int64_t> FlatStride(const Tensor& tensor, int first_axis = 0) {
  int64_t stride = SizeOf(tensor.dtype);
  int64_t elements = 1;
  for (int axis = tensor.rank - 1; axis >= first_axis; elements *= tensor.extents[axis--]) {
    if (tensor.extents[axis] == 1) continue;
    if (elements == 1) stride = tensor.strides[axis];
    if (__int128_t{stride} * elements != tensor.strides[axis]) return std::nullopt;
  }
  return stride;
}

// `tensor` is int64. One that is absent, or has no flat stride, gives no column.
Column AsColumn(const Tensor& tensor) {
  const std::optional<int64_t> stride = FlatStride(tensor);
  if (!tensor.given() || !stride.has_value()) return {};
  return {reinterpret_cast<int64_t*>(tensor.data), *stride / int64_t{sizeof(int64_t)}};
}

void GatherRows(const Threads& threads, const PackKernel& pack, const Items& from,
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
        pack.run({from.data, {1, 0}, taken, next});
      } else if (row_bytes < 32) {
        pack.run({from.data, taken, {from.width, size}, next});
      } else {
        for (int64_t i = 0; i < taken.extent; ++i) {
          std::memcpy(next + i * row_bytes, from.data + batch[i] * from.stride, row_bytes);
        }
      }
    }
  });
}

}  // namespace

Items Executor::AsItems(const Tensor& data, std::optional<int> axis) {
  const int64_t size = SizeOf(data.dtype);
  const Tensor source = axis.has_value() ? WithAxisFirst(data, *axis) : data;
  const int64_t count = axis.has_value() ? source.extents[0] : source.size;
  const int64_t width = count == 0 ? 0 : source.size / count;
  const std::optional<int64_t> flat = FlatStride(source, axis.has_value() ? 1 : 0);
  if (flat.has_value() && (!arena_.dry() || data.rank <= 1)) {
    if (!axis.has_value()) return {data.data, data.dtype, count, width, *flat};
    if (*flat == size) return {data.data, data.dtype, count, width, source.strides[0]};
  }
  const Tensor staged = Staged(arena_, source);
  Copy(source, staged);
  return {staged.data, data.dtype, count, width, width * size};
}

Classes Executor::Classify(const ClassifyStep& step) {
  const int64_t items = step.items.count;
  auto* count = arena_.Take<int64_t>(1);
  auto* firsts = arena_.Take<int32_t>(items);
  const Arena::Scope scope(arena_);
  const bool stages = step.inverse.rank > 1 && (arena_.dry() || !AsColumn(step.inverse));
  const Tensor inverse = stages ? Staged(arena_, step.inverse) : step.inverse;
  const Column sizes = AsColumn(step.counts);
  const int64_t classes = items == 0
                              ? 0
                              : ClassifyRows(threads_, arena_, isa_, step.items, step.by_value,
                                             {firsts, AsColumn(inverse), sizes});
  if (arena_.dry()) return {firsts, count};

  if (stages) Copy(inverse, step.inverse);
  const Column index = AsColumn(step.index);
  threads_.ForRanges(index ? classes : 0, 12, [&](int64_t begin, int64_t end) {
    const Column to = index;
    for (int64_t i = begin; i < end; ++i) to[i] = firsts[i];
  });
  if (step.pad) {
    index.Fill(threads_, {classes, items}, -1);
    sizes.Fill(threads_, {classes, items}, 0);
  }
  *count = classes;
  std::memcpy(step.count.data, count, sizeof(*count));
  return {firsts, count};
}

void Executor::TakeFirsts(const TakeFirstsStep& step) {
  const Items& items = step.items;
  const Arena::Scope scope(arena_);
  if (arena_.dry()) {
    arena_.Take(items.count * items.width * SizeOf(items.dtype));
    return;
  }
  if (step.values.size == 0) return;

  const int64_t count = *step.classes.count;
  const Tensor values = WithAxisFirst(step.values, step.axis.value_or(0));
  const Tensor head = Sliced(values, {0, count});
  const bool stages = FlatStride(head) != SizeOf(items.dtype);
  const Tensor rows = stages ? Staged(arena_, head) : head;
  GatherRows(threads_, *Find<PackKernel>(Op::kPack, MoveType(items.dtype)), items,
             step.classes.firsts, count, rows.data);
  if (stages) Copy(rows, head);

  if (!step.fill.has_value()) return;
  const Tensor tail = Sliced(values, {count, items.count});
  Scalar fill = *step.fill;
  Tensor broadcast = tail;
  broadcast.data = fill.bytes;
  std::fill_n(broadcast.strides, broadcast.rank, 0);
  Copy(broadcast, tail);
}

}  // namespace skatter::internal::cpu
