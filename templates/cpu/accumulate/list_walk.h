// The walk along a list of slots.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_LIST_WALK_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_LIST_WALK_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/accumulate/adders.h"
#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// Updates are added in groups, and what comes later is prefetched between them.
constexpr int64_t kUpdateGroup = 32;

HWY_NOINLINE bool HasLongRuns(const AccumulateArgs& args) {
  constexpr int64_t kProbes = 4;
  constexpr int64_t kLong = 16;
  if (args.count < kProbes * kLong) return false;
  for (int64_t probe = 0; probe < kProbes; ++probe) {
    const int32_t* run = args.slots + probe * (args.count / kProbes);
    if (run[0] != run[kLong / 2] || run[0] != run[kLong - 1]) return false;
  }
  return true;
}

// Takes a group's worth of entries, of at most kEntryBytes each, off the stream.
template <int kEntryBytes>
HWY_INLINE void FetchGroup(PrefetchStream& stream) {
  constexpr int kLines = (kUpdateGroup * kEntryBytes + kLine - 1) / kLine;
#pragma GCC unroll 4
  for (int line = 0; line < kLines; ++line) {
    __builtin_prefetch(stream.next);
    stream.next += kUpdateGroup / kLines * stream.entry_bytes;
  }
}

// The loop is bound by its count of instructions, so each form of the arguments has its own.
template <typename T, bool kPlaced, bool kScalars = true>
struct ListWalk {
  using Args = AccumulateArgs;

  template <class Adder>
  HWY_INLINE static void Run(const Accumulators& state, const AccumulateArgs& given, Adder& adder) {
    const AccumulateArgs args = given;  // A copy, which the stores cannot alias.
    const int32_t* slots = args.slots;
    const auto add = [&](int64_t i) SKATTER_INLINE_LAMBDA {
      const auto* update = args.updates + (kPlaced ? args.places[i] : i * int64_t{sizeof(T)});
      adder(slots[i], reinterpret_cast<const T*>(update));
    };

    const bool is_far =
        state.slots * state.width * int64_t{sizeof(typename Adder::Lane)} > kCachedAccumulatorBytes;
    const int64_t groups = args.count / kUpdateGroup;
    const int64_t lines_per_group =
        args.num_upcoming > 0 ? args.num_upcoming / (groups + 1) + 1 : 0;
    PrefetchStream index = args.streams[0];
    PrefetchStream updates = args.streams[1];
    int64_t i = 0;
    for (int64_t line = 0; i < groups * kUpdateGroup; i += kUpdateGroup) {
      if (line < args.num_upcoming) {
        for (const int64_t end = HWY_MIN(line + lines_per_group, args.num_upcoming); line < end;) {
          __builtin_prefetch(args.upcoming[line++]);
        }
      }
      for (int64_t round = 0; kScalars && round < args.pace; ++round) {
        FetchGroup<sizeof(int64_t)>(index);
        FetchGroup<sizeof(T)>(updates);
      }
      if (is_far) {
        for (int64_t j = i + 2 * kUpdateGroup; j < HWY_MIN(i + 3 * kUpdateGroup, args.count); ++j) {
          adder.Fetch(slots[j]);
        }
      }
      constexpr int kUnroll = kScalars ? 8 : 1;
#pragma GCC unroll 1
      for (int64_t j = i; j < i + kUpdateGroup; j += kUnroll) {
#pragma GCC unroll 8
        for (int k = 0; k < kUnroll; ++k) add(j + k);
      }
    }
    for (; i < args.count; ++i) add(i);
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_LIST_WALK_H_
