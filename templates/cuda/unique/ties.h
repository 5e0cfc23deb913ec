// Finishes the order of rows that are sorted by their leading keys.
//
// A *tie* is the positions that share a key. Each is merge-sorted on its own, by comparing the rest
// of its rows, so the keys never move. The host launches passes for a tie of all the rows, and
// those that the longest tie of unequal rows does not need return at once.
//
// If another stream changed the rows under a merge, its threads would disagree about their order,
// and would lose some rows and repeat others. So merges compare a copy.
#ifndef SKATTER_TEMPLATES_CUDA_UNIQUE_TIES_H_
#define SKATTER_TEMPLATES_CUDA_UNIQUE_TIES_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "templates/cuda/simt.h"
#include "templates/cuda/tuning.h"
#include "templates/cuda/unique/interface.h"
#include "templates/cuda/unique/keys.h"

namespace skatter::internal::cuda {
namespace {

template <typename Bits>
struct Ties {
  // How many positions of the same tie there are before this one, and after it.
  SKATTER_DEVICE int64_t Before(int64_t position) const { return Gallop(position, -1, position); }
  SKATTER_DEVICE int64_t After(int64_t position) const {
    return Gallop(position, 1, reader.rows.count - 1 - position);
  }

  SKATTER_DEVICE int64_t Gallop(int64_t position, int direction, int64_t most) const {
    const uint64_t key = keys[position];
    const auto ties = [&](int64_t n) { return n <= most && keys[position + direction * n] == key; };
    int64_t reach = 0;
    int64_t step = 1;
    for (; ties(reach + step); step *= 2) reach += step;
    for (step /= 2; step > 0; step /= 2) reach += ties(reach + step) ? step : 0;
    return reach;
  }

  // -1, 0 or 1, as row `a` is below, equal to or above row `b` in the columns [begin, end).
  SKATTER_DEVICE int Compare(const SubWarp& group, int32_t a, int32_t b, int64_t begin,
                             int64_t end) const {
    constexpr int kLoads = Tuning::Unique::kRowLoads;
    constexpr int kEqual = INT32_MAX;
    for (; begin < end; begin += kLoads * group.size()) {
      Bits of_a[kLoads];
      Bits of_b[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const int64_t column = begin + i * group.size() + group.lane();
        of_a[i] = column < end ? reader.Load(a, column) : 0;
        of_b[i] = column < end ? reader.Load(b, column) : 0;
      }
      // Twice the place of the first difference, plus 1 if `a` is above.
      int verdict = kEqual;
#pragma unroll
      for (int i = kLoads - 1; i >= 0; --i) {
        const Bits x = reader.encoding.KeyOf(of_a[i]);
        const Bits y = reader.encoding.KeyOf(of_b[i]);
        if (x != y) verdict = 2 * (i * group.size() + group.lane()) + (x > y ? 1 : 0);
      }
      verdict = group.Reduce(verdict, [](int x, int y) { return std::min(x, y); });
      if (verdict != kEqual) return verdict % 2 * 2 - 1;
    }
    return 0;
  }

  RowReader<Bits> reader;
  const uint64_t* keys;
  RowSurvey* survey;
};

// Runs task(group, item) for each item, on groups of 2^shift lanes, unless the task is idle.
template <typename Task>
struct InGroups {
  static constexpr int kThreads = Tuning::kThreads;

  SKATTER_DEVICE void operator()(Thread thread) const {
    if (task.Idle()) return;
    const SubWarp group(thread, 1 << shift);
    for (int64_t item = (thread.block * kThreads + thread.index) >> shift; item < items;
         item += groups) {
      task(group, item);
    }
  }

  int64_t items;
  int64_t groups;
  int shift;
  Task task;
};

// A group has the size for comparing rows of `row_bytes`.
template <typename Task>
void ForEachInGroups(Queue& queue, int64_t items, int64_t row_bytes, const Task& task) {
  const int shift =
      row_bytes <= Tuning::Unique::kThreadRowBytes ? 0 : std::countr_zero(unsigned{kWarp});
  const int64_t per_block = Tuning::kThreads >> shift;
  const int64_t blocks = std::min(BlocksFor(items, per_block), Tuning::kResidentBlocks);
  Launch(queue, blocks, InGroups<Task>{items, blocks * per_block, shift, task});
}

// Finds the neighbours in a tie that differ in their first `columns`. With `heads` it marks the
// second of each such pair, and else it measures their ties. An item is a piece of one pair.
template <typename Bits>
struct CompareNeighbours {
  SKATTER_DEVICE bool Idle() const {
    return ties.survey->whole_columns >= columns ||
           (heads != nullptr && ties.survey->longest_tie == 0);
  }

  SKATTER_DEVICE void operator()(const SubWarp& group, int64_t item) const {
    const Divisor::Division split = pieces.Divide(item);
    const int64_t position = split.quotient + 1;
    if (ties.keys[position] != ties.keys[position - 1]) return;
    const int64_t begin = split.remainder * Tuning::Unique::kPieceColumns;
    const int sign = ties.Compare(group, order[position - 1], order[position],
                                  std::max<int64_t>(begin, ties.survey->whole_columns),
                                  std::min(begin + Tuning::Unique::kPieceColumns, columns));
    if (sign == 0 || group.lane() != 0) return;
    if (heads != nullptr) {
      heads[position] = 1;
      return;
    }
    const auto length = static_cast<int32_t>(ties.Before(position) + 1 + ties.After(position));
    // The look spares most of the atomics, and an old value only spares fewer.
    if (length > ties.survey->longest_tie) atomicMax(&ties.survey->longest_tie, length);
  }

  Ties<Bits> ties;
  int64_t columns;
  Divisor pieces;
  const int32_t* order;
  int32_t* heads;
};

// Copies the rows, unless no merge will run. An item is an element.
template <typename Bits>
struct CopyRows {
  SKATTER_DEVICE bool Idle() const { return ties.survey->longest_tie == 0; }

  SKATTER_DEVICE void operator()(const SubWarp& /*group*/, int64_t item) const {
    const Divisor::Division split = width.Divide(item);
    to[item] = ties.reader.Load(split.quotient, split.remainder);
  }

  Ties<Bits> ties;
  Divisor width;
  Bits* to;
};

// Merges the sorted ranges of 2^pass positions in each tie, two by two. An item is a few
// adjacent outputs, which may belong to several merges and ties.
template <typename Bits>
struct MergePass {
  // Passes run in pairs, so that the order ends where it began however many there are.
  SKATTER_DEVICE bool Idle() const { return int64_t{1} << (pass & ~1) >= ties.survey->longest_tie; }

  SKATTER_DEVICE void operator()(const SubWarp& group, int64_t item) const {
    const int64_t run = int64_t{1} << pass;
    int64_t position = item * Tuning::Unique::kMergedPerSearch;
    const int64_t last =
        std::min(position + Tuning::Unique::kMergedPerSearch, ties.reader.rows.count);
    int64_t begin = position - (ties.Before(position) & (2 * run - 1));
    for (int64_t tie_end = position; position < last; begin = position) {
      if (position == tie_end) tie_end = position + 1 + ties.After(position);
      const int64_t end = std::min(begin + 2 * run, tie_end);
      const int64_t stop = std::min(end, last);
      Merge(group, begin, std::min(begin + run, end), end, position, stop);
      position = stop;
    }
  }

  // Writes the positions [position, stop) of the stable merge of [begin, middle) and [middle, end).
  SKATTER_DEVICE void Merge(const SubWarp& group, int64_t begin, int64_t middle, int64_t end,
                            int64_t position, int64_t stop) const {
    const int64_t known = ties.survey->whole_columns;
    const auto left_is_first = [&](int64_t left, int64_t right) {
      return ties.Compare(group, from[left], from[right], known, ties.reader.rows.width) <= 0;
    };
    // The next of the left range and the next of the right one add up to this.
    const int64_t diagonal = position + middle;
    int64_t left = std::max(begin, diagonal - end);
    for (int64_t above = std::min(middle, position); left < above;) {
      const int64_t probe = (left + above) / 2;
      if (left_is_first(probe, diagonal - probe - 1)) {
        left = probe + 1;
      } else {
        above = probe;
      }
    }
    for (int64_t right = diagonal - left; position < stop; ++position) {
      const bool takes_left = right == end || (left < middle && left_is_first(left, right));
      const int32_t row = from[takes_left ? left++ : right++];
      if (group.lane() == 0) to[position] = row;
    }
  }

  Ties<Bits> ties;
  int pass;
  const int32_t* from;
  int32_t* to;
};

template <typename T>
void BreakTies(Queue& queue, const SurveyedRows& args, const Pairs& pairs, std::byte* copy) {
  using Bits = Word<sizeof(T)>;
  Ties<Bits> ties = {ReaderOf<T>(args.rows), static_cast<const uint64_t*>(pairs.keys), args.survey};
  const int64_t row_bytes = args.rows.width * int64_t{sizeof(T)};
  const auto compare_neighbours = [&](int64_t columns, int32_t* heads) {
    const int64_t pieces = BlocksFor(columns, Tuning::Unique::kPieceColumns);
    ForEachInGroups(queue, (pairs.count - 1) * pieces, row_bytes,
                    CompareNeighbours<Bits>{ties, columns, Divisor(pieces), pairs.values, heads});
  };
  const auto merge = [&](int pass, const int32_t* from, int32_t* to) {
    ForEachInGroups(queue, BlocksFor(pairs.count, Tuning::Unique::kMergedPerSearch), row_bytes,
                    MergePass<Bits>{ties, pass, from, to});
  };

  MarkHeadsBy<uint64_t>(queue, pairs, 0, args.survey);
  compare_neighbours(args.rows.width, nullptr);
  ForEachInGroups(queue, pairs.count * args.rows.width, sizeof(Bits),
                  CopyRows<Bits>{ties, Divisor(args.rows.width), reinterpret_cast<Bits*>(copy)});
  ties.reader.rows = {copy, pairs.count, args.rows.width, row_bytes, sizeof(Bits)};
  for (int pass = 0; int64_t{1} << pass < pairs.count; pass += 2) {
    merge(pass, pairs.values, pairs.spare_values);
    merge(pass + 1, pairs.spare_values, pairs.values);
  }
  compare_neighbours(args.run_columns, HeadsOf(pairs));
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_UNIQUE_TIES_H_
