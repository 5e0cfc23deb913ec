// The checked inputs and options of a scatter, in any form of its index.
#ifndef SKATTER_RUNTIME_OPERATIONS_SCATTER_ARGUMENTS_H_
#define SKATTER_RUNTIME_OPERATIONS_SCATTER_ARGUMENTS_H_

#include <cstdint>

#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/addressing.h"
#include "skatter.h"

namespace skatter::internal {

struct ScatterArguments {
  // Without `needs_values`, the target and the updates may have null data.
  Status Read(IndexForm form, const DLTensor* given_target, skatter_index index,
              const DLTensor* given_updates, const skatter_scatter_options* given_options,
              Purpose purpose, bool needs_values = true);

  Tensor target;
  Addressing addressing;
  Tensor updates;  // Broadcast to addressing.shape().
  Op op = Op::kAssign;
  bool include_self = true;
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_SCATTER_ARGUMENTS_H_
