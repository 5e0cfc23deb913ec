// Turns rows into unsigned integers that a radix sort puts in their order.
#ifndef SKATTER_TEMPLATES_CUDA_UNIQUE_KEYS_H_
#define SKATTER_TEMPLATES_CUDA_UNIQUE_KEYS_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "templates/cuda/simt.h"
#include "templates/cuda/tuning.h"
#include "templates/cuda/unique/interface.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

// How a dtype's bits become a key. It is a run-time value, so dtypes of one width share kernels.
template <typename Bits>
struct Encoding {
  static constexpr Bits kAll = std::numeric_limits<Bits>::max();
  static constexpr Bits kSign = kAll - kAll / 2;

  SKATTER_DEVICE Bits KeyOf(Bits bits) const {
    if (infinity == 0) return std::min<Bits>(bits ^ flipped, ceiling);
    // Sign and magnitude become an offset from the middle, which has only one zero.
    const Bits magnitude = bits & (kSign - 1);
    if (magnitude > infinity) return kAll;
    return bits == magnitude ? kSign + magnitude : kSign - magnitude;
  }

  Bits infinity = 0;  // 0 unless it is a float.
  Bits flipped = 0;
  Bits ceiling = kAll;
};

template <typename T>
constexpr Encoding<Word<sizeof(T)>> EncodingOf() {
  if constexpr (IsReal<T>) {
    return {.infinity = FloatFormat<T>::kInfinityBits};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {.ceiling = 1};  // A view of other bytes is true wherever they are not 0.
  } else {
    return {.flipped = static_cast<Word<sizeof(T)>>(std::numeric_limits<T>::min())};
  }
}

template <typename T>
constexpr int kElementBits = std::is_same_v<T, bool> ? 1 : 8 * sizeof(T);

template <typename Bits>
struct RowReader {
  SKATTER_DEVICE Bits Load(int64_t row, int64_t column) const {
    return *reinterpret_cast<const Bits*>(rows.data + row * rows.stride +
                                          column * rows.column_stride);
  }
  SKATTER_DEVICE Bits KeyAt(int64_t row, int64_t column) const {
    return encoding.KeyOf(Load(row, column));
  }

  SortableRows rows;
  Encoding<Bits> encoding;
};

template <typename T>
RowReader<Word<sizeof(T)>> ReaderOf(const SortableRows& rows) {
  return {rows, EncodingOf<T>()};
}

// ---- Rows that fit in a key ---------------------------------------------------------------------

template <typename Bits>
struct WholeKey {
  SKATTER_DEVICE Bits Fetch(int64_t row) const {
    return reader.rows.width > 0 ? reader.Load(row, 0) : 0;
  }
  SKATTER_DEVICE void operator()(int64_t row, Bits first) const {
    uint64_t key = reader.encoding.KeyOf(first);
#pragma unroll 1
    for (int column = 1; column < reader.rows.width; ++column) {
      key = key << element_bits | reader.KeyAt(row, column);
    }
    StoreNumber(pairs.keys, pairs.wide, row, static_cast<int64_t>(key));
    pairs.values[row] = static_cast<int32_t>(row);
  }

  RowReader<Bits> reader;
  int element_bits;
  Pairs pairs;
};

template <typename T>
void MakeKeys(Queue& queue, const SortableRows& rows, const Pairs& pairs) {
  ForEach<Tuning::kIndicesPerThread>(
      queue, rows.count, WholeKey<Word<sizeof(T)>>{ReaderOf<T>(rows), kElementBits<T>, pairs});
}

template <typename RowKey>
struct MarkHead {
  SKATTER_DEVICE RowKey Fetch(int64_t position) const {
    return keys[position] ^ keys[std::max<int64_t>(position - 1, 0)];
  }
  SKATTER_DEVICE void operator()(int64_t position, RowKey changed) const {
    const uint64_t wanted = survey != nullptr ? survey->run_mask : mask;
    heads[position] = position == 0 || (changed & wanted) != 0;
  }

  const RowKey* keys;
  int32_t* heads;
  uint64_t mask;
  const RowSurvey* survey;  // If it is given, its mask is the one.
};

template <typename RowKey>
void MarkHeadsBy(Queue& queue, const Pairs& pairs, uint64_t mask, const RowSurvey* survey) {
  ForEach<Tuning::kIndicesPerThread>(
      queue, pairs.count,
      MarkHead<RowKey>{static_cast<const RowKey*>(pairs.keys), HeadsOf(pairs), mask, survey});
}

void MarkHeads(Queue& queue, const Pairs& pairs, int ignored_bits) {
  const auto mark = pairs.wide ? MarkHeadsBy<uint64_t> : MarkHeadsBy<uint32_t>;
  mark(queue, pairs, UINT64_MAX << ignored_bits, nullptr);
}

// ---- Rows that may not --------------------------------------------------------------------------

using Bounds = RowSurvey::Bounds;

SKATTER_DEVICE Bounds Join(Bounds a, Bounds b) {
  return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
}

struct ClearSurvey {
  SKATTER_DEVICE void operator()(int64_t column) const {
    survey->bounds[column] = {UINT64_MAX, 0};
    if (column == 0) survey->longest_tie = 0;
  }

  RowSurvey* survey;
};

// A row has 2^shift adjacent lanes, and each lane stays in its column. Those that would pass the
// last row or column repeat it, which changes no bound.
template <typename Bits>
struct FindBounds {
  static constexpr int kThreads = Tuning::kThreads;
  static constexpr int kWarps = kThreads / kWarp;

  struct Shared {
    Bounds bounds[kWarps][kWarp];
  };

  SKATTER_DEVICE void operator()(Thread thread, Shared& shared) const {
    const int column = std::min(thread.index & ((1 << shift) - 1), columns - 1);
    const int64_t count = reader.rows.count;
    Bounds bounds = {UINT64_MAX, 0};
    for (int64_t row = (thread.block * kThreads + thread.index) >> shift; row < count;
         row += Tuning::Unique::kRowLoads * step) {
      Bits loaded[Tuning::Unique::kRowLoads];
#pragma unroll
      for (int i = 0; i < Tuning::Unique::kRowLoads; ++i) {
        loaded[i] = reader.Load(std::min(row + i * step, count - 1), column);
      }
#pragma unroll
      for (const Bits bits : loaded) {
        const Bits key = reader.encoding.KeyOf(bits);
        bounds = Join(bounds, {key, key});
      }
    }
    bounds = SubWarp(thread, kWarp)
                 .Reduce(bounds, [](Bounds a, Bounds b) { return Join(a, b); }, 1 << shift);
    shared.bounds[thread.warp()][thread.lane()] = bounds;
    __syncthreads();
    if (thread.index >= columns) return;
#pragma unroll
    for (int warp = 1; warp < kWarps; ++warp) bounds = Join(bounds, shared.bounds[warp][column]);
    atomicMin(&survey->bounds[column].least, bounds.least);
    atomicMax(&survey->bounds[column].greatest, bounds.greatest);
  }

  RowReader<Bits> reader;
  int columns;
  int shift;
  int64_t step;  // The rows that the grid covers at once.
  RowSurvey* survey;
};

// Fills the key from the top. A column has only the bits that its range needs, and the first that
// does not fit gives its highest.
template <typename Bits>
struct LeadingKey {
  SKATTER_DEVICE void operator()(int64_t row) const {
    uint64_t key = 0;
    uint64_t run_mask = 0;
    int room = 64;
    int column = 0;
#pragma unroll 1
    for (; column < columns && room > 0; ++column) {
      const Bounds bounds = survey->bounds[column];
      const int bits = BitWidth(bounds.greatest - bounds.least);
      if (bits == 0) continue;
      const uint64_t value = reader.KeyAt(row, column) - bounds.least;
      room -= bits;
      key |= room >= 0 ? value << room : value >> -room;
      if (column < run_columns) run_mask = UINT64_MAX << std::max(room, 0);
    }
    keys[row] = key;
    numbers[row] = static_cast<int32_t>(row);
    if (row != 0) return;
    survey->run_mask = run_mask;
    survey->whole_columns = room >= 0 ? column : column - 1;
  }

  static SKATTER_DEVICE int BitWidth(uint64_t value) {
    const auto high = static_cast<int>(value >> 32);
    return high != 0 ? 64 - __clz(high) : 32 - __clz(static_cast<int>(value));
  }

  RowReader<Bits> reader;
  int columns;
  int64_t run_columns;
  RowSurvey* survey;
  uint64_t* keys;
  int32_t* numbers;
};

template <typename T>
void MakeLeadingKeys(Queue& queue, const SurveyedRows& args, const Pairs& pairs) {
  using Bits = Word<sizeof(T)>;
  const RowReader<Bits> reader = ReaderOf<T>(args.rows);
  const auto columns = static_cast<int>(std::min<int64_t>(args.rows.width, RowSurvey::kColumns));
  const auto shift = static_cast<int>(std::bit_width(static_cast<unsigned>(columns - 1)));
  const int64_t rows_per_block = Tuning::kThreads >> shift;
  const int64_t blocks =
      std::min(BlocksFor(args.rows.count, rows_per_block * Tuning::Unique::kRowLoads),
               Tuning::kResidentBlocks);
  ForEach(queue, columns, ClearSurvey{args.survey});
  Launch(queue, blocks,
         FindBounds<Bits>{reader, columns, shift, blocks * rows_per_block, args.survey});
  ForEach(queue, args.rows.count,
          LeadingKey<Bits>{reader, columns, args.run_columns, args.survey,
                           static_cast<uint64_t*>(pairs.keys), pairs.values});
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_UNIQUE_KEYS_H_
