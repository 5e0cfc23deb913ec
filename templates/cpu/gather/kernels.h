// The gather family: the walk along the entries, and the choice of cell.
#ifndef SKATTER_TEMPLATES_CPU_GATHER_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_GATHER_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "hwy/cache_control.h"
#include "templates/cpu/gather/cells.h"
#include "templates/cpu/gather/interface.h"
#include "templates/cpu/read_once.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

struct GatherTuning {
  // How far reads run ahead: enough cache lines to cover the latency of memory.
  static constexpr int64_t kLinesAhead = 56;
  // Further into a row than this, the processor's own prefetcher has caught on.
  static constexpr int64_t kPrefetchedBytes = 1024;
  // Cells that are staged for streaming, at a time. It leaves most of L1 to the prefetched ones.
  static constexpr int64_t kStageBytes = 2048;
  // For narrower elements, staging costs more than streaming saves.
  static constexpr size_t kStagedElement = 8;
  // With fewer entries, most would be left over at the ends.
  static constexpr int64_t kFewestByLines = 64;
};

// Copies the entries of all repeats. Prefetch may look at `known` slots, which is at least theirs.
using Walk = void (*)(const GatherArgs& args, int64_t known);

// Calls f(slots, table, out) for each repeat.
template <typename F>
HWY_INLINE void ForEachRepeat(const GatherArgs& args, F f) {
  const auto repeat = [&](const auto* slots) {
    const GatherArgs own = args;  // No store can change it.
    for (int64_t r = 0; r < own.repeats.extent; ++r) {
      f(slots + r * own.slots_per_repeat, own.table + r * own.repeats.table_stride,
        own.out + r * own.repeats.out_stride);
    }
  };
  args.wide ? repeat(static_cast<const int64_t*>(args.slots))
            : repeat(static_cast<const int32_t*>(args.slots));
}

// For cells so short that the processor overlaps their reads by itself.
template <bool kMayDrop, class Cell>
HWY_INLINE void WalkPlainly(const GatherArgs& args, const Cell cell) {
  const GatherAxis entries = args.entries;
  const int64_t last = args.last;
  const GatherArgs::Window window = args.window;
  ForEachRepeat(args, [=](const auto* slots, const std::byte* table, std::byte* out) {
    for (int64_t at = window.begin; at < window.end; at += kLine) __builtin_prefetch(table + at);
#pragma GCC unroll 4
    for (int64_t i = 0; i < entries.extent; ++i) {
      const int64_t slot = ReadBounded(slots + i, last);
      cell(table + slot * entries.table_stride, kMayDrop && slot == last,
           out + i * entries.out_stride);
    }
  });
}

// The same for adjacent elements of 4 or 8 bytes, none of them dropped, a cache line at a time.
template <int kBytes, bool kStream>
HWY_INLINE void WalkByLines(const GatherArgs& args) {
  constexpr int kPerLine = kLine / kBytes;
  constexpr int64_t kSlotsAhead = 512;
  const int64_t last = args.last;
  const GatherAxis entries = args.entries;
  const GatherArgs::Window window = args.window;
  ForEachRepeat(args, [=](const auto* slots, const std::byte* table, std::byte* out) {
    for (int64_t at = window.begin; at < window.end; at += kLine) __builtin_prefetch(table + at);
    const auto source = [&](int64_t i) SKATTER_INLINE_LAMBDA {
      return table + ReadBounded(slots + i, last) * entries.table_stride;
    };
    int64_t i = 0;
    for (; kStream && i < entries.extent && PastLineStart(out + i * kBytes) != 0; ++i) {
      Move<kBytes>(source(i), out + i * kBytes);
    }
    for (; i + kPerLine <= entries.extent; i += kPerLine) {
      __builtin_prefetch(slots + i + kSlotsAhead);
      if (kPerLine * sizeof(*slots) > kLine)
        __builtin_prefetch(slots + i + kSlotsAhead + kPerLine / 2);
      CopyElements<kPerLine, kBytes, kStream>([&](int j) { return source(i + j); },
                                              out + i * kBytes);
    }
    for (; i < entries.extent; ++i) Move<kBytes>(source(i), out + i * kBytes);
  });
  if constexpr (kStream) hwy::FlushStream();
}

// Prefetches the first `span` bytes of each cell.
template <class Cell>
HWY_INLINE void WalkAhead(const GatherArgs& args, int64_t known, int64_t span, const Cell cell) {
  const GatherAxis entries = args.entries;
  const int64_t last = args.last;
  const int64_t dropped = args.last_is_dropped ? last : -1;
  const int64_t last_byte = HWY_MIN(span, GatherTuning::kPrefetchedBytes) - 1;
  const int64_t ahead = GatherTuning::kLinesAhead / (last_byte / kLine + 2);
  const int64_t fetching = args.prefetch ? known - ahead : 0;
  ForEachRepeat(args, [=](const auto* slots, const std::byte* table, std::byte* out) {
    for (int64_t i = 0; i < entries.extent; ++i) {
      if (i < fetching) {
        const std::byte* later =
            table + ReadBounded(slots + i + ahead, last) * entries.table_stride;
        for (int64_t at = 0; at < last_byte; at += kLine) __builtin_prefetch(later + at);
        __builtin_prefetch(later + last_byte);
      }
      const int64_t slot = ReadBounded(slots + i, last);
      cell(table + slot * entries.table_stride, slot == dropped, out + i * entries.out_stride);
    }
  });
}

// Streams adjacent cells of any size and alignment. They are walked into a buffer that is aligned
// as the output is, from which whole lines leave: memory takes part of a line very slowly.
HWY_NOINLINE void WalkStaged(const GatherArgs& args, Walk walk) {
  alignas(kLine) std::byte stage[GatherTuning::kStageBytes + 2 * kLine];
  const int64_t bytes = args.entries.out_stride;
  const int64_t batch = GatherTuning::kStageBytes / bytes;
  GatherArgs part = args;
  part.repeats = kOneStep;
  ForEachRepeat(args, [&](const auto* slots, const std::byte* table, std::byte* out) {
    part.table = table;
    // Bytes [begin, end) of the stage go to `out`.
    int64_t begin = PastLineStart(out);
    int64_t end = begin;
    for (int64_t done = 0; done < args.entries.extent; done += batch) {
      part.slots = slots + done;
      part.out = stage + end;
      part.entries.extent = HWY_MIN(batch, args.entries.extent - done);
      part.window = done == 0 ? args.window : GatherArgs::Window();
      walk(part, args.entries.extent - done);
      end += part.entries.extent * bytes;
      if (end < kLine) continue;
      if (begin > 0) {
        std::memcpy(out, stage + begin, kLine - begin);
        out += kLine - begin;
        begin = kLine;
      }
      for (; begin + kLine <= end; begin += kLine, out += kLine) {
        Move<kLine, true>(stage + begin, out);
      }
      Move<kLine>(stage + begin, stage);
      end -= begin;
      begin = 0;
    }
    std::memcpy(out, stage + begin, end - begin);
  });
  hwy::FlushStream();
}

// Whether the cells form one run in the output that is worth streaming.
HWY_INLINE bool StreamsRun(const GatherArgs& args, int64_t bytes) {
  return args.stream && args.entries.out_stride == bytes &&
         args.entries.extent * bytes >= GatherTuning::kStageBytes;
}

template <typename T>
struct Gather {
  HWY_FLATTEN HWY_NOINLINE static void Single(const GatherArgs& args, int64_t /*known*/) {
    const ExactCell<sizeof(T)> cell;
    args.last_is_dropped ? WalkPlainly<true>(args, cell) : WalkPlainly<false>(args, cell);
  }

  HWY_FLATTEN static void Run(const GatherArgs& args) {
    const GatherAxis cell = args.cell;
    if (cell.extent > 1) {
      const bool is_dense = cell.table_stride > 0 && cell.table_stride <= kLine;
      WalkAhead(args, args.entries.extent, is_dense ? cell.extent * cell.table_stride : 1,
                StridedCell<sizeof(T)>{cell});
      return;
    }
    if constexpr (sizeof(T) == 4 || sizeof(T) == 8) {
      const bool is_plain = args.entries.out_stride == sizeof(T) && !args.last_is_dropped;
      if (is_plain && args.entries.extent >= GatherTuning::kFewestByLines) {
        return args.stream ? WalkByLines<sizeof(T), true>(args)
                           : WalkByLines<sizeof(T), false>(args);
      }
    }
    if (sizeof(T) >= GatherTuning::kStagedElement && StreamsRun(args, sizeof(T))) {
      WalkStaged(args, Single);
    } else {
      Single(args, args.entries.extent);
    }
  }
};

template <typename T>
struct GatherRows {
  template <class Cell>
  HWY_FLATTEN HWY_NOINLINE static void WalkWith(const GatherArgs& args, int64_t known) {
    WalkAhead(args, known, args.cell.extent, Cell{args.cell.extent});
  }

  template <int kBytes = 1>
  static Walk Choose(int64_t bytes) {
    if constexpr (kBytes > kLine) {
      return WalkWith<LongCell>;
    } else {
      return bytes <= 2 * kBytes ? WalkWith<ShortCell<kBytes>> : Choose<2 * kBytes>(bytes);
    }
  }

  static void Run(const GatherArgs& args) {
    const int64_t bytes = args.cell.extent;
    const int64_t alignment = PastLineStart(args.out) | args.repeats.out_stride | bytes;
    if (StreamsRun(args, bytes) && alignment % StreamedPieces::kPiece == 0) {
      WalkWith<StreamedPieces>(args, args.entries.extent);
      hwy::FlushStream();
    } else if (args.stream && bytes > GatherTuning::kStageBytes) {
      WalkWith<StreamedCell>(args, args.entries.extent);
      hwy::FlushStream();
    } else if (StreamsRun(args, bytes)) {
      WalkStaged(args, Choose(bytes));
    } else {
      Choose(bytes)(args, args.entries.extent);
    }
  }
};

template <template <typename> class Op, typename T>
constexpr GatherKernel MakeGather() {
  return {Op<T>::Run};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_GATHER_KERNELS_H_
