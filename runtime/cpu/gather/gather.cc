// The method gather.tiles, which serves any gather, and gather.lines, which builds on it.
//
// The work is cut into tiles of about equal bytes. Slots that are not in the index as they stand
// are worked out for one tile at a time, and never leave L1, so a gather needs no workspace.
#include "runtime/cpu/gather/gather.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "runtime/core/sizes.h"
#include "runtime/cpu/gather/bands.h"
#include "runtime/cpu/gather/choice.h"
#include "runtime/cpu/gather/staged.h"
#include "runtime/cpu/index/linearizer.h"
#include "templates/cpu/gather/interface.h"

namespace skatter::internal::cpu {
namespace {

// The axes of a slice, in the roles that the kernels give them.
struct SliceLayout {
  SliceLayout(const GatherStep& step, int64_t entry_stride) {
    GatherAxis axes[SKATTER_MAX_RANK];
    int rank = SortAndFuse(step, axes);
    const int64_t size = SizeOf(step.table.dtype);
    cell = {1, size, size};
    if (rank > 0 && std::abs(axes[rank - 1].out_stride) < std::abs(entry_stride)) {
      cell = axes[--rank];
    }
    dtype = MoveType(step.table.dtype);
    cell_bytes = cell.extent * size;
    if (cell.table_stride == size && cell.out_stride == size) {
      // A short row is one wider element.
      const auto bytes = static_cast<uint64_t>(cell_bytes);
      const bool is_element = std::has_single_bit(bytes) && bytes <= sizeof(Scalar);
      op = is_element ? Op::kGather : Op::kGatherRows;
      dtype = kMoveTypes[is_element ? std::countr_zero(bytes) : 0];
      cell = {is_element ? 1 : cell_bytes, 1, 1};
    }
    if (rank > 0) repeats = axes[--rank];
    for (int i = 0; i < rank; ++i) {
      table_outer.Append(axes[i].extent, axes[i].table_stride);
      out_outer.Append(axes[i].extent, axes[i].out_stride);
      outer_size *= axes[i].extent;
    }
  }

  // Puts the axes in the order of the output's memory, and returns how many are left.
  static int SortAndFuse(const GatherStep& step, GatherAxis* axes) {
    const int given = step.table.rank - 1;
    for (int i = 0; i < given; ++i) {
      axes[i] = {step.table.extents[i + 1], step.table.strides[i + 1], step.out.strides[i + 1]};
    }
    std::sort(axes, axes + given, [](const GatherAxis& a, const GatherAxis& b) {
      return std::abs(a.out_stride) > std::abs(b.out_stride);
    });
    int rank = 0;
    for (int i = 0; i < given; ++i) {
      GatherAxis axis = axes[i];
      if (rank > 0 && axes[rank - 1].table_stride == axis.extent * axis.table_stride &&
          axes[rank - 1].out_stride == axis.extent * axis.out_stride) {
        axis.extent *= axes[--rank].extent;
      }
      axes[rank++] = axis;
    }
    return rank;
  }

  Op op = Op::kGather;
  DType dtype;
  GatherAxis cell;
  int64_t cell_bytes;
  GatherAxis repeats = kOneStep;
  Lattice table_outer;  // The axes that are left.
  Lattice out_outer;
  int64_t outer_size = 1;
};

// An axis, cut into tiles.
struct Cut {
  Cut(int64_t whole, int64_t wanted)
      : extent(whole),
        tiles(CeilDiv(whole, std::max<int64_t>(wanted, 1))),
        length(CeilDiv(whole, tiles)) {}

  // Takes this axis's digit off the number of a tile.
  Range Take(int64_t& tile) const {
    const int64_t begin = Remainder(tile, tiles) * length;
    tile = Quotient(tile, tiles);
    return {begin, std::min(begin + length, extent)};
  }

  int64_t extent;
  int64_t tiles;
  int64_t length;
};

// Other work that writes kStreamBytes reads as much again, but a gather may read very little.
bool OutgrowsTheCaches(const GatherStep& step) {
  const auto bytes = [](const Tensor& tensor) {
    return SaturatingMul(tensor.size, SizeOf(tensor.dtype));
  };
  const int64_t written = bytes(step.out);
  const int64_t read = std::min(bytes(step.table), written) + bytes(*step.slots.index);
  return written >= kStreamBytes && written >= 2 * kStreamBytes - read;
}

// With a single entry there is no stride to go by, and its slice is as good as inside it.
int64_t EntryStride(const GatherStep& step) {
  return step.rows.size == 1 ? kTooLarge : step.rows.bases.inner_stride() * step.out.strides[0];
}

class GatherJob {
 public:
  // `in_place` has no data if the slots have to be worked out.
  GatherJob(const GatherStep& step, Integers in_place, int64_t slots_per_repeat,
            const Threads& threads, const Kernels& kernels)
      : step_(step),
        in_place_(in_place),
        slots_per_repeat_(slots_per_repeat),
        linearizer_(step.slots, kernels),
        slice_(step, EntryStride(step)),
        kernel_(kernels.Find<GatherKernel>(slice_.op, slice_.dtype)),
        entry_cost_(slice_.cell_bytes + kTuning.gather.index_cost),
        cells_(step.slots.size * slice_.repeats.extent * slice_.outer_size),
        workers_(threads.WorkersFor(
            Threads::CostOfCopy(SaturatingMul(cells_, entry_cost_),
                                slice_.op == Op::kGatherRows ? slice_.cell_bytes : 1))),
        tile_bytes_(workers_ == 1 ? kTuning.gather.tile_bytes
                                  : std::min(kTuning.gather.tile_bytes,
                                             SaturatingMul(cells_, entry_cost_) / workers_ /
                                                 kTuning.parallel.chunks_per_worker)),
        parts_(slice_.cell.extent, Quotient(tile_bytes_, SizeOf(slice_.dtype))),
        entries_(step.slots.size, std::min(Quotient(tile_bytes_, entry_cost_),
                                           in_place.data ? kMaxEntries : Linearizer::kBlock)),
        repeat_major_(RepeatsAreFarApart()),
        repeats_(
            slice_.repeats.extent,
            repeat_major_ ? 1 : Quotient(Quotient(tile_bytes_, entry_cost_), entries_.length)) {}

  void Run(const Threads& threads) const {
    const GatherArgs common = CommonArgs();
    RangeQueue queue(workers_, slice_.outer_size * repeats_.tiles * entries_.tiles * parts_.tiles);
    threads.Run(workers_, [&](int worker) {
      queue.Drain(worker, [&](Range tiles) { RunTiles(tiles, common); });
    });
  }

 private:
  // If so, each repeat has its own range of the table, and finishes with it while it is cached.
  // Otherwise the repeats of an entry share cache lines and slots.
  bool RepeatsAreFarApart() const {
    const Lattice& rows = step_.rows.bases;
    return rows.extents[rows.rank - 1] > entries_.length &&
           std::abs(slice_.repeats.out_stride) > std::abs(EntryStride(step_));
  }

  // The arguments that all tiles share.
  GatherArgs CommonArgs() const {
    const Tensor& table = step_.table;
    const LinearIndex& slots = step_.slots;
    const bool may_drop = slots.planned != nullptr && in_place_.data != nullptr
                              ? slots.planned->may_drop
                              : in_place_.data == nullptr && slots.policy.may_drop();
    return {
        .table = nullptr,
        .out = nullptr,
        .slots = nullptr,
        .slots_per_repeat = slots_per_repeat_,
        .wide = in_place_.data != nullptr ? in_place_.wide : linearizer_.wide(),
        .last = may_drop ? slots.bound : slots.bound - 1,
        .last_is_dropped = may_drop,
        .repeats = slice_.repeats,
        .entries = {0, table.strides[0], step_.rows.bases.inner_stride() * step_.out.strides[0]},
        .cell = slice_.cell,
        .prefetch =
            SaturatingMul(table.size, SizeOf(table.dtype)) > kTuning.gather.unfetched_table_bytes,
        .stream = OutgrowsTheCaches(step_)};
  }

  // The bytes of the table that `count` slots lie in, if they are dense there.
  GatherArgs::Window DenseWindow(const std::byte* slots, int64_t count) const {
    Range span = {0, step_.slots.bound};
    if (!step_.slots.direct) {
      const IndexRange seen = linearizer_.RangeOf(slots, count);
      span = {seen.min, std::min(seen.max + 1, span.end)};
    }
    const int64_t stride = step_.table.strides[0];
    if (span.size() * stride > count * kTuning.gather.dense_bytes) return {};
    return {span.begin * stride, span.end * stride};
  }

  void RunTiles(Range tiles, GatherArgs args) const {
    alignas(64) std::byte block[Linearizer::kBlock * sizeof(int64_t)];
    int64_t block_begin = -1;
    const int64_t slot_bytes = args.wide ? sizeof(int64_t) : sizeof(int32_t);
    const bool reads_windows = args.prefetch && slice_.cell.extent == 1 &&
                               step_.rows.bases.rank == 1 &&
                               (!step_.slots.direct || repeats_.length > 1);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      int64_t rest = tile;
      const Range part = parts_.Take(rest);
      Range repeats = {};
      if (!repeat_major_) repeats = repeats_.Take(rest);
      const Range entries = entries_.Take(rest);
      if (repeat_major_) repeats = repeats_.Take(rest);

      const std::byte* slots = block;
      if (in_place_.data != nullptr) {
        slots = static_cast<const std::byte*>(in_place_.data) +
                (repeats.begin * slots_per_repeat_ + entries.begin) * slot_bytes;
      } else if (entries.begin != block_begin) {
        linearizer_.Fill(entries.begin, entries.size(), block);
        block_begin = entries.begin;
      }

      if (reads_windows) args.window = DenseWindow(slots, entries.size());
      args.repeats.extent = repeats.size();
      args.cell.extent = part.size();
      // An empty table has no address, and all that reads it is dropped.
      args.table = step_.table.data == nullptr
                       ? nullptr
                       : step_.table.data + slice_.table_outer.OffsetOf(rest) +
                             repeats.begin * args.repeats.table_stride +
                             part.begin * args.cell.table_stride;
      std::byte* out = step_.out.data + slice_.out_outer.OffsetOf(rest) +
                       repeats.begin * args.repeats.out_stride + part.begin * args.cell.out_stride;
      const auto run = [&](int64_t done, int64_t row, int64_t length) {
        args.slots = slots + done * slot_bytes;
        args.out = out + (step_.rows.origin + row) * step_.out.strides[0];
        args.entries.extent = length;
        kernel_->run(args);
      };
      step_.rows.bases.ForEachRun(entries.begin, entries.size(), run);
    }
  }

  const GatherStep& step_;
  Integers in_place_;
  int64_t slots_per_repeat_;
  Linearizer linearizer_;
  SliceLayout slice_;
  KernelRef<GatherKernel> kernel_;
  int64_t entry_cost_;
  int64_t cells_;
  int workers_;
  int64_t tile_bytes_;
  Cut parts_;  // Of a cell that is larger than a tile.
  Cut entries_;
  bool repeat_major_;
  Cut repeats_;
};

// The method gather.lines serves a gather of single elements in which each line of the index reads
// one line of the table, as along the last axis of _elements or in a batch. With the lines as
// repeats, the index is used in place.
struct Lines {
  static bool Suit(const GatherStep& step) {
    const Lattice& bases = step.slots.bases;
    return step.table.rank == 1 && step.slots.coordinates == 1 && bases.rank == 2 &&
           bases.inner_stride() == 0 && step.rows.bases.rank == 1;
  }

  explicit Lines(const GatherStep& step)
      : table(step.table), slots(step.slots), out(step.out), rows(step.rows) {
    const int64_t unit = table.strides[0];
    const Lattice& bases = step.slots.bases;
    table.rank = out.rank = 2;
    table.extents[1] = out.extents[1] = bases.extents[0];
    table.strides[1] = bases.strides[0] * unit;
    table.strides[0] = slots.weights[0] * unit;
    table.data += slots.origin * unit;
    out.strides[1] = bases.extents[1] * out.strides[0];
    slots.size = rows.size = rows.bases.extents[0] = bases.extents[1];
    slots.bound = slots.extents[0];
    slots.direct = true;
  }

  GatherStep step() const { return {table, slots, out, rows}; }

  Tensor table;
  LinearIndex slots;
  Tensor out;
  LinearIndex rows;
};

// Nothing, unless each entry is one run of bytes.
std::optional<BandedGather> AsPlainRows(const GatherStep& step, const Indices& slots) {
  if (step.rows.bases.rank > 1) return std::nullopt;
  const SliceLayout slice(step, EntryStride(step));
  if (slice.op != Op::kGatherRows || slice.repeats.extent > 1 || slice.outer_size > 1)
    return std::nullopt;
  std::byte* out = step.out.data + step.rows.origin * step.out.strides[0];
  const int64_t stride = step.rows.size > 1 ? EntryStride(step) : 0;
  const int64_t alignment = reinterpret_cast<intptr_t>(out) | stride | slice.cell_bytes;
  return BandedGather{slots,
                      {step.table.data, step.table.strides[0], nullptr, nullptr},
                      {out, stride, nullptr, nullptr},
                      slice.cell_bytes,
                      OutgrowsTheCaches(step) && alignment % kLineBytes == 0};
}

// The view of a tensor that a GatherStep takes.
Tensor AxisFirst(const Tensor& tensor, int axis) {
  Tensor view = tensor;
  view.rank = 0;
  const auto append = [&](int i) {
    view.extents[view.rank] = tensor.extents[i];
    view.strides[view.rank++] = tensor.strides[i];
  };
  append(axis);
  for (int i = 0; i < tensor.rank; ++i) {
    if (i != axis && tensor.extents[i] != 1) append(i);
  }
  return view;
}

}  // namespace

void GatherSlices(const Env& env, const Tensor& table, int axis, const Indices& ids,
                  const Tensor& out) {
  const Tensor index = {.data = static_cast<std::byte*>(const_cast<void*>(ids.values.data)),
                        .dtype = ids.values.dtype(),
                        .rank = 1,
                        .size = ids.size,
                        .footprint = {},
                        .extents = {ids.size},
                        .strides = {SizeOf(ids.values.dtype())}};
  LinearIndex slots = LinearIndexOf(index, table.extents[axis], {});
  slots.planned = &ids;
  LinearIndex rows;
  rows.size = rows.bound = rows.bases.extents[0] = ids.size;
  rows.bases.strides[0] = 1;
  const Tensor table_view = AxisFirst(table, axis);
  const Tensor out_view = AxisFirst(out, axis);
  env.Note(Method::kGatherTiles);
  GatherJob({table_view, slots, out_view, rows}, ids.values, 0, env.threads, env.kernels)
      .Run(env.threads);
}

Status Gather(const Env& env, const GatherStep& step) {
  if (env.dry()) return {};
  const bool by_lines = Lines::Suit(step);
  // For single elements, a check that may turn out to be in vain costs as much as it could save.
  const bool worth_checking_in_place =
      !step.slots.policy.may_rewrite() || step.table.rank > 1 || step.slots.planned != nullptr;
  Indices in_place;
  const bool is_in_place = (step.slots.direct || by_lines) && worth_checking_in_place &&
                           UseInPlace(env, step.slots, &in_place);
  if (!is_in_place) SKATTER_TRY(Check(env, step.slots));
  if (step.out.size == 0) return {};

  const auto rows = is_in_place && !by_lines ? AsPlainRows(step, in_place) : std::nullopt;
  const GatherFacts facts = rows.has_value()           ? rows->Facts()
                            : is_in_place && !by_lines ? FactsOfStaging(step)
                                                       : GatherFacts{.has_lines = is_in_place};
  const Method method = env.Decide(ChooseGather(facts));
  if (method == Method::kGatherBands && rows.has_value()) {
    rows->Run(env);
  } else if (method == Method::kGatherStaged) {
    GatherFromStage(env, step, in_place);
  } else if (method == Method::kGatherLines) {
    const Lines lines(step);
    GatherJob(lines.step(), in_place.values, lines.slots.size, env.threads, env.kernels)
        .Run(env.threads);
  } else {
    const Integers slots = step.slots.direct ? in_place.values : Integers();
    GatherJob(step, slots, 0, env.threads, env.kernels).Run(env.threads);
  }
  return {};
}

}  // namespace skatter::internal::cpu
