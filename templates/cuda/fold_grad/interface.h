// The fold_grad family differentiates folds.
//
// A term's *slope* is the derivative of its segment's result by that term, times the gradient of
// the result. It follows from the term and from a *note* on its segment. So once the notes are
// known, terms may come in any order, and their slopes need never be stored.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_GRAD_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_GRAD_INTERFACE_H_

#include <cstddef>
#include <cstdint>

#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"

namespace skatter::internal::cuda {

struct FoldGradArgs {
  // The operands. The first is never given, and only orders the columns.
  enum Role {
    kOrder,
    kData,
    kGradData,
    kWeights,
    kGradWeights,
    kGrad,
    kTarget,
    kGradTarget,
    kRoles,
  };

  constexpr bool Has(Role role) const { return operands[role].data != nullptr; }

  Sliced operands[kRoles];
  // Each entry's slice of an operand. By default that is the entry's own number, or from kGrad on
  // its segment's.
  Numbers slices[kRoles];
  Columns<kRoles> columns;
  int64_t inner;  // The columns come in runs of this many that lie closer together than slices do.
  int64_t heads;  // Of the weights. For `spread` and `dot`, each has a run of the columns.
  bool weights_are_narrow;
  bool grad_data_is_float32;  // Beside 16-bit data. It goes with packs of one element.
  bool include_target;

  int64_t entries;
  Numbers ids;
  int64_t no_segment;  // The id of a dropped entry.
  int64_t no_row;      // Its slice of `data`, or -1 without rows.
  Grouping groups;

  // One for each element of each segment, or for prod of each entry. Null if nothing reads them.
  std::byte* notes;
  double correction;  // For var and std.
};

// Groups of entries, of which the long ones are worked on in pieces.
struct CutGroups {
  Grouping groups;
  Cuts cuts;
  std::byte* partials;  // Accumulators for each element of each slot.
};

struct MeanWeightsArgs {
  Sliced weights;  // With null data they are 1.
  int64_t head_stride;
  bool weights_are_narrow;
  int64_t entries;
  int64_t heads;
  Numbers ids;
  Grouping groups;
  std::byte* shares;  // [entries, heads] accumulators.
};

// An entry point is null where the reduction has no use for it.
struct FoldGradKernel {
  int pack;  // The elements in a pack, where the operands allow more than one.
  // The accumulators in one note, and in one partial of `summarize`.
  int note_size;
  int partial_size;

  // For a linear op: writes grad_data, which has no rows, and grad_target.
  void (*spread)(Queue&, const FoldGradArgs&);
  // For any other: writes the notes, grad_target, and without rows grad_data but for the dropped
  // entries. Without cuts, segments stay whole.
  void (*summarize)(Queue&, const FoldGradArgs&, const CutGroups& segments);
  // Writes the grad_data of the dropped entries.
  void (*clear)(Queue&, const FoldGradArgs&);
  // Writes grad_data through rows. Its partials have one accumulator.
  void (*collect)(Queue&, const FoldGradArgs&, const CutGroups& readers);
  // Writes grad_weights. `part_sums` has an accumulator for each kDotSpan columns of each weight.
  void (*dot)(Queue&, const FoldGradArgs&, std::byte* part_sums);
  // For mean: divides each weight by the size of its entry's segment.
  void (*share)(Queue&, const MeanWeightsArgs&);
  // For sum: rounds adjacent accumulators to the dtype.
  void (*narrow)(Queue&, const std::byte* from, int64_t count, std::byte* to);
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_GRAD_INTERFACE_H_
