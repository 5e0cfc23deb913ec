#include "runtime/cpu/scatter/accumulate_shape.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "runtime/core/sizes.h"
#include "runtime/cpu/tuning.h"
#include "templates/cpu/accumulate/interface.h"

namespace skatter::internal::cpu {
namespace {

constexpr int64_t kMaxTile = AccumulateShape::kBlock / 4;

// Adds `axis` outside `inner`, if together they have one stride in each tensor.
bool Fuse(ScatterAxis& inner, const ScatterAxis& axis) {
  if (inner.extent == 1) {
    inner = axis;
    return true;
  }
  const auto continues = [&](int64_t ScatterAxis::* side) {
    return axis.*side == __int128_t{inner.*side} * inner.extent;
  };
  if (!continues(&ScatterAxis::index) || !continues(&ScatterAxis::updates) ||
      !continues(&ScatterAxis::table)) {
    return false;
  }
  inner.extent *= axis.extent;
  return true;
}

}  // namespace

bool AccumulateShape::SortAxes(const IndexedUpdates& step) {
  ScatterAxis independent[SKATTER_MAX_RANK];
  int num_independent = 0;
  for (int i = step.updates.rank - 1; i >= 0; --i) {
    const ScatterAxis& axis = step.axes[i];
    if (axis.extent == 1) continue;
    if (axis.table != 0) {
      independent[num_independent++] = axis;
      shares_index_ &= axis.index == 0;
    } else if (!Fuse(entries_, axis)) {
      return false;
    }
  }
  std::ranges::sort(independent, independent + num_independent, {},
                    [](ScatterAxis a) { return std::abs(a.table); });

  // A column lies closer to the next, in the table, than a slot does.
  int64_t slot_stride = INT64_MAX;
  for (int c = 0; c < step.slots.coordinates; ++c) {
    const int64_t stride = std::abs(step.table.strides[step.first_indexed + c]);
    if (step.slots.extents[c] > 1) slot_stride = std::min(slot_stride, stride);
    slots_ *= step.slots.extents[c];
  }
  for (int i = 0; i < num_independent; ++i) {
    if (std::abs(independent[i].table) < slot_stride) {
      if (!Fuse(columns_, independent[i])) return false;
    } else if (outer_rank_ == 0 || !Fuse(outer_[outer_rank_ - 1], independent[i])) {
      outer_[outer_rank_++] = independent[i];
    }
  }
  return true;
}

// Tiles meet on whole cache lines of the table, and are enough for all workers.
int64_t AccumulateShape::ChooseTile(int64_t element, int64_t accumulator_bytes, int workers) const {
  const int64_t line = kLineBytes / element;
  const int64_t cached = kTuning.accumulate.tile_bytes / (accumulator_bytes + 1) / slots_;
  const int64_t shared = columns_.extent / CeilDiv(workers, all_batches_);
  // Workers that share lines of a cached table still do less than if each filtered all the columns.
  const bool splits_lines = shared >= kTuning.accumulate.fewest_plain_columns && shared <= cached;
  const int64_t widest = std::min({cached, shared, kMaxTile});
  if (widest < line && splits_lines) return CeilDiv(columns_.extent, columns_.extent / shared);
  return std::min(columns_.extent, std::max(widest / line * line, line));
}

bool AccumulateShape::Read(const IndexedUpdates& step, int64_t accumulator_bytes, int workers) {
  // A job's table has an axis for its batches and one for its columns.
  const int coordinates = step.slots.coordinates;
  if (coordinates == 0 || coordinates + 2 > SKATTER_MAX_RANK || !SortAxes(step)) return false;
  const int64_t element = SizeOf(step.updates.dtype);
  for (int i = 0; i < outer_rank_; ++i) all_batches_ *= outer_[i].extent;

  tile_ = columns_.extent;
  if (has_rows()) {
    if (tile_ > 1 && columns_.updates != element) return false;
    if (tile_ * accumulator_bytes > kAccumulatorRowBytes) return false;
  } else {
    tile_ = ChooseTile(element, accumulator_bytes, workers);
  }
  const int64_t per_entry = has_rows() ? 1 : tile_;
  block_ = std::min(entries_.extent, kBlock / per_entry);
  if (step.is_plain()) {
    batches_per_job_ =
        std::clamp<int64_t>(kBlock / per_entry / entries_.extent, 1, batches().extent);
  }
  jobs_ = all_batches_ / batches().extent * CeilDiv(batches().extent, batches_per_job_) *
          CeilDiv(columns_.extent, tile_);

  has_plain_columns_ = tile_ >= kTuning.accumulate.fewest_plain_columns &&
                       slots_ * tile_ <= kCachedAccumulatorBytes / accumulator_bytes &&
                       columns_.index == SizeOf(step.slots.index->dtype) &&
                       columns_.updates == element && batches_per_job_ == 1 && coordinates == 1 &&
                       !step.slots.policy.may_rewrite();

  // Slots, and the places of a block's updates, are 32 bits wide.
  const int64_t reach = (batches_per_job_ - 1) * std::abs(batches().updates) +
                        (block_ - 1) * std::abs(entries_.updates) +
                        (tile_ - 1) * std::abs(columns_.updates) +
                        (step.rows != nullptr ? step.rows->last() * std::abs(step.row_stride) : 0);
  return reach <= INT32_MAX && batches_per_job_ * slots_ * tile_ < INT32_MAX;
}

AccumulateJob AccumulateShape::operator[](int64_t job) const {
  ScatterAxis origin;
  // Takes the job's place along an axis, and returns its extent there.
  const auto take = [&](const ScatterAxis& axis, int64_t step) {
    if (step >= axis.extent) return axis.extent;
    const int64_t steps = CeilDiv(axis.extent, step);
    const int64_t first = std::exchange(job, job / steps) % steps * step;
    origin.index += first * axis.index;
    origin.updates += first * axis.updates;
    origin.table += first * axis.table;
    return std::min(step, axis.extent - first);
  };
  const int64_t columns = take(columns_, tile_);
  const int64_t batches = take(outer_[0], batches_per_job_);
  for (int i = 1; i < outer_rank_; ++i) take(outer_[i], 1);
  return {origin, batches, columns};
}

void AccumulateShape::Renumber(const AccumulateJob& job, LinearIndex& linear) const {
  const int64_t columns = has_rows() ? 1 : job.columns;
  int64_t weight = columns;
  for (int c = linear.coordinates - 1; c >= 0; weight *= linear.extents[c--]) {
    linear.weights[c] = weight;
  }
  linear.origin = 0;
  linear.size = job.batches * entries_.extent * columns;
  linear.bound = job.batches * weight;
  linear.bases = linear.positions = Lattice();
  const auto append = [&](const ScatterAxis& axis, int64_t extent, int64_t slots) {
    linear.bases.Append(extent, slots);
    linear.positions.Append(extent, axis.index);
  };
  append(batches(), job.batches, weight);
  append(entries_, entries_.extent, 0);
  append(columns_, columns, 1);
}

}  // namespace skatter::internal::cpu
