#include "runtime/cpu/scatter/accumulate_worker.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "runtime/core/items.h"
#include "runtime/cpu/index/linearizer.h"
#include "runtime/cpu/layout/copy.h"
#include "runtime/cpu/platform/read_ahead.h"
#include "templates/cpu/fold/interface.h"

namespace skatter::internal::cpu {

static_assert(AccumulateShape::kBlock <= Linearizer::kBlock);

// How many updates past the next block's start a stream is fetched.
constexpr int64_t kStreamLead = 256;

AccumulateScratch::AccumulateScratch(Arena& arena, const Accumulation& plan) {
  const AccumulateShape& shape = plan.shape;
  const AccumulateJob largest = shape[0];
  const int64_t per_entry = largest.batches * (shape.has_rows() ? 1 : largest.columns);
  const int64_t slots_per_job = shape.slots() / plan.step.slots.extents[0] * plan.longest_range;
  const int64_t elements = slots_per_job * largest.batches * largest.columns;
  const int64_t lane = plan.kernel.traits().accumulator_bytes;
  const bool uses_lines = plan.UsesTable() && plan.HasDenseLines();
  const bool is_in_table = uses_lines || (plan.is_sparse && plan.has_final_form);
  accumulators = arena.Take(is_in_table ? 0 : elements * lane);
  counts = arena.Take<uint8_t>(plan.needs_counts ? slots_per_job * per_entry : 0);
  for (int32_t** list : {&bases, &slots, &places, &kept_slots, &kept_labels}) {
    *list = arena.Take<int32_t>(per_entry * shape.block());
  }
  upcoming = arena.Take<const std::byte*>(kMaxUpcoming);
  const int64_t weighted = plan.step.weights != nullptr ? shape.block() : 0;
  terms = arena.Take(weighted * largest.columns * lane);
  term_places = arena.Take<int32_t>(weighted);
  const bool is_dense = uses_lines || plan.HasOneDenseTable();
  packed = arena.Take(is_dense ? 0 : elements * SizeOf(plan.step.table.dtype));
  const int64_t blocks =
      plan.kernel.traits().merge != nullptr ? 0 : shape.entries().extent / (kFoldBlock - 1);
  const int64_t full_slots = std::min(slots_per_job, blocks);
  carries = arena.Take<SlotCarries>(full_slots * per_entry);
  carry_numbers = full_slots > 0 ? arena.Take<int32_t>(slots_per_job * per_entry) : nullptr;
}

AccumulateWorker::AccumulateWorker(const Accumulation& plan, const AccumulateScratch& scratch)
    : plan_(plan),
      step_(plan.step),
      shape_(plan.shape),
      scratch_(scratch),
      index_(*step_.slots.index),
      linear_(step_.slots) {
  linear_.index = &index_;
}

bool AccumulateWorker::Run(const AccumulateJob& job, Range range, const AccumulateJob* next) {
  if (job.batches != batches_ || job.columns != columns_) Describe(job);
  index_.data = step_.slots.index->data + job.origin.index;

  const Tensor part = TablePart(job, range);
  const bool is_dense = FlatStride(part) == SizeOf(part.dtype);
  Arena packed(scratch_.packed);
  Tensor dense = is_dense ? part : Staged(packed, part);

  if (plan_.could_use_table && !is_dense) dense.data = scratch_.accumulators;
  CarryPool pool = {scratch_.carries};
  Accumulators state = plan_.Blank();
  state.width = shape_.has_rows() ? job.columns : 1;
  state.slots = part.size / state.width;
  state.results = dense.data;
  state.accumulators = plan_.UsesTable() ? dense.data : scratch_.accumulators;
  state.counts = plan_.needs_counts ? scratch_.counts : nullptr;
  state.counts_are_final = counted_.begin == range.begin && counted_.end == range.end;
  state.carry_numbers = scratch_.carry_numbers;
  state.pool = &pool;

  const int64_t offset = part.data - plan_.table_data;
  if (step_.arg != nullptr)
    state.args = reinterpret_cast<int64_t*>(step_.arg->data) + offset / SizeOf(part.dtype);

  const Threads alone;
  const Env copier = {alone, plan_.kernels, packed};
  Tensor source = part;
  if (plan_.source_data != nullptr) source.data = plan_.source_data + offset;
  if (!is_dense && state.empty_value == nullptr) Copy(copier, source, dense);
  if (is_dense) state.results = source.data;
  plan_.kernel->begin(state);

  const int64_t first = range.begin * linear_.weights[0];
  const auto walk = [&](Pass pass) {
    Walk(pass, job, {0, shape_.entries().extent}, {first, first + state.slots}, next, state);
  };
  if (plan_.is_sparse) walk(Pass::kOpen);
  plan_.by_columns ? AddColumns(job, state) : walk(Pass::kAdd);
  if (plan_.is_sparse && !plan_.has_final_form) walk(Pass::kClose);
  if (state.met_a_fault && plan_.checks) return false;
  // The kernel leaves the slots without updates alone.
  if (is_dense && source.data != part.data && !plan_.could_use_table) Copy(copier, source, part);
  state.results = dense.data;
  plan_.kernel->finish(state);
  counted_ = shape_.shares_index() && pool.taken == 0 && !plan_.is_sparse ? range : Range();
  if (!is_dense) Copy(copier, dense, part);
  return true;
}

Accumulators AccumulateWorker::BeginCopy() {
  Describe(shape_[0]);
  Accumulators copy = {};
  copy.slots = shape_.slots();
  copy.width = columns_;
  copy.accumulators = scratch_.accumulators;
  copy.counts = plan_.needs_counts ? scratch_.counts : nullptr;
  plan_.kernel->begin(copy);
  return copy;
}

bool AccumulateWorker::AddToCopy(Range entries, Accumulators& copy) {
  Walk(Pass::kAdd, shape_[0], entries, {0, copy.slots}, nullptr, copy);
  return !copy.met_a_fault || !plan_.checks;
}

void AccumulateWorker::Describe(const AccumulateJob& job) {
  counted_ = {};
  batches_ = job.batches;
  columns_ = job.columns;
  const int64_t columns = shape_.has_rows() ? 1 : job.columns;
  shape_.Renumber(job, linear_);
  if (plan_.by_columns) return;
  const int64_t per_block = job.batches * shape_.block() * columns;
  if (!plan_.index_has_slots)
    Linearizer(linear_, plan_.kernels).Bases(0, per_block, scratch_.bases);
  for (int64_t i = 0; step_.weights != nullptr && i < per_block; ++i) {
    scratch_.term_places[i] =
        static_cast<int32_t>(i * job.columns * plan_.kernel.traits().accumulator_bytes);
  }
  Lattice places;
  places.Append(job.batches, shape_.batches().updates);
  places.Append(shape_.block(), shape_.entries().updates);
  places.Append(columns, shape_.columns().updates);
  const int64_t width = job.columns / columns;
  const bool is_pair = width == 2 && plan_.kernel.traits().takes_pairs && step_.is_plain();
  update_bytes_ = width * SizeOf(step_.updates.dtype);
  is_adjacent_ =
      (width == 1 || is_pair) && places.rank == 1 && places.inner_stride() == update_bytes_;
  if (!NeedsPlaces(/*filters=*/true)) return;
  places.ForEachRun(0, per_block,
                    [&, step = places.inner_stride()](int64_t done, int64_t offset, int64_t count) {
                      int32_t* to = scratch_.places + done;
                      for (int64_t i = 0; i < count; ++i)
                        to[i] = static_cast<int32_t>(offset + i * step);
                    });
}

Tensor AccumulateWorker::TablePart(const AccumulateJob& job, Range range) const {
  const int64_t* strides = step_.table.strides + step_.first_indexed;
  Tensor part;
  part.dtype = step_.table.dtype;
  part.data = plan_.table_data + job.origin.table + range.begin * strides[0];
  part.size = 1;
  const auto append = [&](int64_t extent, int64_t stride) {
    part.size *= part.extents[part.rank] = extent;
    part.strides[part.rank++] = stride;
  };
  append(job.batches, shape_.batches().table);
  append(range.size(), strides[0]);
  for (int c = 1; c < linear_.coordinates; ++c) append(linear_.extents[c], strides[c]);
  append(job.columns, shape_.columns().table);
  return part;
}

void AccumulateWorker::AddColumns(const AccumulateJob& job, Accumulators& state) const {
  const ScatterAxis& axis = shape_.entries();
  plan_.by_columns->add(
      state, {index_.data, axis.index, index_.dtype == DType::kInt64,
              step_.updates.data + job.origin.updates, axis.updates, axis.extent, job.columns});
}

// For 4-byte scalars, filter the values instead of their positions, which saves one indirect load
// for each update.
bool AccumulateWorker::NeedsPlaces(bool filters) const {
  return !is_adjacent_ || (filters && update_bytes_ != sizeof(int32_t));
}

// Takes the block's updates through `rows`, and multiplies them by their weights.
void AccumulateWorker::FindTerms(int64_t first, bool filters, AccumulateArgs& args) const {
  if (const Indices* rows = step_.rows) {
    int32_t* places = scratch_.places;
    plan_.kernels.Find<IndexRangeKernel>(Op::kMinMax, rows->values.dtype())
        ->copy32(rows->values.At(first), args.count, std::min<int64_t>(rows->last(), INT32_MAX),
                 places);
    const auto stride = static_cast<int32_t>(step_.row_stride);
    // The baseline has vectors of shifts, but not of products.
    if (const auto bytes = static_cast<uint32_t>(stride);
        stride > 0 && std::has_single_bit(bytes)) {
      ForEachAhead(places, {0, args.count},
                   [=, bits = std::countr_zero(bytes)](int64_t i) { places[i] <<= bits; });
    } else {
      for (int64_t i = 0; i < args.count; ++i) places[i] *= stride;
    }
  }
  if (const Tensor* weights = step_.weights) {
    plan_.kernel->weigh({args.updates, is_adjacent_ ? nullptr : scratch_.places, args.count,
                         columns_, weights->data + first * weights->strides[0], weights->strides[0],
                         IsNarrow(weights->dtype), scratch_.terms});
    const bool are_plain =
        columns_ == 1 && (!filters || plan_.kernel.traits().accumulator_bytes == sizeof(int32_t));
    args.updates = scratch_.terms;
    args.places = are_plain ? nullptr : scratch_.term_places;
  }
}

void AccumulateWorker::Walk(Pass pass, const AccumulateJob& job, Range entries, Range slots,
                            const AccumulateJob* next, Accumulators& state) {
  const AccumulateKernel::Pass run = pass == Pass::kOpen    ? plan_.kernel->open
                                     : pass == Pass::kClose ? plan_.kernel->close
                                     : step_.arg != nullptr ? plan_.adder->add_with_args
                                                            : plan_.adder->add;
  const Linearizer linearizer(linear_, plan_.kernels);
  const ScatterAxis& axis = shape_.entries();
  const std::byte* updates = step_.updates.data + job.origin.updates;
  const int64_t per_entry = linear_.size / axis.extent;
  const Indices* planned = linear_.planned;
  const bool may_drop = planned != nullptr ? planned->may_drop : linear_.policy.may_drop();
  const bool filters = may_drop || slots.size() < linear_.bound;
  const bool needs_places = NeedsPlaces(filters);
  const bool is_stream = is_adjacent_ && job.batches == 1 && linear_.is_adjacent();

  for (int64_t first = entries.begin; first < entries.end; first += shape_.block()) {
    const int64_t end = std::min(first + shape_.block(), entries.end);
    AccumulateArgs args = {.slots = scratch_.slots,
                           .places = needs_places ? scratch_.places : nullptr,
                           .count = (end - first) * per_entry,
                           .updates = updates + first * axis.updates,
                           .first_entry = first};
    if (pass == Pass::kAdd) FindTerms(first, filters, args);
    const std::byte* index = index_.data + first * axis.index;
    Integers found = {index, index_.dtype == DType::kInt64};
    bool in_range = true;
    if (!plan_.index_has_slots) {
      in_range =
          !linearizer.FillFrom(scratch_.bases, first * per_entry, args.count, scratch_.slots);
      found = {scratch_.slots, false};
    }
    // Where the kernel trusts its slots, it reads the caller's index only through a bounded copy.
    const bool kernel_checks = run == plan_.adder.traits().add && args.places == nullptr;
    if (filters) {
      in_range &= Filter(found, slots, args);
    } else if (plan_.index_has_slots && (kernel_checks || planned != nullptr)) {
      args.slots = static_cast<const int32_t*>(found.data);
      if (found.wide) args.wide_slots = static_cast<const int64_t*>(found.data);
    } else if (plan_.index_has_slots) {
      in_range = plan_.index_range->copy32(index, args.count, linear_.bound - 1, scratch_.slots);
    }
    state.met_a_fault |= !in_range;
    if (state.met_a_fault && plan_.checks) return;

    args.upcoming = scratch_.upcoming;
    args.num_upcoming = end < axis.extent ? ListUpcoming(job, end, is_stream)
                        : next != nullptr ? ListUpcoming(*next, 0, is_stream)
                                          : 0;
    if (is_stream && step_.updates.size >= kTuning.accumulate.fewest_streamed) {
      const auto stream = [&](const std::byte* data, int64_t bytes) {
        return PrefetchStream{data + (end * per_entry + kStreamLead) * bytes, bytes};
      };
      args.streams[0] = stream(index_.data, SizeOf(index_.dtype));
      args.streams[1] = stream(updates, update_bytes_);
      args.pace = Quotient((end - first) * per_entry + args.count / 2, args.count + 1);
    }
    run(state, args);
  }
}

// Keeps the updates of these slots, which then count from 0, and are 32 bits wide. Returns whether
// all the others are some range's too.
bool AccumulateWorker::Filter(Integers found, Range slots, AccumulateArgs& args) const {
  KernelRef<FilterKernel> filter = found.wide ? plan_.wide_filter : plan_.narrow_filter;
  const void* labels =
      args.places != nullptr ? static_cast<const void*>(args.places) : args.updates;
  const Filtered filtered =
      filter->pick({found.data, labels, args.count, static_cast<int32_t>(slots.begin),
                    static_cast<int32_t>(slots.end), scratch_.kept_slots, scratch_.kept_labels});
  args.count = filtered.count;
  args.slots = scratch_.kept_slots;
  if (args.places != nullptr) {
    args.places = scratch_.kept_labels;
  } else {
    args.updates = reinterpret_cast<const std::byte*>(scratch_.kept_labels);
  }
  return filtered.greatest < linear_.bound;
}

// Lists the cache lines of the block that starts at entry `first`, as far as they lie in runs. An
// index and updates that are streams are fetched without a list, but a job's table never is.
int64_t AccumulateWorker::ListUpcoming(const AccumulateJob& job, int64_t first, bool is_stream) {
  if (step_.updates.size < kTuning.accumulate.fewest_listed) return 0;
  const std::byte** lines = scratch_.upcoming;
  int64_t count = 0;
  const auto list_run = [&](const std::byte* run, int64_t bytes) {
    const int64_t more =
        std::min(CeilDiv(bytes, kLineBytes), AccumulateScratch::kMaxUpcoming - count);
    for (int64_t i = 0; i < more; ++i) lines[count + i] = run + i * kLineBytes;
    count += more;
  };
  const auto list = [&](const Tensor& tensor, int64_t ScatterAxis::* side) {
    const int64_t entries = std::min(shape_.block(), shape_.entries().extent - first);
    Lattice box;
    box.Append(job.batches, shape_.batches().*side);
    box.Append(entries, shape_.entries().*side);
    const int64_t columns = shape_.columns().*side != 0 ? job.columns : 1;
    box.Append(columns, shape_.columns().*side);
    const int64_t step = box.inner_stride();
    if (step <= 0 || step > kLineBytes) return;
    const std::byte* origin = tensor.data + job.origin.*side + first * shape_.entries().*side;
    box.ForEachRun(0, job.batches * entries * columns, [&](int64_t, int64_t offset, int64_t run) {
      list_run(origin + offset, run * step);
    });
  };
  if (!is_stream) list(*step_.slots.index, &ScatterAxis::index);
  if (!is_stream && step_.rows == nullptr) list(step_.updates, &ScatterAxis::updates);
  if (first == 0 && job.columns == shape_.columns().extent) {
    const Tensor part = TablePart(job, {0, linear_.extents[0]});
    if (FlatStride(part) == SizeOf(part.dtype)) list_run(part.data, part.size * SizeOf(part.dtype));
  }
  return count;
}

}  // namespace skatter::internal::cpu
