#include "runtime/cpu/scatter/radix_partition.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/linearizer.h"
#include "runtime/cpu/layout/copy.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {
namespace {

// Each part has its own pages, so it should have enough updates to fill one for each bucket.
int CountParts(const BucketLayout& layout, int64_t updates, int workers) {
  const int64_t most = updates / (layout.buckets() * BucketPages::kPage);
  return static_cast<int>(std::clamp<int64_t>(most, 1, workers));
}

BucketLayout LayOut(const Accumulation& plan, int workers) {
  const int64_t slots = plan.shape.slots();
  const int64_t width = plan.shape.columns().extent;
  const int64_t cached =
      kTuning.radix_partition.bucket_bytes / (width * plan.kernel.traits().accumulator_bytes);
  // Buckets share no cache line, even of their counts.
  const int64_t wanted = std::max(std::min(cached, slots / (2 * int64_t{workers})), kLineBytes);
  const int shift =
      std::max(BitWidth(wanted) - 1, BitWidth((slots - 1) / kTuning.radix_partition.most_buckets));
  return {slots, shift, width * SizeOf(plan.step.updates.dtype)};
}

// The pages that the method declares. Each part leaves up to two of each bucket unused, and this
// allows for that with 4-byte scalars.
int64_t PageBytes(const AccumulateSizes& sizes) {
  const int64_t buckets =
      std::min(sizes.slots / kLineBytes + 1, kTuning.radix_partition.most_buckets);
  return sizes.Budget() +
         16 * std::min(sizes.entries, sizes.workers * buckets * BucketPages::kPage);
}

// Wider rows take more rounds, so that a round's pages fit.
int64_t CountRounds(const BucketLayout& layout, const AccumulateSizes& sizes) {
  const int64_t round = std::max(kTuning.radix_partition.round_updates_per_slot * layout.slots,
                                 sizes.workers * kTuning.radix_partition.round_updates_per_worker);
  const int64_t unused =
      2 * std::min(sizes.entries, sizes.workers * layout.buckets() * BucketPages::kPage);
  const int64_t bytes = (sizes.entries + unused) * (int64_t{sizeof(int32_t)} + layout.row_bytes);
  return std::max(sizes.entries / round, CeilDiv(bytes, PageBytes(sizes)));
}

}  // namespace

int64_t RadixPartitioning::Workspace(const AccumulateSizes& sizes) {
  return sizes.Declare(Method::kScatterRadixPartition,
                       sizes.entries >= kTuning.accumulate.many_entries, PageBytes(sizes));
}

RadixPartitioning::RadixPartitioning(const Accumulation& plan, Arena& arena)
    : plan_(plan),
      workers_(plan.sizes.workers),
      entries_(plan.shape.entries().extent),
      layout_(LayOut(plan, workers_)),
      rounds_(CountRounds(layout_, plan.sizes)),
      parts_(CountParts(layout_, entries_ / rounds_, workers_)),
      linear_(plan.step.slots),
      pages_(arena.Take<BucketPages>(parts_)),
      homes_(rounds_ > 1 ? layout_.buckets() : workers_),
      states_(arena.Take<Accumulators>(homes_)),
      accumulators_(arena.Take((homes_ << layout_.shift) * plan.shape.columns().extent *
                               plan.kernel.traits().accumulator_bytes)),
      counts_(arena.Take<uint8_t>(homes_ << layout_.shift)),
      carry_numbers_(arena.Take<int32_t>(homes_ << layout_.shift)),
      carries_{arena.Take<SlotCarries>(std::min(layout_.slots, entries_ / (kFoldBlock - 1)))},
      places_(arena.Take<int32_t>(BucketPages::kPage)) {
  for (int part = 0; part < parts_; ++part) {
    const BucketPages pages(arena, layout_, CeilDiv(entries_, rounds_ * parts_));
    if (!arena.dry()) std::construct_at(pages_ + part, pages);
  }
  plan.shape.Renumber(plan.shape[0], linear_);
}

Status RadixPartitioning::Run(const Env& env) {
  const IndexedUpdates& step = plan_.step;
  for (int64_t i = 0; i < BucketPages::kPage; ++i) {
    places_[i] = static_cast<int32_t>(i * layout_.row_bytes);
  }
  bool is_checked = false;
  for (int64_t round = 0; round < rounds_; ++round) {
    if (Distribute(env.threads, Part(entries_, rounds_, round)) &&
        !std::exchange(is_checked, true)) {
      SKATTER_TRY(Check(env, step.slots));
    }
    const bool is_last = round + 1 == rounds_;
    if (is_last && plan_.source != nullptr) Copy(env, *plan_.source, step.table);
    ChunkQueue queue(workers_, layout_.buckets());
    env.threads.Run(workers_, [&](int worker) {
      queue.Drain(worker, [&](int64_t bucket) {
        const int64_t home = rounds_ > 1 ? bucket : worker;
        Accumulators& state = states_[home];
        const int64_t offset = (bucket << layout_.shift) * layout_.row_bytes;
        if (round == 0) {
          state = StateOf(bucket, home);
          if (!is_last && plan_.source != nullptr) state.results = plan_.source->data + offset;
          plan_.kernel->begin(state);
          state.results = step.table.data + offset;
        }
        Add(bucket, state);
        if (is_last) plan_.kernel->finish(state);
      });
    });
  }
  return {};
}

bool RadixPartitioning::Distribute(const Threads& threads, Range entries) {
  const ScatterAxis& axis = plan_.shape.entries();
  const Tensor& index = *linear_.index;
  const Linearizer linearizer(linear_, plan_.kernels);
  std::atomic<bool> any_out_of_range = false;
  threads.ForChunks(parts_, parts_, [&](int64_t part) {
    BucketPages& pages = pages_[part];
    pages.Clear();
    const Range own = Part(entries, parts_, part);
    bool out_of_range = false;
    for (int64_t first = own.begin; first < own.end; first += Linearizer::kBlock) {
      const int64_t count = std::min(Linearizer::kBlock, own.end - first);
      Integers slots = {index.data + first * axis.index, index.dtype == DType::kInt64};
      int32_t numbers[Linearizer::kBlock];
      if (!plan_.index_has_slots) {
        out_of_range |= linearizer.Fill(first, count, numbers);
        slots = {numbers, false};
      }
      out_of_range |= pages.Distribute(slots, plan_.step.updates.data + first * axis.updates,
                                       axis.updates, count);
    }
    if (out_of_range) any_out_of_range = true;
  });
  return any_out_of_range;
}

Accumulators RadixPartitioning::StateOf(int64_t bucket, int64_t home) {
  const int64_t first = bucket << layout_.shift;
  const int64_t width = plan_.shape.columns().extent;
  const int64_t at = home << layout_.shift;
  Accumulators state = plan_.Blank();
  state.slots = std::min(layout_.slots - first, int64_t{1} << layout_.shift);
  state.width = width;
  state.results = plan_.step.table.data + first * layout_.row_bytes;
  state.accumulators = plan_.could_use_table && rounds_ == 1
                           ? state.results
                           : accumulators_ + at * width * plan_.kernel.traits().accumulator_bytes;
  state.counts = plan_.needs_counts ? counts_ + at : nullptr;
  state.carry_numbers = carry_numbers_ + at;
  state.pool = &carries_;
  return state;
}

// Each page is added when the next is known, and can be fetched meanwhile.
void RadixPartitioning::Add(int64_t bucket, Accumulators& state) const {
  using Page = BucketPages::Page;
  Page current;
  const auto advance = [&](const Page& next) {
    const std::byte* lines[BucketPages::kPage *
                           (sizeof(int32_t) + kTuning.accumulate.narrow_row_bytes) / kLineBytes];
    int64_t count = 0;
    const auto list = [&](const void* run, int64_t bytes) {
      for (int64_t i = 0; i < bytes; i += kLineBytes) {
        lines[count++] = static_cast<const std::byte*>(run) + i;
      }
    };
    list(next.slots, next.count * int64_t{sizeof(int32_t)});
    list(next.rows, next.count * layout_.row_bytes);
    plan_.kernel->add(state, {.slots = current.slots,
                              .places = state.width > 1 ? places_ : nullptr,
                              .count = current.count,
                              .updates = current.rows,
                              .upcoming = lines,
                              .num_upcoming = count});
    current = next;
  };
  for (int part = 0; part < parts_; ++part) pages_[part].ForEachPage(bucket, advance);
  advance({});
}

}  // namespace skatter::internal::cpu
