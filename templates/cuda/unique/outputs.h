// Turns the runs of sorted items into unique's outputs. The sort is stable, so a run starts with
// its first item.
#ifndef SKATTER_TEMPLATES_CUDA_UNIQUE_OUTPUTS_H_
#define SKATTER_TEMPLATES_CUDA_UNIQUE_OUTPUTS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/cuda/simt.h"
#include "templates/cuda/unique/interface.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

SKATTER_DEVICE int64_t CountOf(const ItemRuns& runs) {
  return runs.items > 0 ? runs.ordinals[runs.items - 1] : 0;
}

struct ClearFlag {
  SKATTER_DEVICE void operator()(int64_t item) const { flags[item] = 0; }

  int32_t* flags;
};

struct FlagFirst {
  SKATTER_DEVICE void operator()(int64_t run) const {
    if (run < CountOf(runs)) flags[runs.order[runs.offsets[run]]] = 1;
  }

  ItemRuns runs;
  int32_t* flags;
};

// One kernel could write every flag, but each would be a random access.
void FlagFirstItems(Queue& queue, const ItemRuns& runs, int32_t* flags) {
  ForEach<Tuning::kIndicesPerThread>(queue, runs.items, ClearFlag{flags});
  ForEach<Tuning::kIndicesPerThread>(queue, runs.items, FlagFirst{runs, flags});
}

struct NumberUnique {
  SKATTER_DEVICE void operator()(int64_t run) const {
    const ItemRuns& runs = args.runs;
    const int64_t count = CountOf(runs);
    if (run == 0) *args.count = *args.count_out = count;
    if (run >= count) {
      if (args.pad && run < runs.items) Describe(run, -1, 0);
      return;
    }
    const int32_t begin = runs.offsets[run];
    const int32_t size = runs.offsets[run + 1] - begin;
    const int32_t first = runs.order[begin];
    const int32_t rank = args.seen != nullptr ? args.seen[first] - 1 : static_cast<int32_t>(run);
    args.first_index[rank] = first;
    if (args.ranks != nullptr) args.ranks[run] = rank;
    Describe(rank, first, size);
  }

  SKATTER_DEVICE void Describe(int64_t rank, int64_t first, int64_t size) const {
    const auto write = [&](Sliced to, int64_t value) {
      if (to.data != nullptr) *reinterpret_cast<int64_t*>(to.data + rank * to.stride) = value;
    };
    write(args.index, first);
    write(args.counts, size);
  }

  UniqueArgs args;
};

// With no items there is still the count to write.
void NumberUniques(Queue& queue, const UniqueArgs& args) {
  ForEach<Tuning::kIndicesPerThread>(queue, std::max<int64_t>(args.runs.items, 1),
                                     NumberUnique{args});
}

struct InvertItem {
  struct Place {
    int32_t item;
    int32_t ordinal;
  };

  SKATTER_DEVICE Place Fetch(int64_t position) const {
    return {runs.order[position], runs.ordinals[position]};
  }
  SKATTER_DEVICE void operator()(int64_t /*position*/, Place place) const {
    const int32_t run = place.ordinal - 1;
    *reinterpret_cast<int64_t*>(inverse + layout.At(place.item)[0]) =
        ranks != nullptr ? ranks[run] : run;
  }

  ItemRuns runs;
  const int32_t* ranks;
  std::byte* inverse;
  Box<1> layout;
};

void WriteInverse(Queue& queue, const UniqueArgs& args, std::byte* inverse, const Box<1>& layout) {
  ForEach<Tuning::kIndicesPerThread>(queue, args.runs.items,
                                     InvertItem{args.runs, args.ranks, inverse, layout});
}

// An item is one pack of one slice of the values.
template <typename Moved>
struct TakeFirst {
  SKATTER_DEVICE void operator()(int64_t item) const {
    const Divisor::Division split = args.columns.count.Divide(item);
    const int64_t slice = split.quotient;
    const bool is_unique = slice < *args.count;
    if (!is_unique && !args.pad) return;
    const Box<2>::Offsets offsets = args.columns.box.At(split.remainder);
    Moved value = fill;
    if (is_unique) {
      value = *reinterpret_cast<const Moved*>(
          args.items.data + args.first_index[slice] * args.items.stride + offsets[1]);
    }
    *reinterpret_cast<Moved*>(args.values.data + slice * args.values.stride + offsets[0]) = value;
  }

  TakeUniquesArgs args;
  Moved fill;
};

template <typename Moved>
void TakeUniquesAs(Queue& queue, const TakeUniquesArgs& args) {
  Moved fill;
  std::memcpy(&fill, args.fill, sizeof(fill));
  ForEach<Tuning::kIndicesPerThread>(queue, args.slices * args.columns.count.value(),
                                     TakeFirst<Moved>{args, fill});
}

template <typename Bits>
void TakeUniques(Queue& queue, const TakeUniquesArgs& args) {
  (args.columns.pack > 1 ? TakeUniquesAs<Word<kPackBytes>> : TakeUniquesAs<Bits>)(queue, args);
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_UNIQUE_OUTPUTS_H_
