// The index of a gather, a scatter or their gradients, in any of its three forms.
//
// The *table* is the tensor that is indexed: gather's data, or scatter's target. The *entries* are
// the other side: gather's result, or scatter's updates once broadcast. Each axis of the entries
// either runs along the index or along the slice that an index value selects.
#ifndef SKATTER_RUNTIME_OPERATIONS_ADDRESSING_H_
#define SKATTER_RUNTIME_OPERATIONS_ADDRESSING_H_

#include <cstdint>
#include <span>

#include "runtime/core/index.h"
#include "runtime/core/linear_index.h"
#include "runtime/core/scatter_steps.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"

namespace skatter::internal {

enum class IndexForm : uint8_t { kSlices, kElements, kNd };

class Addressing {
 public:
  struct Given {
    IndexForm form;
    skatter_index index;  // A plan is only for kSlices.
    int32_t axis;         // Must be 0 for kNd.
    int32_t batch_dims;   // Must be 0 for kElements.
    int32_t wrap_negative;
    int32_t out_of_range;
  };

  Addressing() = default;
  Addressing(const Addressing&) = delete;

  // Only the shape, dtype and name of `table` count here.
  Status Read(const Given& given, const Tensor& table, Purpose purpose);

  // The shape of the entries.
  std::span<const int64_t> shape() const { return {shape_, static_cast<size_t>(rank_)}; }
  int64_t num_entries() const { return num_entries_; }
  Footprint footprint() const { return argument_.footprint(); }

  // The index, if it has one axis and selects slices along the table's first. Otherwise null.
  const Tensor* AlongFirstAxis() const {
    return !tuples_ && first_indexed_ == 0 && argument_.tensor.rank == 1 ? &argument_.tensor
                                                                         : nullptr;
  }

  // Gives `updates` the shape of the entries, with stride 0 along the axes that it is repeated on.
  // `entries` is another tensor.
  Status Broadcast(const Tensor& updates, Tensor* entries) const;

  // Checks the index, and reduces the call to its normal form. It serves any table of the shape
  // that was read, and any entries of shape(). In a workspace query, an input of the same shape
  // stands in for an output table, and output entries are not given.
  //
  // Elements of a table that share their memory may share a slot.
  template <typename Executor>
  Status Steps(Executor& executor, const Tensor& table, const Tensor& entries,
               Addressed* addressed) const {
    SKATTER_TRY(TableSteps(executor, table, addressed));
    return EntrySteps(executor, entries, addressed);
  }

  // The half of Steps() that sets `table`, `slots` and `groups`.
  template <typename Executor>
  Status TableSteps(Executor& executor, const Tensor& table, Addressed* addressed) const {
    const LinearIndex slots = Slots(table, &addressed->table);
    addressed->groups = PlannedGroups(slots);
    if (addressed->groups == nullptr) return executor.Linearize(slots, &addressed->slots);
    addressed->slots = argument_.plan.ids;
    return {};
  }

  // The half that sets `entries` and `rows`. It does not read the index.
  template <typename Executor>
  Status EntrySteps(Executor& executor, const Tensor& entries, Addressed* addressed) const {
    const LinearIndex rows = Rows(entries, &addressed->entries);
    Indices numbered;
    addressed->has_rows = rows.bases.rank > 1;
    if (addressed->has_rows) SKATTER_TRY(executor.Linearize(rows, &numbered));
    addressed->rows = numbered.values;
    return {};
  }

  // The recipes for slots and rows, with the views that they index, for a step that works them out
  // as it goes. Where the bases of the rows have rank 1, entry k is slice k.
  LinearIndex Slots(const Tensor& table, Tensor* view) const;
  LinearIndex Rows(const Tensor& entries, Tensor* view) const;

  // Null unless the index is a plan whose ids are the slots.
  const Groups* PlannedGroups(const LinearIndex& slots) const {
    return argument_.is_plan && slots.direct ? &argument_.plan.groups : nullptr;
  }

  // `slots` is the recipe for `table`, and `entries` has the shape of the entries.
  IndexedUpdates AsIndexedUpdates(Op op, FoldStep::Mode mode, const LinearIndex& slots,
                                  const Tensor& entries, const Tensor& table,
                                  const Tensor* source) const;

 private:
  static constexpr int kNone = -1;

  // An axis of the entries. With both sides set it is a batch axis, or one off `axis` in kElements.
  struct Axis {
    int8_t in_table;
    int8_t in_index;  // kNone for an axis of the slice.
  };

  Status ReadIndex(const Given& given, Purpose purpose);
  Status ReadSlices(const Given& given, const Tensor& table);
  Status ReadElements(const Given& given, const Tensor& table);
  Status ReadNd(const Given& given, const Tensor& table);
  Status ReadBatch(int batch_dims, const Tensor& table);
  Status CheckRank(int rank) const;
  Status CountEntries();

  void AddAxis(int64_t extent, int in_table, int in_index);
  void AddPairedAxis(int64_t extent, int axis);
  void SetSliceAxes(const Tensor& tensor, bool is_table, Tensor* view) const;

  IndexArgument argument_;  // Its tensor views the ids of a plan.
  IndexPolicy policy_;
  bool tuples_ = false;
  int first_indexed_ = 0;  // The axes of the table that coordinates run along.
  int num_indexed_ = 1;
  DType dtype_ = {};

  int rank_ = 0;
  int64_t shape_[SKATTER_MAX_RANK];
  Axis axes_[SKATTER_MAX_RANK];
  int64_t num_entries_ = 1;
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_ADDRESSING_H_
