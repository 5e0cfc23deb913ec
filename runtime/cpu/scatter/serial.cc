#include "runtime/cpu/scatter/serial.h"

#include <algorithm>
#include <cstdint>

#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/index/row_numbers.h"
#include "runtime/cpu/scatter/block_bound.h"
#include "runtime/cpu/scatter/choice.h"
#include "runtime/cpu/scatter/slices.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {
namespace {

static_assert(kRowNumbers.size() >= kFoldBlock + kScatterLookahead);

bool MayCarry(const PlainRows& rows) {
  constexpr int64_t kMostScalars = kTuning.scatter.serial_bytes / sizeof(float);
  uint32_t counters[CountersFor(kMostScalars)];
  return MayFillABlock(Threads(), {rows.index, rows.count, rows.slots}, counters,
                       CountersFor(std::min(rows.count, kMostScalars)));
}

}  // namespace

KernelRef<ScatterFoldKernel> ChooseSerialScatter(const Env& env, Op op, const PlainRows& rows) {
  const bool is_fastest = PrefersSerialScatter(rows.count, rows.slots, rows.row_bytes());
  // A division would first have its divisors checked.
  if (op == Op::kDiv ||
      !PicksSerial(Method::kScatterSerial, Method::kScatterSortAndFold, is_fastest))
    return {};
  const auto kernel = ScatterKernelFor(env, op, rows.dtype);
  if (!kernel || !IsInRange(env, rows) || (RoundsInBlocks(op, rows.dtype) && MayCarry(rows)))
    return {};
  return kernel;
}

void ScatterSerially(const Env& env, KernelRef<ScatterFoldKernel> kernel, const PlainRows& rows) {
  env.Note(Method::kScatterSerial);
  const PlainRows::Rows table = rows.table;
  const PlainRows::Rows updates = rows.entries;
  const int64_t count = rows.count;
  env.threads.Run(1, [&](int /*worker*/) {
    if (rows.width == 1) {
      kernel->run_scalars({table.data, table.stride, 0, rows.slots, updates.data, updates.stride,
                           rows.index.data, rows.index.wide, 0, count, nullptr});
      return;
    }
    KernelRef<IndexRangeKernel> reader = RangeKernelOf(env, rows.index);
    for (int64_t first = 0; first < count; first += kFoldBlock) {
      const int64_t length = std::min(count - first, kFoldBlock);
      int64_t to[kFoldBlock + kScatterLookahead];
      reader->copy64(rows.index.At(first), length, rows.slots - 1, to);
      std::fill_n(to + length, kScatterLookahead, 0);
      kernel->run(
          {{table.data, table.stride, to, nullptr},
           {updates.data + first * updates.stride, updates.stride, kRowNumbers.data(), nullptr},
           length,
           rows.width});
    }
  });
}

}  // namespace skatter::internal::cpu
