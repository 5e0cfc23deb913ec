// The bodies of the C ABI's functions.
//
// Call::Given holds a function's arguments, and Call::Read(given, purpose) checks them. A query
// ignores the outputs of a forward call. It needs those of a backward call, to know which gradients
// are wanted.
#ifndef SKATTER_RUNTIME_OPERATIONS_ENTRY_POINTS_H_
#define SKATTER_RUNTIME_OPERATIONS_ENTRY_POINTS_H_

#include <cstddef>

#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/context.h"
#include "skatter.h"

namespace skatter::internal {

// Reads the context and the arguments, and returns finish(context, call).
template <typename Call, typename F>
Status ReadCall(const skatter_context* context, const typename Call::Given& given, Purpose purpose,
                F finish) {
  Context runner;
  SKATTER_TRY(runner.Read(context));
  Call call;
  SKATTER_TRY(call.Read(given, purpose));
  return finish(runner, call);
}

template <typename Call>
Status RunCall(const skatter_context* context, const typename Call::Given& given) {
  return ReadCall<Call>(context, given, Purpose::kCall,
                        [](Context& runner, Call& call) { return runner.Run(call); });
}

template <typename Call>
Status MeasureCall(const skatter_context* context, const typename Call::Given& given,
                   size_t* bytes) {
  SKATTER_TRY(CheckNotNull("bytes", bytes));
  return ReadCall<Call>(context, given, Purpose::kQuery,
                        [=](Context& runner, Call& call) { return runner.Measure(call, bytes); });
}

// For a backward call that is asked for no gradient.
template <typename Call>
Status CheckCall(const skatter_context* context, const typename Call::Given& given) {
  return ReadCall<Call>(context, given, Purpose::kQuery, [](Context&, Call&) { return Status(); });
}

template <typename Call>
Status ShapeOfCall(const typename Call::Given& given, skatter_shape* shape) {
  SKATTER_TRY(CheckNotNull("shape", shape));
  Call call;
  SKATTER_TRY(call.Read(given, Purpose::kQuery));
  ExportShape(call.shape(), shape);
  return {};
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_OPERATIONS_ENTRY_POINTS_H_
