// Groups the entries of a COO tensor. One survey checks the coordinates, and for sorted ones also
// finds the groups. Others are sorted by keys, which hold only the bits that vary.
#include "runtime/cpu/softmax/coordinates.h"

#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/core/softmax_steps.h"
#include "runtime/cpu/sort/radix_sort.h"
#include "templates/cpu/coordinates/interface.h"
#include "templates/cpu/read_once.h"

namespace skatter::internal::cpu {
namespace {

// As unsigned numbers, so that a negative one is beyond every extent.
template <typename Index>
struct Coordinates {
  uint64_t operator()(int64_t entry, int axis) const {
    return ReadOnce(reinterpret_cast<const Index*>(data + entry * stride + axis * axis_stride));
  }

  const std::byte* data;
  int64_t stride;
  int64_t axis_stride;
};

template <typename F>
auto VisitCoordinates(const Tensor& indices, F f) {
  return indices.dtype == DType::kInt64
             ? f(Coordinates<int64_t>{indices.data, indices.strides[0], indices.strides[1]})
             : f(Coordinates<int32_t>{indices.data, indices.strides[0], indices.strides[1]});
}

struct Survey {
  void Include(const Survey& other, int rank) {
    for (int axis = 0; axis < rank; ++axis) {
      greatest[axis] = std::max(greatest[axis], other.greatest[axis]);
      varying[axis] |= other.varying[axis];
    }
    sorted &= other.sorted;
    starts += other.starts;
  }

  // How many low bits it takes to tell the values of a coordinate apart. Only the greatest value is
  // checked, and coordinates that changed during the survey may seem to vary in more bits.
  int Bits(int axis) const { return std::min(BitWidth(varying[axis]), BitWidth(greatest[axis])); }

  uint64_t greatest[SKATTER_MAX_RANK] = {};
  uint64_t varying[SKATTER_MAX_RANK] = {};
  bool sorted = true;
  int64_t starts = 0;  // How many entries start a group, not counting entry 0.
};

// Takes in the entries one by one, as a kernel does its blocks.
template <typename Index>
void SurveyEach(const Coordinates<Index> at, int rank, Range entries, CoordinateSurvey& survey) {
  for (int64_t k = entries.begin; k < entries.end; ++k) {
    int first_difference = rank;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const uint64_t value = at(k, axis);
      const uint64_t change = k > 0 ? value ^ at(k - 1, axis) : 0;
      survey.greatest[axis] = std::max(survey.greatest[axis], value);
      survey.varying[axis] |= change;
      first_difference = change != 0 ? axis : first_difference;
    }
    if (first_difference == rank) continue;
    survey.sorted &= at(k, first_difference) > at(k - 1, first_difference);
    *survey.next_start = static_cast<int32_t>(k);
    survey.next_start += first_difference < rank - 1 ? 1 : 0;
  }
}

// The entries at the start of `entries` that a kernel can take, which may be none.
CoordinateBlocks BlocksOf(const Tensor& indices, Range entries) {
  const auto rank = static_cast<int>(indices.extents[1]);
  const int64_t size = SizeOf(indices.dtype);
  const bool interleaved = indices.strides[0] == rank * size && indices.strides[1] == size;
  const bool suits = rank <= kMaxVectorRank && (interleaved || indices.strides[0] == size);
  const int64_t count = suits ? entries.size() / kCoordinateBlock * kCoordinateBlock : 0;
  return {indices.data,       rank,          interleaved,
          indices.strides[1], entries.begin, entries.begin + count};
}

// Compares each entry with the one before, and lists in `starts` those that would start a group.
Survey SurveyRange(KernelRef<CoordinatesKernel> kernel, const Tensor& indices, Range entries,
                   int32_t* starts) {
  Survey survey;
  CoordinateSurvey state = {survey.greatest, survey.varying, true, starts};
  const CoordinateBlocks blocks =
      BlocksOf(indices, {std::max<int64_t>(entries.begin, 1), entries.end});
  VisitCoordinates(indices, [&](auto at) {
    SurveyEach(at, blocks.rank, {entries.begin, blocks.begin}, state);
    if (blocks.end > blocks.begin) kernel->survey(blocks, state);
    SurveyEach(at, blocks.rank, {blocks.end, entries.end}, state);
  });
  survey.sorted = state.sorted;
  survey.starts = state.next_start - starts;
  return survey;
}

Status CheckRanges(const CoordinateStep& step, const Survey& survey) {
  const auto rank = static_cast<int>(step.shape.size());
  const auto is_bad = [&](int axis, uint64_t value) {
    return value > static_cast<uint64_t>(step.shape[axis] != 0 ? step.shape[axis] - 1 : INT64_MAX);
  };
  bool any_bad = false;
  for (int axis = 0; axis < rank; ++axis) any_bad |= is_bad(axis, survey.greatest[axis]);
  if (!any_bad) return {};
  return VisitCoordinates(step.indices, [&](auto at) {
    for (int64_t entry = 0; entry < step.indices.extents[0]; ++entry) {
      for (int axis = 0; axis < rank; ++axis) {
        const uint64_t value = at(entry, axis);
        if (!is_bad(axis, value)) continue;
        return CoordinateOutOfRange(step.indices.name, entry, axis, static_cast<int64_t>(value),
                                    step.shape[axis]);
      }
    }
    return ChangedDuringCall(step.indices.name);
  });
}

// Sorts by a word of whole coordinates at a time, from the last ones to the first.
class CoordinateSort {
 public:
  CoordinateSort(const Threads& threads, Arena& arena, KernelRef<CoordinatesKernel> kernel,
                 const Tensor& indices, int32_t* order)
      : threads_(threads),
        arena_(arena),
        kernel_(kernel),
        indices_(indices),
        count_(indices.extents[0]),
        rank_(static_cast<int>(indices.extents[1])),
        order_(order),
        keys_(arena.Take(count_ * int64_t{sizeof(uint64_t)})),
        sorted_keys_(arena.Take(count_ * int64_t{sizeof(uint64_t)})) {}

  // Returns the number of groups.
  int64_t Run(const Survey& survey, int32_t* offsets) {
    int bits = 0;
    for (int axis = 0; axis < rank_; ++axis) bits += survey.Bits(axis);
    if (bits <= 32 && survey.Bits(rank_ - 1) < 32) return RunInOneWord<uint32_t>(survey, offsets);
    if (bits <= 64) return RunInOneWord<uint64_t>(survey, offsets);

    for (int end = rank_, begin = rank_; end > 0; end = begin) {
      for (bits = 0; begin > 0 && bits + survey.Bits(begin - 1) <= 64;)
        bits += survey.Bits(--begin);
      SortBy<uint64_t>(survey, begin, end, end == rank_ ? nullptr : order_);
    }

    // Finding the runs takes two passes, which must agree, so the coordinates are compared first.
    auto* starts_group = reinterpret_cast<bool*>(keys_);
    threads_.ForRanges(count_ - 1, 8 * int64_t{rank_}, [&](int64_t first, int64_t last) {
      VisitCoordinates(indices_, [=, order = order_, rank = rank_](auto at) {
        for (int64_t p = first + 1; p <= last; ++p) {
          uint64_t changed = 0;
          for (int i = 0; i < rank - 1; ++i) changed |= at(order[p], i) ^ at(order[p - 1], i);
          starts_group[p] = changed != 0;
        }
      });
    });
    return FindRunsIf(
        threads_, arena_, starts_group, count_, [=](int64_t p) { return starts_group[p]; },
        offsets);
  }

  // For a dry arena: takes the most that Run() could.
  void Measure() {
    RunInOneWord<uint32_t>({}, nullptr);
    RunInOneWord<uint64_t>({}, nullptr);
  }

 private:
  template <typename Key>
  int64_t RunInOneWord(const Survey& survey, int32_t* offsets) {
    const Key* sorted = SortBy<Key>(survey, 0, rank_, nullptr);
    return FindRuns(threads_, arena_, sorted, count_, offsets, survey.Bits(rank_ - 1));
  }

  // Sorts by the coordinates from `begin` up to `end`, and returns the sorted keys.
  template <typename Key>
  const Key* SortBy(const Survey& survey, int begin, int end, const int32_t* order_so_far) {
    auto* keys = reinterpret_cast<Key*>(keys_);
    auto* sorted = order_so_far == nullptr ? keys : reinterpret_cast<Key*>(sorted_keys_);
    if (!arena_.dry()) {
      threads_.ForRanges(count_, 8 * (end - begin), [&](int64_t first, int64_t last) {
        const CoordinateBlocks blocks = BlocksOf(indices_, {first, last});
        if (end - begin == rank_ && blocks.end > first) {
          int bits[kMaxVectorRank];
          for (int axis = 0; axis < rank_; ++axis) bits[axis] = survey.Bits(axis);
          kernel_->make_keys(blocks, bits, sizeof(Key) == sizeof(uint64_t), keys);
          first = blocks.end;
        }
        VisitCoordinates(indices_,
                         [&](auto at) { MakeKeys(at, survey, begin, end, {first, last}, keys); });
      });
    }
    RadixSort(threads_, arena_, keys, order_so_far, count_, sorted, order_);
    return sorted;
  }

  // A coordinate at a time, over blocks that stay in L1.
  template <typename Index, typename Key>
  static void MakeKeys(const Coordinates<Index> at, const Survey& survey, int begin, int end,
                       Range entries, Key* keys) {
    constexpr int64_t kBlock = 64;
    for (int64_t first = entries.begin; first < entries.end; first += kBlock) {
      const int64_t last = std::min(first + kBlock, entries.end);
      std::fill(keys + first, keys + last, 0);
      for (int axis = begin; axis < end; ++axis) {
        const int bits = survey.Bits(axis);
        const uint64_t mask = (uint64_t{1} << bits) - 1;
        for (int64_t k = first; k < last; ++k) {
          keys[k] = static_cast<Key>(uint64_t{keys[k]} << bits | (at(k, axis) & mask));
        }
      }
    }
  }

  const Threads& threads_;
  Arena& arena_;
  KernelRef<CoordinatesKernel> kernel_;
  const Tensor& indices_;
  int64_t count_;
  int rank_;
  int32_t* order_;
  std::byte* keys_;
  std::byte* sorted_keys_;
};

}  // namespace

Status GroupCoordinates(const Env& env, const CoordinateStep& step, Groups* groups) {
  const Tensor& indices = step.indices;
  const int64_t count = indices.extents[0];
  auto* offsets = env.arena.Take<int32_t>(count + 1);
  auto* order = env.arena.Take<int32_t>(count);
  *groups = {{offsets, false}, order, count, count};

  const Arena::Scope scope(env.arena);
  const int workers = env.threads.WorkersFor(indices.size * int64_t{sizeof(int64_t)});
  const int64_t chunks = ChunksFor(workers);
  auto* surveys = env.arena.Take<Survey>(chunks);
  auto* starts_before = env.arena.Take<int64_t>(chunks);
  const auto kernel = env.Find<CoordinatesKernel>(Op::kSortKey, indices.dtype);
  CoordinateSort sort(env.threads, env.arena, kernel, indices, order);
  if (env.dry()) {
    sort.Measure();
    return {};
  }

  // The starts serve only if the entries are sorted, so they borrow the memory of the order.
  const auto first_of = [&](int64_t chunk) { return PartStart(count, chunks, chunk); };
  env.threads.ForChunks(workers, chunks, [&](int64_t chunk) {
    surveys[chunk] = SurveyRange(kernel, indices, {first_of(chunk), first_of(chunk + 1)},
                                 order + first_of(chunk));
  });
  Survey all;
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    starts_before[chunk] = all.starts;
    all.Include(surveys[chunk], static_cast<int>(indices.extents[1]));
  }
  SKATTER_TRY(CheckRanges(step, all));
  if (!all.sorted) {
    env.Note(Method::kGroupRadixSort);
    groups->segments = sort.Run(all, offsets);
    return {};
  }

  env.threads.ForChunks(workers, chunks, [&](int64_t chunk) {
    std::copy_n(order + first_of(chunk), surveys[chunk].starts, offsets + 1 + starts_before[chunk]);
  });
  groups->order = nullptr;
  groups->segments = all.starts + 1;
  offsets[0] = 0;
  offsets[groups->segments] = static_cast<int32_t>(count);
  return {};
}

void WriteOrder(const Env& env, const Groups& groups, const Tensor& out) {
  if (env.dry()) return;
  env.threads.ForRanges(groups.entries, 12, [&](int64_t begin, int64_t end) {
    auto* entries = reinterpret_cast<int64_t*>(out.data);
    const int64_t step = out.strides[0] / SizeOf(DType::kInt64);
    const int32_t* order = groups.order;
    for (int64_t p = begin; p < end; ++p) entries[p * step] = order != nullptr ? order[p] : p;
  });
}

}  // namespace skatter::internal::cpu
