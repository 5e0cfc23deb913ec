#ifndef SKATTER_RUNTIME_CUDA_GROUP_H_
#define SKATTER_RUNTIME_CUDA_GROUP_H_

#include <cstdint>

#include "runtime/core/index.h"
#include "runtime/core/linear_index.h"
#include "runtime/core/tensor.h"
#include "runtime/cuda/executor.h"

namespace skatter::internal::cuda {

struct GroupRequest {
  Method method;
  bool may_be_sparse = false;
  bool wants_ids = false;
  const PlanStorage* plan = nullptr;  // Where all the results go, if not to the workspace.

  // If `payload` has bytes, a radix sort gives each position its entry's element of that, in place
  // of the entry. `rows` is as in a FoldStep.
  Sliced payload = {};
  int payload_bytes = 0;
  Integers rows = {};
};

struct Grouped {
  Indices ids;  // It has values only if they were asked for.
  SparseGroups sparse;
};

// Checks an index and groups its entries. No Scope may be open, unless nothing can be refused.
Grouped GroupIndex(Executor& executor, const LinearIndex& linear, const GroupRequest& request);

// Checked ids as an index again, of which nothing can be refused.
class CheckedIndex {
 public:
  explicit CheckedIndex(const Indices& ids);
  CheckedIndex(const CheckedIndex&) = delete;

  const LinearIndex& linear() const { return linear_; }

 private:
  Tensor tensor_;
  LinearIndex linear_;
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_RUNTIME_CUDA_GROUP_H_
