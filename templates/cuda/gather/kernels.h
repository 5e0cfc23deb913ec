// Moves the slices that an index chooses.
//
// A word is at the end of a chain of up to four loads, each of which needs the one before. So a
// thread has several words, and takes each link for all of them before it goes on to the next.
#ifndef SKATTER_TEMPLATES_CUDA_GATHER_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_GATHER_KERNELS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/core/matrix.h"
#include "templates/cuda/gather/interface.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

template <Op kOp, typename W>
struct MoveSlices {
  static constexpr int kSteps = GatherArgs::StepsFor(sizeof(W));

  // Something for each of a thread's words. Only a slice's number may need 64 bits.
  using Live = Pack<bool, kSteps>;
  using Entries = Pack<uint32_t, kSteps>;
  using Slices = Pack<int64_t, kSteps>;

  SKATTER_DEVICE void operator()(int64_t item) const {
    using enum GatherArgs::Operand;
    const auto first = args.threads.At(item);
    const auto left = static_cast<int>(std::min<int64_t>(args.end - first[kAlong], INT32_MAX));
    Live live;
    Entries entries;
    Unroll<kSteps>([&](int i) {
      live[i] = i * static_cast<int>(args.step[kAlong]) < left;
      entries[i] = static_cast<uint32_t>(first[kEntry] + i * args.step[kEntry]);
    });

    const Entries members = kOp == Op::kAssign ? LastMembers(entries, live) : entries;
    const Slices sources = LookUp<int64_t>(args.sources, members, live);
    W words[kSteps] = {};
    int64_t offset = first[kFrom];
    Unroll<kSteps>([&](int i) {
      // Unsigned, since the caller's index may have changed to anything since it was checked.
      const auto source = static_cast<uint64_t>(sources[i]);
      const auto at = static_cast<int64_t>(offset + source * args.from.stride);
      const bool reads = live[i] && (kOp == Op::kAssign || source < args.bound);
      if (reads) words[i] = *reinterpret_cast<const W*>(args.from.data + at);
      offset += args.step[kFrom];
    });

    // The output is marked as the first to leave L2, since only inputs are ever read again.
    const Slices destinations =
        kOp == Op::kAssign ? LookUp<int64_t>(args.destinations, entries, live) : Slices{};
    offset = first[kTo];
    Unroll<kSteps>([&](int i) {
      const int64_t at = offset + destinations[i] * args.to.stride;
      if (live[i]) __stcs(reinterpret_cast<W*>(args.to.data + at), words[i]);
      offset += args.step[kTo];
    });
  }

  // The words of empty groups cease to be live.
  SKATTER_DEVICE Entries LastMembers(const Entries& groups, Live& live) const {
    if (args.last_writers != nullptr) {
      Entries lasts = LookUp<uint32_t>({args.last_writers, /*wide=*/false}, groups, live);
      Unroll<kSteps>([&](int i) { live[i] &= lasts[i]-- != 0; });
      return lasts;
    }
    Entries next;
    Unroll<kSteps>([&](int i) { next[i] = groups[i] + 1; });
    const Entries begins = LookUp<uint32_t>(args.groups.offsets, groups, live);
    Entries lasts = LookUp<uint32_t>(args.groups.offsets, next, live);
    Unroll<kSteps>([&](int i) {
      live[i] &= begins[i] != lasts[i];
      --lasts[i];
    });
    return LookUp<uint32_t>({args.groups.order, /*wide=*/false}, lasts, live);
  }

  // As Numbers::Map(), with the choices made once so that no branch lies between the loads.
  template <typename T>
  static SKATTER_DEVICE Pack<T, kSteps> LookUp(const Numbers& numbers, const Entries& places,
                                               const Live& live) {
    Pack<T, kSteps> found;
    Unroll<kSteps>([&](int i) { found[i] = places[i]; });
    const auto load = [&](const auto* values) {
      Unroll<kSteps>([&](int i) {
        const auto* value = values + places[i];
        if (live[i]) found[i] = static_cast<T>(*value);
      });
    };
    if (!numbers.given()) return found;
    if (numbers.wide) {
      load(static_cast<const int64_t*>(numbers.data));
    } else {
      load(static_cast<const uint32_t*>(numbers.data));
    }
    return found;
  }

  GatherArgs args;
};

template <Op kOp, typename W>
void MoveAll(Queue& queue, const GatherArgs& args) {
  ForEach(queue, args.threads.size, MoveSlices<kOp, W>{args});
}

template <Op kOp, typename T>
constexpr GatherKernel MakeGather() {
  return {.move = MoveAll<kOp, Word<sizeof(T)>>};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_GATHER_KERNELS_H_
