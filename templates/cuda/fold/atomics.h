// Folds with no sort, where the result does not depend on the order: sums of integers, and extrema.
//
// The updates go to a table in the workspace, which gives narrow types a whole word, and floats the
// ordered keys that treat NaN and -0 as the CPU does. A second launch moves that to the output.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_ATOMICS_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_ATOMICS_H_

#include <cstdint>
#include <type_traits>

#include "templates/cuda/atomic_table.h"
#include "templates/cuda/fold/interface.h"
#include "templates/cuda/fold/reductions.h"

namespace skatter::internal::cuda {
namespace {

template <typename Reduction>
concept IgnoresOrder = std::is_same_v<Reduction, Extremum<typename Reduction::Value>> ||
                       (MayNegate<Reduction> && std::is_integral_v<typename Reduction::Value>);

// A cell holds a sum, or the complement of an extremum's least key, so that zero is neutral in
// both.
template <typename Reduction>
struct AtomicFold : AtomicFoldArgs {
  using Value = typename Reduction::Value;
  using State = typename Reduction::State;
  using Cell = std::conditional_t<sizeof(State) == 4, uint32_t, unsigned long long>;
  static constexpr bool kAdds = MayNegate<Reduction>;

  SKATTER_DEVICE State StateAt(const std::byte* element) const {
    return reduction.Lift(Widen(*reinterpret_cast<const Value*>(element)), 0);
  }

  SKATTER_DEVICE Update<Cell> Fetch(int64_t item) const {
    const auto [entry, column] = columns.count.Divide(item);
    const int64_t slot = slots[entry];
    Cell value = StateAt(data.data + rows.Map(entry) * data.stride + columns.box.At(column)[kData]);
    if constexpr (kAdds) {
      if (reduction.negates_entries) value = 0 - value;
    } else {
      value = ~value;
    }
    if (slot == num_slots) return {};
    // Terms may cancel in a sum. Any other cell stays zero only if all its updates are.
    if (marks != nullptr && (kAdds ? column == 0 : value == 0)) marks[slot] = 1;
    return {static_cast<uint32_t>(slot * columns.count.value() + column), value};
  }

  SKATTER_DEVICE void MoveToOutput(int64_t item) const {
    const auto [slot, column] = columns.count.Divide(item);
    const Cell cell = reinterpret_cast<const Cell*>(cells)[item];
    std::byte* element = out.data + slot * out.stride + columns.box.At(column)[kOut];
    if (cell == 0 && (marks == nullptr || marks[slot] == 0)) {
      if (fills_empty) Pack<Value, 1>::Load(empty_value).Store(element);
      return;
    }
    State state = kAdds ? cell : ~cell;
    if (includes_self) state = reduction.Combine(StateAt(element), state);
    *reinterpret_cast<Value*>(element) = reduction.Finish(state, 0);
  }

  Reduction reduction;
};

template <typename Reduction>
struct MoveCells {
  SKATTER_DEVICE void operator()(int64_t item) const { fold.MoveToOutput(item); }

  AtomicFold<Reduction> fold;
};

template <typename Reduction>
void FoldAtomically(Queue& queue, const AtomicFoldArgs& args, const Reduction& reduction) {
  const AtomicFold<Reduction> fold = {args, reduction};
  const int64_t width = args.columns.count.value();
  UpdateAtomically(queue, reinterpret_cast<typename AtomicFold<Reduction>::Cell*>(args.cells),
                   args.entries * width, fold);
  ForEach(queue, args.num_slots * width, MoveCells<Reduction>{fold});
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_ATOMICS_H_
