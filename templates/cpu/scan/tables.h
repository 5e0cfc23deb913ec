// Turns offsets and indices, of either type, into the tables that kernels take for a batch.
#ifndef SKATTER_TEMPLATES_CPU_SCAN_TABLES_H_
#define SKATTER_TEMPLATES_CPU_SCAN_TABLES_H_

#include <cstdint>

#include "templates/cpu/scan/interface.h"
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

  HWY_FLATTEN static void Widen(const void* values, int64_t count, int64_t* to) {
    const auto* from = static_cast<const T*>(values);
    ForEachVector<int64_t>(count, [&](auto d, int64_t i) {
      __builtin_prefetch(from + i + kAhead);
      hn::StoreU(LoadWidened(d, from + i), d, to + i);
    });
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SCAN_TABLES_H_
