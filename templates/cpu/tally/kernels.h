// The tally family. A byte counts each slot's terms. When it wraps, a block of the fold is full:
// the slot's accumulators are carried into its spill, as a digit is, and start again from neutral.
#ifndef SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/tally/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

static_assert(kFoldBlock == UINT8_MAX + 1);

HWY_INLINE int32_t SlotOf(const TallyArgs& args, int64_t i) {
  return args.slots_are_wide ? static_cast<int32_t>(static_cast<const int64_t*>(args.slots)[i])
                             : static_cast<const int32_t*>(args.slots)[i];
}

HWY_NOINLINE bool HasLongRuns(const TallyArgs& args) {
  constexpr int64_t kProbes = 4;
  constexpr int64_t kLong = 16;
  if (args.count < kProbes * kLong) return false;
  for (int64_t probe = 0; probe < kProbes; ++probe) {
    const auto slot = [&](int64_t i) { return SlotOf(args, probe * (args.count / kProbes) + i); };
    if (slot(0) != slot(kLong / 2) || slot(0) != slot(kLong - 1)) return false;
  }
  return true;
}

// All that does not read the updates. `Reduction` combines partials.
template <template <class> class Reduction, typename T>
struct Accumulators {
  using Lane = std::conditional_t<IsHalf<T>, float, T>;
  using Bits = hwy::UnsignedFromSize<sizeof(T)>;
  using One = hn::CappedTag<Lane, 1>;

  static Lane* Of(const TallyTable& table, int64_t slot = 0) {
    return reinterpret_cast<Lane*>(table.accumulators) + slot * table.width;
  }

  static Lane* PartialsOf(TallySpill& spill, int level) {
    return reinterpret_cast<Lane*>(spill.partials[level]);
  }

  HWY_FLATTEN static void Begin(TallyTable& table) {
    table.last_spill = nullptr;
    if (table.running_counts() != nullptr)
      std::memset(table.counts, table.includes_self, table.slots);
    if (table.accumulators == table.results) return;
    const auto* results = reinterpret_cast<const T*>(table.results);
    Lane* to = Of(table);
    const bool includes_self = table.includes_self;
    ForEachVector<Lane>(table.slots * table.width, [=]<class D>(D d, int64_t i) {
      hn::StoreU(includes_self ? LoadWidened(d, results + i) : Reduction<D>::Neutral(), d, to + i);
    });
  }

  HWY_NOINLINE HWY_FLATTEN static void Carry(TallyTable& table, int32_t slot) {
    const auto clear = [&](Lane* row) {
      for (int64_t i = 0; i < table.width; ++i)
        hn::StoreU(Reduction<One>::Neutral(), One(), row + i);
    };
    if (table.last_spill == nullptr) {
      std::memset(table.spill_numbers, -1, table.slots * sizeof(int32_t));
    }
    if (table.spill_numbers[slot] < 0) {
      table.spill_numbers[slot] = __atomic_fetch_add(&table.pool->taken, 1, __ATOMIC_RELAXED);
      TallySpill& fresh = table.pool->spills[table.spill_numbers[slot]];
      fresh.previous = table.last_spill;
      table.last_spill = &fresh;
      fresh.slot = slot;
      fresh.blocks = 0;
      for (int level = 0; level < TallySpill::kLevels; ++level) clear(PartialsOf(fresh, level));
    }
    TallySpill& spill = table.pool->spills[table.spill_numbers[slot]];
    Lane* full = Of(table, slot);
    for (int level = 0, units = ++spill.blocks;; ++level, units /= kFoldBlock) {
      Lane* above = PartialsOf(spill, level);
      for (int64_t i = 0; i < table.width; ++i) {
        const auto both = Combine<Reduction>(One(), above + i, full + i);
        hn::StoreU(both, One(), above + i);
      }
      clear(full);
      if (units % kFoldBlock != 0) return;
      full = above;
    }
  }

  HWY_FLATTEN static void Finish(const TallyTable& table) {
    if (table.accumulators != table.results) WriteResults(table);
    // The neutral value changes no bit, so a level that holds nothing needs no case of its own.
    for (TallySpill* next = table.last_spill; next != nullptr; next = next->previous) {
      TallySpill& spill = *next;
      const int64_t terms = spill.blocks * kFoldBlock + table.counts[spill.slot];
      for (int64_t i = 0; i < table.width; ++i) {
        Lane value = Of(table, spill.slot)[i];
        for (int level = 0; level < TallySpill::kLevels; ++level) {
          value = hn::GetLane(Combine<Reduction>(One(), PartialsOf(spill, level) + i, &value));
        }
        if (table.divides) value /= static_cast<Lane>(terms);
        StoreNarrowed(hn::Set(One(), value),
                      reinterpret_cast<T*>(table.results) + spill.slot * table.width + i);
      }
    }
  }

 private:
  // As if nothing had spilled. A slot without updates keeps its bits, be they those of a NaN.
  static void WriteResults(const TallyTable table) {
    if (table.counts == nullptr || (!IsHalf<T> && table.includes_self && !table.divides)) {
      std::memcpy(table.results, table.accumulators, table.slots * table.width * sizeof(T));
      return;
    }
    Bits empty = 0;
    if (table.empty_value != nullptr) std::memcpy(&empty, table.empty_value, sizeof(empty));
    constexpr int64_t kChunk = 1024;
    const int64_t step = kChunk / table.width;
    for (int64_t first = 0; first < table.slots; first += step) {
      const int64_t slots = HWY_MIN(step, table.slots - first);
      uint8_t repeated[kChunk + kTallyRowBytes];
      const uint8_t* counts = table.counts + first;
      if (table.width > 1) {
        for (int64_t s = 0; s < slots; ++s) {
          std::memset(repeated + s * table.width, counts[s], kTallyRowBytes);
        }
        counts = repeated;
      }
      Bits finished[kChunk];
      ForEachVector<Lane>(slots * table.width, [&]<class D>(D d, int64_t i) {
        auto value = hn::LoadU(d, Of(table, first) + i);
        if constexpr (IsReal<T>) {
          if (table.divides) {
            const auto terms = LoadWidened(hn::Rebind<int32_t, D>(), counts + i);
            value = hn::Div(value, ToFloats(d, terms));
          }
        }
        StoreNarrowed(value, reinterpret_cast<T*>(finished + i));
      });
      Bits* results = reinterpret_cast<Bits*>(table.results) + first * table.width;
      ForEachVector<Bits>(slots * table.width, [&](auto d, int64_t i) {
        const auto idle = hn::Eq(LoadWidened(d, counts + i), hn::Set(d, table.includes_self));
        const auto old = table.empty_value ? hn::Set(d, empty) : hn::LoadU(d, results + i);
        hn::StoreU(hn::IfThenElse(idle, old, hn::LoadU(d, finished + i)), d, results + i);
      });
    }
  }

  template <class D, class V>
  HWY_INLINE static hn::Vec<D> ToFloats(D d, V integers) {
    if constexpr (sizeof(Lane) == 4) {
      return hn::ConvertTo(d, integers);
    } else {
      return hn::PromoteTo(d, integers);
    }
  }
};

template <template <class> class Reduction, typename T, class Table>
struct Tally {
  using Lane = typename Table::Lane;

  using One = typename Table::One;

  static constexpr int64_t kGroup = 32;  // The updates from one round of prefetches to the next.

  // Calls add(i) for each update, and meanwhile fetches what is upcoming.
  template <typename Slot, bool kScalars, typename F>
  HWY_INLINE static void ForEachUpdate(const TallyTable& table, const TallyArgs& args, F add) {
    // The processor overlaps enough misses in L2 by itself, but not enough of those in L3.
    constexpr int64_t kCachedBytes = 4 << 20;
    const bool is_far = table.slots * table.width * int64_t{sizeof(Lane)} > kCachedBytes;
    const int64_t groups = args.count / kGroup;
    const int64_t lines_per_group =
        args.num_upcoming > 0 ? args.num_upcoming / (groups + 1) + 1 : 0;
    TallyStream index = args.streams[0];
    TallyStream updates = args.streams[1];
    int64_t i = 0;
    for (int64_t line = 0; i < groups * kGroup; i += kGroup) {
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
        for (int64_t j = i + 2 * kGroup; j < HWY_MIN(i + 3 * kGroup, args.count); ++j) {
          const int64_t slot = static_cast<const Slot*>(args.slots)[j];
          __builtin_prefetch(Table::Of(table, slot));
          if (table.running_counts() != nullptr) __builtin_prefetch(table.counts + slot);
        }
      }
      constexpr int kUnroll = kScalars ? 8 : 1;
#pragma GCC unroll 1
      for (int64_t j = i; j < i + kGroup; j += kUnroll) {
#pragma GCC unroll 8
        for (int k = 0; k < kUnroll; ++k) add(j + k);
      }
    }
    for (; i < args.count; ++i) add(i);
  }

  // Takes a group's worth of entries, of at most kEntryBytes each, off the stream.
  template <int kEntryBytes>
  HWY_INLINE static void FetchGroup(TallyStream& stream) {
    constexpr int kLines = (kGroup * kEntryBytes + kLine - 1) / kLine;
#pragma GCC unroll 4
    for (int line = 0; line < kLines; ++line) {
      __builtin_prefetch(stream.next);
      stream.next += kGroup / kLines * stream.entry_bytes;
    }
  }

  // A row is two vectors of D, which may overlap.
  template <class D>
  HWY_NOINLINE HWY_FLATTEN static void AddRows(TallyTable& table, const TallyArgs args) {
    const D d;
    const int64_t width = table.width;
    const int64_t last = width - kLanes<D>;
    Lane* accumulators = Table::Of(table);
    uint8_t* counts = table.running_counts();
    ForEachUpdate<int32_t, false>(table, args, [&](int64_t i) {
      const int32_t slot = static_cast<const int32_t*>(args.slots)[i];
      Lane* row = accumulators + slot * width;
      const auto* update = reinterpret_cast<const T*>(args.updates + args.places[i]);
      const auto low = Combine<Reduction>(d, row, update);
      hn::StoreU(Combine<Reduction>(d, row + last, update + last), d, row + last);
      hn::StoreU(low, d, row);
      if (counts != nullptr && HWY_UNLIKELY(++counts[slot] == 0)) Table::Carry(table, slot);
    });
  }

  // The loop is bound by its count of instructions, so each form of the arguments has its own.
  template <typename Slot, bool kPlaced>
  HWY_NOINLINE HWY_FLATTEN static void AddScalars(TallyTable& table, const TallyArgs args) {
    const auto* slots = static_cast<const Slot*>(args.slots);
    Lane* accumulators = Table::Of(table);
    uint8_t* counts = table.running_counts();
    const auto add = [&](int64_t i) {
      const int64_t slot = slots[i];
      const auto* update = args.updates + (kPlaced ? args.places[i] : i * int64_t{sizeof(T)});
      hn::StoreU(Combine<Reduction>(One(), accumulators + slot, reinterpret_cast<const T*>(update)),
                 One(), accumulators + slot);
      return slot;
    };
    if (counts == nullptr) return ForEachUpdate<Slot, true>(table, args, add);
    ForEachUpdate<Slot, true>(table, args, [&](int64_t i) {
      if (HWY_UNLIKELY(++counts[add(i)] == 0)) Table::Carry(table, SlotOf(args, i));
    });
  }

  // Through memory, each update of one slot would wait several times as long for the one before.
  HWY_NOINLINE HWY_FLATTEN static void AddRuns(TallyTable& table, const TallyArgs args) {
    uint8_t* counts = table.running_counts();
    for (int64_t i = 0; i < args.count;) {
      const int32_t slot = SlotOf(args, i);
      const int64_t first = i;
      const int64_t room = counts != nullptr ? kFoldBlock - counts[slot] : args.count;
      Reduction<One> state;
      state.Add(hn::LoadU(One(), Table::Of(table, slot)), 0);
      for (const int64_t end = HWY_MIN(i + room, args.count); i < end && SlotOf(args, i) == slot;
           ++i) {
        const int64_t place = args.places != nullptr ? args.places[i] : i * int64_t{sizeof(T)};
        state.Add(LoadWidened(One(), reinterpret_cast<const T*>(args.updates + place)), 1);
      }
      hn::StoreU(state.Partial(), One(), Table::Of(table, slot));
      if (counts == nullptr) continue;
      counts[slot] += i - first;
      if (counts[slot] == 0) Table::Carry(table, slot);
    }
  }

  template <class D = hn::CappedTag<Lane, kTallyRowBytes / 2 / sizeof(Lane)>>
  static void Run(TallyTable& table, const TallyArgs& args) {
    if (table.width > kLanes<D>) return AddRows<D>(table, args);
    if constexpr (kLanes<D> > 1) {
      Run<hn::Half<D>>(table, args);
    } else {
      if (HasLongRuns(args)) return AddRuns(table, args);
      if (args.places != nullptr) return AddScalars<int32_t, true>(table, args);
      (args.slots_are_wide ? AddScalars<int64_t, false> : AddScalars<int32_t, false>)(table, args);
    }
  }
};

template <template <class> class Reduction, typename T>
constexpr TallyKernel MakeTally() {
  // The partials of a difference carry their signs already, and assign has none.
  using Table = std::conditional_t<kIs<Reduction, Sub> || kIs<Reduction, Assign>,
                                   Accumulators<Sum, T>, Accumulators<Reduction, T>>;
  return {Table::Begin, Tally<Reduction, T, Table>::template Run<>, Table::Finish,
          sizeof(typename Table::Lane)};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TALLY_KERNELS_H_
