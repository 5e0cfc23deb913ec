// The table of a tally: all that does not read the updates.
//
// A byte counts each slot's terms. When it wraps, a block of the fold is full:
// the slot's accumulators are carried into its spill, as a digit is, and start again from neutral.
//
// That is a second load and store for each update. So until some slot nears a block, a sum of
// floats keeps each count beside its accumulator, as a float, and one vector add advances both.
#ifndef SKATTER_TEMPLATES_CPU_TALLY_TABLE_H_
#define SKATTER_TEMPLATES_CPU_TALLY_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/tally/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

static_assert(kFoldBlock == UINT8_MAX + 1);

// `Reduction` combines partials.
template <template <class> class Reduction, typename T>
struct Accumulators {
  using Lane = std::conditional_t<IsHalf<T>, float, T>;
  using Bits = hwy::UnsignedFromSize<sizeof(T)>;
  using One = hn::CappedTag<Lane, 1>;

  static constexpr bool kPairs = IsReal<T> && (kIs<Reduction, Sum> || kIs<Reduction, Mean>);

  // Other folds are exact. They need no blocks, and a slot with updates has the count kUpdated.
  static constexpr bool kRounds = IsReal<T> && !kIs<Reduction, Min> && !kIs<Reduction, Max>;
  static constexpr uint8_t kUpdated = 2;

  // `terms` fit the slot's block.
  HWY_INLINE static void Count(TallyTable& table, uint8_t* counts, int64_t slot, int64_t terms) {
    if constexpr (kRounds) {
      counts[slot] += terms;
      if (HWY_UNLIKELY(counts[slot] == 0)) Carry(table, static_cast<int32_t>(slot));
    } else {
      counts[slot] = kUpdated;
    }
  }

  static Lane* Of(const TallyTable& table, int64_t slot = 0) {
    return reinterpret_cast<Lane*>(table.accumulators) + slot * table.width;
  }

  static Lane* PartialsOf(TallySpill& spill, int level) {
    return reinterpret_cast<Lane*>(spill.partials[level]);
  }

  HWY_FLATTEN static void Begin(TallyTable& table) {
    table.last_spill = nullptr;
    if constexpr (kPairs) {
      if (table.pairs != nullptr) return BeginPairs(table);
    }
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

  // Moves the pairs to the accumulators and the counts.
  HWY_NOINLINE HWY_FLATTEN static void Unpair(TallyTable& table) {
    const auto* pairs = reinterpret_cast<const Lane*>(std::exchange(table.pairs, nullptr));
    Lane* accumulators = Of(table);
    uint8_t* counts = table.counts;
    ForEachVector<Lane>(table.slots, [=]<class D>(D d, int64_t i) {
      hn::Vec<D> sums, terms;
      hn::LoadInterleaved2(d, pairs + 2 * i, sums, terms);
      hn::StoreU(sums, d, accumulators + i);
      // The low bits of this sum are the count.
      const auto shifted = hn::Add(terms, hn::Set(d, hwy::MantissaEnd<Lane>()));
      StoreNarrowed(hn::BitCast(hn::RebindToUnsigned<D>(), shifted), counts + i);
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

  // A slot that `other` has left neutral keeps its bits, be they those of a NaN.
  HWY_FLATTEN static void Merge(TallyTable& table, const TallyTable& other, int64_t first) {
    Lane* to = Of(table);
    const Lane* from = Of(other, first);
    ForEachVector<Lane>(table.slots * table.width, [=]<class D>(D d, int64_t i) {
      auto both = Combine<Reduction>(d, to + i, from + i);
      if constexpr (IsReal<T>) {
        const auto idle = hn::Eq(hn::LoadU(d, from + i), Reduction<D>::Neutral());
        both = hn::IfThenElse(idle, hn::LoadU(d, to + i), both);
      }
      hn::StoreU(both, d, to + i);
    });
    if (table.counts == nullptr) return;
    uint8_t* counts = table.counts;
    const uint8_t* more = other.counts + first;
    ForEachVector<uint8_t>(table.slots, [=](auto d, int64_t i) {
      hn::StoreU(hn::Or(hn::LoadU(d, counts + i), hn::LoadU(d, more + i)), d, counts + i);
    });
  }

  HWY_FLATTEN static void Finish(TallyTable& table) {
    if constexpr (kPairs) {
      if (table.pairs != nullptr) Unpair(table);
    }
    if (table.accumulators != table.results) WriteResults(table);
    if constexpr (kRounds) WriteSpills(table);
  }

 private:
  // The neutral value changes no bit, so a level that holds nothing needs no case of its own.
  static void WriteSpills(const TallyTable& table) {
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

  static void BeginPairs(TallyTable& table) {
    const auto* results = reinterpret_cast<const T*>(table.results);
    auto* pairs = reinterpret_cast<Lane*>(table.pairs);
    const bool includes_self = table.includes_self;
    table.most_terms = includes_self;
    ForEachVector<Lane>(table.slots, [=]<class D>(D d, int64_t i) {
      hn::StoreInterleaved2(includes_self ? LoadWidened(d, results + i) : Reduction<D>::Neutral(),
                            hn::Set(d, includes_self), d, pairs + 2 * i);
    });
  }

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

// The partials of a difference carry their signs already, and assign has none.
template <template <class> class Reduction, typename T>
using TableFor = std::conditional_t<kIs<Reduction, Sub> || kIs<Reduction, Assign>,
                                    Accumulators<Sum, T>, Accumulators<Reduction, T>>;

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TALLY_TABLE_H_
