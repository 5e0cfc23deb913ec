// Turns offsets and indices, of either type, into the lists that kernels take for a batch.
#ifndef SKATTER_TEMPLATES_CPU_INDEX_RANGE_BATCHES_H_
#define SKATTER_TEMPLATES_CPU_INDEX_RANGE_BATCHES_H_

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/index_range/interface.h"
#include "templates/cpu/read_once.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <typename T>
struct Tables {
  using D = hn::ScalableTag<int32_t>;
  static constexpr int64_t kStep = kLanes<D>;
  static constexpr int64_t kAhead = 2048 / sizeof(T);

  // The low halves of wide values.
  static hn::Vec<D> LoadLow(const T* from) {
    const auto* halves = reinterpret_cast<const int32_t*>(from);
    if constexpr (sizeof(T) == sizeof(int32_t)) return hn::LoadU(D(), halves);
    return hn::ConcatEven(D(), hn::LoadU(D(), halves + kStep), hn::LoadU(D(), halves));
  }

  HWY_FLATTEN static Runs TakeRuns(const RunsArgs& given) {
    const RunsArgs args = given;
    const auto* offsets = static_cast<const T*>(args.offsets);
    const int64_t begin = offsets[0];
    int64_t run = 0;
    int64_t empties = 0;
    const auto note_if_empty = [&](int64_t r) {
      args.empties[empties] = r;
      empties += offsets[r] == offsets[r + 1];
    };

    const D d;
    for (; run + kStep <= args.most_runs && offsets[run + kStep] - begin <= args.most_terms;
         run += kStep) {
      __builtin_prefetch(offsets + run + kAhead);
      __builtin_prefetch(offsets + run + kAhead + kStep / 2);
      const auto starts = LoadLow(offsets + run);
      const auto lengths = hn::Sub(LoadLow(offsets + run + 1), starts);
      if (!hn::AllFalse(d, hn::Gt(lengths, hn::Set(d, args.longest)))) break;
      hn::StoreU(hn::Sub(starts, hn::Set(d, static_cast<int32_t>(begin))), d, args.bounds + run);
      if (args.empties != nullptr && !hn::AllFalse(d, hn::Eq(lengths, hn::Zero(d)))) {
        Unroll<kStep>([&](auto i) { note_if_empty(run + i); });
      }
    }
    for (; run < args.most_runs && offsets[run + 1] - begin <= args.most_terms &&
           offsets[run + 1] - offsets[run] <= args.longest;
         ++run) {
      args.bounds[run] = static_cast<int32_t>(offsets[run] - begin);
      if (args.empties != nullptr) note_if_empty(run);
    }

    const auto terms = static_cast<int32_t>(offsets[run] - begin);
    args.bounds[run] = terms;
    Unroll<kRunsLookahead / kStep>(
        [&](auto i) { hn::StoreU(hn::Set(d, terms), d, args.bounds + run + 1 + i * kStep); });
    return {run, terms, empties};
  }

  // A value is out of range if it or last - value is negative, which takes no 64-bit comparison.
  template <typename To>
  HWY_FLATTEN static bool Copy(const void* values, int64_t count, int64_t last, To* to) {
    using Lane = std::conditional_t<(sizeof(T) > sizeof(To)), T, To>;
    const hn::ScalableTag<Lane> d;
    const auto* from = static_cast<const T*>(values);
    auto signs = hn::Zero(d);
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + kLanes<decltype(d)> <= count; i += kLanes<decltype(d)>) {
      __builtin_prefetch(from + i + kAhead);
      const auto value = LoadOnce(d, from + i);
      signs = hn::Or3(signs, value, hn::Sub(hn::Set(d, static_cast<Lane>(last)), value));
      StoreNarrowed(value, to + i);
    }
    bool in_range = hn::AllFalse(d, hn::IsNegative(signs));
    for (; i < count; ++i) {
      const int64_t value = ReadOnce(from + i);
      in_range &= value >= 0 && value <= last;
      to[i] = static_cast<To>(value);
    }
    if (!in_range) std::memset(to, 0, count * sizeof(To));
    return in_range;
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_INDEX_RANGE_BATCHES_H_
