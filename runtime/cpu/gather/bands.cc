#include "runtime/cpu/gather/bands.h"

#include <algorithm>

#include "runtime/core/sizes.h"
#include "runtime/cpu/platform/caches.h"
#include "templates/cpu/filter/interface.h"

namespace skatter::internal::cpu {
namespace {

// The two lists of a batch take 16 KiB of the stack.
constexpr int64_t kBatch = 512;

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

GatherFacts BandedGather::Facts() const {
  return {.has_plain_rows = true,
          .entries = slots.size,
          .slots = slots.bound,
          .row_bytes = row_bytes,
          .streams = streams,
          .looks_uniform = streams && LooksUniform(slots),
          .near_bytes = NearBytes()};
}

void BandedGather::Run(const Env& env) const {
  const auto filter = env.Find<FilterKernel>(Op::kFilter, slots.values.dtype());
  const auto copy = env.Find<ScatterFoldKernel>(Op::kAssign, DType::kUint8);
  const int workers = env.threads.WorkersFor(SaturatingMul(slots.size, row_bytes));
  const int64_t bands = CeilDiv(SaturatingMul(slots.bound, row_bytes), NearBytes());
  const int64_t parts = CeilDiv(int64_t{workers} * kTuning.parallel.chunks_per_worker, bands);

  env.threads.ForChunks(workers, bands * parts, [&](int64_t chunk) {
    const Range band = Part(slots.bound, bands, chunk / parts);
    const Range entries = Part(slots.size, parts, chunk % parts);
    int64_t rows[2 * kBatch + kScatterLookahead];
    int64_t places[2 * kBatch + kScatterLookahead];
    ScatterFoldArgs args = {out, table, 0, row_bytes, streams};
    args.table.rows = places;
    args.updates.rows = rows;
    for (int64_t begin = entries.begin; begin < entries.end; begin += kBatch) {
      const int64_t end = std::min(begin + kBatch, entries.end);
      args.count += filter->run({slots.values.data, begin, end, end, band.begin, band.end,
                                 rows + args.count, places + args.count});
      if (args.count < kBatch && end < entries.end) continue;
      std::fill_n(rows + args.count, kScatterLookahead, 0);
      copy->run(args);
      args.count = 0;
    }
  });
}

}  // namespace skatter::internal::cpu
