// The walk along a list of slots.
#ifndef SKATTER_TEMPLATES_CPU_TALLY_LIST_WALK_H_
#define SKATTER_TEMPLATES_CPU_TALLY_LIST_WALK_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/tally/adders.h"
#include "templates/cpu/tally/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

HWY_NOINLINE bool HasLongRuns(const TallyArgs& args) {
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
HWY_INLINE void FetchGroup(TallyStream& stream) {
  constexpr int kLines = (kTallyGroup * kEntryBytes + kLine - 1) / kLine;
#pragma GCC unroll 4
  for (int line = 0; line < kLines; ++line) {
    __builtin_prefetch(stream.next);
    stream.next += kTallyGroup / kLines * stream.entry_bytes;
  }
}

// The loop is bound by its count of instructions, so each form of the arguments has its own.
template <typename T, bool kPlaced, bool kScalars = true>
struct ListWalk {
  using Args = TallyArgs;

  template <class Adder>
  HWY_INLINE static void Run(const TallyTable& table, TallyArgs& given, Adder& adder) {
    const TallyArgs args = given;  // A copy, which the stores cannot alias.
    const int32_t* slots = args.slots;
    const auto add = [&](int64_t i) SKATTER_INLINE_LAMBDA {
      const auto* update = args.updates + (kPlaced ? args.places[i] : i * int64_t{sizeof(T)});
      adder(slots[i], reinterpret_cast<const T*>(update));
    };

    const bool is_far =
        table.slots * table.width * int64_t{sizeof(typename Adder::Lane)} > kTallyCachedBytes;
    const int64_t groups = args.count / kTallyGroup;
    const int64_t lines_per_group =
        args.num_upcoming > 0 ? args.num_upcoming / (groups + 1) + 1 : 0;
    TallyStream index = args.streams[0];
    TallyStream updates = args.streams[1];
    int64_t i = 0;
    for (int64_t line = 0; i < groups * kTallyGroup; i += kTallyGroup) {
      if (HWY_UNLIKELY(!adder.MakeRoom())) break;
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
        for (int64_t j = i + 2 * kTallyGroup; j < HWY_MIN(i + 3 * kTallyGroup, args.count); ++j) {
          adder.Fetch(slots[j]);
        }
      }
      constexpr int kUnroll = kScalars ? 8 : 1;
#pragma GCC unroll 1
      for (int64_t j = i; j < i + kTallyGroup; j += kUnroll) {
#pragma GCC unroll 8
        for (int k = 0; k < kUnroll; ++k) add(j + k);
      }
    }
    if (i == groups * kTallyGroup && adder.MakeRoom()) {
      for (; i < args.count; ++i) add(i);
    }
    if constexpr (Adder::kMayStop) {
      given.slots = slots + i;
      given.count -= i;
      kPlaced ? void(given.places += i) : void(given.updates += i * sizeof(T));
    }
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TALLY_LIST_WALK_H_
