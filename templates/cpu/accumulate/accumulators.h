// Sets up, carries, merges and writes accumulators: all that does not read the updates.
//
// A byte counts each slot's terms. When it wraps, a block of the fold is full:
// the slot's accumulators are carried into the level above, as a digit is, and start again from
// neutral.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_ACCUMULATORS_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_ACCUMULATORS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/accumulate/interface.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

static_assert(kFoldBlock == UINT8_MAX + 1);

// `Reduction` combines partials.
template <template <class> class Reduction, typename T>
struct AccumulatorOps {
  using Lane = Accumulator<T>;
  using Bits = hwy::UnsignedFromSize<sizeof(T)>;
  using One = hn::CappedTag<Lane, 1>;

  // Folds that do not round are exact. They need no blocks, and a slot with updates has the count
  // kUpdated.
  static constexpr bool kRounds = IsReal<T> && !kIs<Reduction, Min> && !kIs<Reduction, Max>;
  static constexpr uint8_t kUpdated = 2;

  // `terms` fit the slot's block.
  HWY_INLINE static void Count(Accumulators& state, uint8_t* counts, int64_t slot, int64_t terms) {
    if constexpr (kRounds) {
      counts[slot] += terms;
      if (HWY_UNLIKELY(counts[slot] == 0)) Carry(state, static_cast<int32_t>(slot));
    } else {
      counts[slot] = kUpdated;
    }
  }

  static Lane* Of(const Accumulators& state, int64_t slot = 0) {
    return reinterpret_cast<Lane*>(state.accumulators) + slot * state.width;
  }

  static Lane* PartialsOf(SlotCarries& carry, int level) {
    return reinterpret_cast<Lane*>(carry.partials[level]);
  }

  HWY_FLATTEN static void Begin(Accumulators& state) {
    state.last_carries = nullptr;
    if (state.is_sparse) return;
    if (state.running_counts() != nullptr)
      std::memset(state.counts, state.includes_self, state.slots);
    Lane* to = Of(state);
    if (state.includes_self && state.empty_value == nullptr) {
      if (state.accumulators == state.results) return;
      const auto* results = reinterpret_cast<const T*>(state.results);
      return ForEachVector<Lane>(state.slots * state.width, [=](auto d, int64_t i) {
        hn::StoreU(LoadWidened(d, results + i), d, to + i);
      });
    }
    const Lane start = hn::GetLane(
        state.includes_self ? LoadWidened(One(), reinterpret_cast<const T*>(state.empty_value))
                            : Reduction<One>::Neutral());
    ForEachVector<Lane>(state.slots * state.width,
                        [=](auto d, int64_t i) { hn::StoreU(hn::Set(d, start), d, to + i); });
  }

  // Opening or closing a slot twice does no harm, so neither has a branch on the data.
  HWY_FLATTEN static void Open(Accumulators& shared, const AccumulateArgs args) {
    const Accumulators state = shared;  // A copy, which the stores cannot alias.
    ForEachElement(state, args, [&](int64_t slot, int64_t at) {
      const auto* self = reinterpret_cast<const T*>(state.results) + at;
      const auto start = state.includes_self ? LoadWidened(One(), self) : Reduction<One>::Neutral();
      hn::StoreU(start, One(), Of(state) + at);
      if (state.counts == nullptr) return;
      state.counts[slot] = state.includes_self;
      if (state.carry_numbers != nullptr) state.carry_numbers[slot] = -1;
    });
  }

  // As if nothing had carried.
  HWY_FLATTEN static void Close(Accumulators& shared, const AccumulateArgs args) {
    if constexpr (IsReal<T>) {
      const Accumulators state = shared;
      ForEachElement(state, args, [&](int64_t slot, int64_t at) {
        Lane value = Of(state)[at];
        if (state.divides) value /= static_cast<Lane>(state.counts[slot]);
        StoreNarrowed(hn::Set(One(), value), reinterpret_cast<T*>(state.results) + at);
      });
    }
  }

  HWY_NOINLINE HWY_FLATTEN static void Carry(Accumulators& state, int32_t slot) {
    const auto clear = [&](Lane* row) {
      for (int64_t i = 0; i < state.width; ++i)
        hn::StoreU(Reduction<One>::Neutral(), One(), row + i);
    };
    if (state.last_carries == nullptr && !state.is_sparse) {
      std::memset(state.carry_numbers, -1, state.slots * sizeof(int32_t));
    }
    if (state.carry_numbers[slot] < 0) {
      state.carry_numbers[slot] = __atomic_fetch_add(&state.pool->taken, 1, __ATOMIC_RELAXED);
      SlotCarries& fresh = state.pool->carries[state.carry_numbers[slot]];
      fresh.previous = state.last_carries;
      state.last_carries = &fresh;
      fresh.slot = slot;
      fresh.blocks = 0;
      for (int level = 0; level < SlotCarries::kLevels; ++level) clear(PartialsOf(fresh, level));
    }
    SlotCarries& carry = state.pool->carries[state.carry_numbers[slot]];
    Lane* full = Of(state, slot);
    for (int level = 0, units = ++carry.blocks;; ++level, units /= kFoldBlock) {
      Lane* above = PartialsOf(carry, level);
      for (int64_t i = 0; i < state.width; ++i) {
        const auto both = Combine<Reduction>(One(), above + i, full + i);
        hn::StoreU(both, One(), above + i);
      }
      clear(full);
      if (units % kFoldBlock != 0) return;
      full = above;
    }
  }

  // A slot that `other` has left neutral keeps its bits, be they those of a NaN.
  HWY_FLATTEN static void Merge(Accumulators& state, const Accumulators& other, int64_t first) {
    Lane* to = Of(state);
    const Lane* from = Of(other, first);
    ForEachVector<Lane>(state.slots * state.width, [=]<class D>(D d, int64_t i) {
      auto both = Combine<Reduction>(d, to + i, from + i);
      if constexpr (IsReal<T>) {
        const auto idle = hn::Eq(hn::LoadU(d, from + i), Reduction<D>::Neutral());
        both = hn::IfThenElse(idle, hn::LoadU(d, to + i), both);
      }
      hn::StoreU(both, d, to + i);
    });
    if (state.counts == nullptr) return;
    uint8_t* counts = state.counts;
    const uint8_t* more = other.counts + first;
    ForEachVector<uint8_t>(state.slots, [=](auto d, int64_t i) {
      hn::StoreU(hn::Or(hn::LoadU(d, counts + i), hn::LoadU(d, more + i)), d, counts + i);
    });
  }

  HWY_FLATTEN static void Finish(Accumulators& state) {
    if (state.accumulators != state.results && !state.is_sparse) WriteResults(state);
    if constexpr (kRounds) WriteCarries(state);
  }

 private:
  // Calls f(slot, the element's place among all slots') for each element of each update's slot.
  template <typename F>
  HWY_INLINE static void ForEachElement(const Accumulators& state, const AccumulateArgs& args,
                                        F f) {
    if (state.width == 1) {
      for (int64_t i = 0; i < args.count; ++i) f(args.slots[i], args.slots[i]);
      return;
    }
    for (int64_t i = 0; i < args.count; ++i) {
      for (int64_t c = 0; c < state.width; ++c) f(args.slots[i], args.slots[i] * state.width + c);
    }
  }

  // The neutral value changes no bit, so a level that holds nothing needs no case of its own.
  static void WriteCarries(const Accumulators& state) {
    for (SlotCarries* next = state.last_carries; next != nullptr; next = next->previous) {
      SlotCarries& carry = *next;
      const int64_t terms = carry.blocks * kFoldBlock + state.counts[carry.slot];
      for (int64_t i = 0; i < state.width; ++i) {
        Lane value = Of(state, carry.slot)[i];
        for (int level = 0; level < SlotCarries::kLevels; ++level) {
          value = hn::GetLane(Combine<Reduction>(One(), PartialsOf(carry, level) + i, &value));
        }
        if (state.divides) value /= static_cast<Lane>(terms);
        StoreNarrowed(hn::Set(One(), value),
                      reinterpret_cast<T*>(state.results) + carry.slot * state.width + i);
      }
    }
  }

  // As if nothing had carried. A slot without updates keeps its bits, be they those of a NaN.
  static void WriteResults(const Accumulators state) {
    if (state.counts == nullptr || (!IsNarrow<T> && state.includes_self && !state.divides)) {
      std::memcpy(state.results, state.accumulators, state.slots * state.width * sizeof(T));
      return;
    }
    Bits empty = 0;
    if (state.empty_value != nullptr) std::memcpy(&empty, state.empty_value, sizeof(empty));
    constexpr int64_t kChunk = 1024;
    const int64_t step = kChunk / state.width;
    for (int64_t first = 0; first < state.slots; first += step) {
      const int64_t slots = HWY_MIN(step, state.slots - first);
      constexpr int64_t kStep = 16;
      alignas(uint16_t) uint8_t repeated[kChunk + kStep];
      const uint8_t* counts = state.counts + first;
      if (state.width == 2) {
        // Complex numbers. A count times 0x101 is two copies of it.
        ForEachVector<uint16_t>(slots, [&](auto d, int64_t s) {
          const auto twice = hn::Mul(LoadWidened(d, counts + s), hn::Set(d, 0x101));
          hn::StoreU(twice, d, reinterpret_cast<uint16_t*>(repeated) + s);
        });
        counts = repeated;
      } else if (state.width > 1) {
        for (int64_t s = 0; s < slots; ++s) {
          for (int64_t c = 0; c < state.width; c += kStep)
            std::memset(repeated + s * state.width + c, counts[s], kStep);
        }
        counts = repeated;
      }
      Bits finished[kChunk];
      ForEachVector<Lane>(slots * state.width, [&]<class D>(D d, int64_t i) {
        auto value = hn::LoadU(d, Of(state, first) + i);
        if constexpr (IsReal<T>) {
          if (state.divides) {
            const auto terms = LoadWidened(hn::Rebind<int32_t, D>(), counts + i);
            value = hn::Div(value, ToFloats(d, terms));
          }
        }
        StoreNarrowed(value, reinterpret_cast<T*>(finished + i));
      });
      Bits* results = reinterpret_cast<Bits*>(state.results) + first * state.width;
      ForEachVector<Bits>(slots * state.width, [&](auto d, int64_t i) {
        const auto idle = hn::Eq(LoadWidened(d, counts + i), hn::Set(d, state.includes_self));
        const auto old = state.empty_value ? hn::Set(d, empty) : hn::LoadU(d, results + i);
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
using AccumulatorOpsFor = std::conditional_t<kIs<Reduction, Sub> || kIs<Reduction, Assign>,
                                             AccumulatorOps<Sum, T>, AccumulatorOps<Reduction, T>>;

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_ACCUMULATORS_H_
