#include "runtime/cpu/gather/bands.h"

#include <algorithm>

#include "runtime/core/sizes.h"
#include "runtime/core/table.h"
#include "runtime/cpu/platform/caches.h"
#include "templates/cpu/filter/interface.h"

namespace skatter::internal::cpu {
namespace {

// What filtering an entry costs, in bytes that could be read from memory meanwhile.
constexpr int64_t kFilterCost = 16;

// Each row is still read from memory once, or once for each cache that shares its band.
constexpr int64_t kFewestUses = 4;

// The two lists of a batch take 16 KiB of the stack.
constexpr int64_t kBatch = 512;

int64_t CountBands(const BandedGather& gather) {
  return CeilDiv(SaturatingMul(gather.slots.bound, gather.row_bytes), NearBytes());
}

// Whether a range of entries is spread evenly over the table. Where a few rows or a neighbourhood
// take much of it, those are cached as it is.
bool LooksUniform(const Indices& slots) {
  // Uniform samples hit 403 of the cells, give or take 8.
  constexpr int64_t kSamples = 512;
  constexpr int64_t kCells = 1024;
  constexpr int64_t kFewestHit = 368;
  if (slots.size < 2 * kSamples) return false;
  const int64_t cell = CeilDiv(slots.bound, kCells);
  bool hit[kCells] = {};
  for (int64_t i = 0; i < kSamples; ++i) {
    hit[static_cast<uint64_t>(slots.values[slots.size / 2 + i] / cell) % kCells] = true;
  }
  return std::ranges::count(hit, true) >= kFewestHit;
}

}  // namespace

bool BandedGather::IsFaster() const {
  const int64_t alignment = reinterpret_cast<intptr_t>(out.data) | out.stride | row_bytes;
  return SaturatingMul(slots.bound, row_bytes) >= kStreamBytes && alignment % kLineBytes == 0 &&
         slots.size / kFewestUses >= slots.bound && CountBands(*this) <= row_bytes / kFilterCost &&
         LooksUniform(slots);
}

void BandedGather::Run(const Threads& threads, Isa isa) const {
  const DType index_type = slots.values.dtype();
  const auto& filter = *FindKernel<FilterKernel>(Op::kFilter, index_type, Device::kCpu, isa);
  const auto& copy = *FindKernel<ScatterFoldKernel>(Op::kAssign, DType::kUint8, Device::kCpu, isa);
  const int workers = threads.WorkersFor(SaturatingMul(slots.size, row_bytes));
  const int64_t bands = CountBands(*this);
  const int64_t parts = CeilDiv(int64_t{workers} * kChunksPerWorker, bands);

  threads.ForChunks(workers, bands * parts, [&](int64_t chunk) {
    const Range band = Part(slots.bound, bands, chunk / parts);
    const Range entries = Part(slots.size, parts, chunk % parts);
    int64_t rows[2 * kBatch + kScatterLookahead];
    int64_t places[2 * kBatch + kScatterLookahead];
    ScatterFoldArgs args = {out, table, 0, row_bytes, /*streaming=*/true};
    args.table.rows = places;
    args.updates.rows = rows;
    for (int64_t begin = entries.begin; begin < entries.end; begin += kBatch) {
      const int64_t end = std::min(begin + kBatch, entries.end);
      args.count += filter.run({slots.values.data, begin, end, end, band.begin, band.end,
                                rows + args.count, places + args.count});
      if (args.count < kBatch && end < entries.end) continue;
      std::fill_n(rows + args.count, kScatterLookahead, 0);
      copy.run(args);
      args.count = 0;
    }
  });
}

}  // namespace skatter::internal::cpu
