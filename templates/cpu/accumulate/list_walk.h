// The walk along a list of slots.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_LIST_WALK_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_LIST_WALK_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "templates/cpu/accumulate/adders.h"
#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/read_once.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// Updates are added in groups, and what comes later is prefetched between them.
constexpr int64_t kUpdateGroup = 32;

HWY_INLINE int64_t SlotOf(const AccumulateArgs& args, int64_t i) {
  return args.wide_slots != nullptr ? ReadOnce(args.wide_slots + i) : ReadOnce(args.slots + i);
}

HWY_NOINLINE bool HasLongRuns(const AccumulateArgs& args) {
  constexpr int64_t kProbes = 4;
  constexpr int64_t kLong = 16;
  if (args.count < kProbes * kLong) return false;
  for (int64_t probe = 0; probe < kProbes; ++probe) {
    const auto slot = [&](int64_t i) { return SlotOf(args, probe * (args.count / kProbes) + i); };
    if (slot(0) != slot(kLong / 2) || slot(0) != slot(kLong - 1)) return false;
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
template <typename T, bool kPlaced, bool kScalars = true, typename Slot = int32_t, int kWidth = 1>
struct ListWalk {
  using Args = AccumulateArgs;

  template <class Adder>
  HWY_INLINE static void Run(Accumulators& state, const AccumulateArgs& given, Adder& adder) {
    const AccumulateArgs args = given;  // A copy, which the stores cannot alias.
    const Slot* slots = std::get<const Slot*>(std::pair(args.slots, args.wide_slots));
    const auto bound = static_cast<uint64_t>(state.slots);
    const auto add = [&](int64_t i) SKATTER_INLINE_LAMBDA {
      const auto* update =
          args.updates + (kPlaced ? args.places[i] : i * int64_t{kWidth * sizeof(T)});
      const int64_t slot = ReadOnce(slots + i);
      if (kPlaced || HWY_LIKELY(static_cast<uint64_t>(slot) < bound)) {
        adder(slot, reinterpret_cast<const T*>(update));
      } else {
        state.met_a_fault = true;
      }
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
        FetchGroup<kWidth * sizeof(T)>(updates);
      }
      if (is_far) {
        for (int64_t j = i + 2 * kUpdateGroup; j < HWY_MIN(i + 3 * kUpdateGroup, args.count); ++j) {
          adder.Fetch(static_cast<uint32_t>(slots[j]));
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
