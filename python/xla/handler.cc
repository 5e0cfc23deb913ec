#include "python/xla/handler.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <new>
#include <string_view>

#include "python/native/lasting_records.h"
#include "python/xla/call.h"
#include "python/xla/threads.h"

namespace skatter::xla {
namespace {

#define SKATTER_XLA_TRY(expression) \
  if (XLA_FFI_Error* error = (expression)) return error

XLA_FFI_Error* Fail(const XLA_FFI_CallFrame& frame, XLA_FFI_Error_Code code, const char* prefix,
                    const char* reason) {
  char message[sizeof(skatter_status) + 64];
  std::snprintf(message, sizeof(message), "skatter: %s%s", prefix, reason);
  XLA_FFI_Error_Create_Args arguments = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message,
                                         code};
  return frame.api->XLA_FFI_Error_Create(&arguments);
}

XLA_FFI_Error* ErrorOf(const XLA_FFI_CallFrame& frame, const skatter_status& status,
                       const char* prefix = "") {
  switch (status.code) {
    case SKATTER_OK:
      return nullptr;
    case SKATTER_INDEX_OUT_OF_RANGE:
      return Fail(frame, XLA_FFI_Error_Code_OUT_OF_RANGE, prefix, status.message);
    case SKATTER_DEVICE_ERROR:
      return Fail(frame, XLA_FFI_Error_Code_FAILED_PRECONDITION, prefix, status.message);
    default:
      return Fail(frame, XLA_FFI_Error_Code_INVALID_ARGUMENT, prefix, status.message);
  }
}

std::string_view View(const XLA_FFI_ByteSpan* text) { return {text->ptr, text->len}; }

std::string_view Text(const XLA_FFI_Attrs& attributes, std::string_view name) {
  for (int64_t i = 0; i < attributes.size; ++i) {
    if (attributes.types[i] == XLA_FFI_AttrType_STRING && View(attributes.names[i]) == name) {
      return View(static_cast<const XLA_FFI_ByteSpan*>(attributes.attrs[i]));
    }
  }
  return {};
}

Call Read(const XLA_FFI_CallFrame& frame, DLDevice device) {
  Call call(Text(frame.attrs, "function"));
  for (int64_t i = 0; i < frame.attrs.size; ++i) {
    if (frame.attrs.types[i] != XLA_FFI_AttrType_ARRAY) continue;
    const auto& list = *static_cast<const XLA_FFI_Array*>(frame.attrs.attrs[i]);
    call.AddOption(View(frame.attrs.names[i]), {static_cast<const int64_t*>(list.data), list.size});
  }
  std::string_view names = Text(frame.attrs, "tensors");
  const Call::Integers dtypes = call.List("dtypes");
  for (int64_t i = 0; i < frame.args.size + frame.rets.size; ++i) {
    const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(
        i < frame.args.size ? frame.args.args[i] : frame.rets.rets[i - frame.args.size]);
    const std::string_view name = names.substr(0, names.find(' '));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    const int unread = name.starts_with('-') ? 1 : 0;
    const DLDataType dtype = {static_cast<uint8_t>(dtypes[2 * i]),
                              static_cast<uint8_t>(dtypes[2 * i + 1]), 1};
    call.AddTensor(name.substr(unread), {unread != 0 ? nullptr : buffer.data, device,
                                         static_cast<int32_t>(buffer.rank - unread), dtype,
                                         buffer.dims + unread, nullptr, 0});
  }
  return call;
}

// XLA aligns its buffers less than a workspace needs, so each has this much to spare.
void UseAsWorkspace(void* memory, size_t bytes, skatter_context& context) {
  context.workspace = std::align(SKATTER_WORKSPACE_ALIGNMENT, 0, memory, bytes);
  context.workspace_bytes = bytes;
}

XLA_FFI_Error* OnCpu(XLA_FFI_CallFrame& frame) {
  const Call call = Read(frame, {kDLCPU, 0});
  skatter_context context = {};
  context.struct_size = sizeof(context);
  context.parallel_for = ParallelFor;
  context.pool = &frame;
  context.num_threads = call.Long("num_threads");
  UseAsWorkspace(call["workspace"]->data, call["workspace"]->shape[0], context);
  return ErrorOf(frame, call.Run(context));
}

XLA_FFI_Error* OnCuda(XLA_FFI_CallFrame& frame) {
  const XLA_FFI_Api& api = *frame.api;
  XLA_FFI_DeviceOrdinal_Get_Args device = {XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, nullptr,
                                           frame.ctx, 0};
  SKATTER_XLA_TRY(api.XLA_FFI_DeviceOrdinal_Get(&device));
  XLA_FFI_Stream_Get_Args stream = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame.ctx,
                                    nullptr};
  SKATTER_XLA_TRY(api.XLA_FFI_Stream_Get(&stream));
  const int gpu = device.device_ordinal;
  internal::cuda::DeviceScope scope;
  SKATTER_XLA_TRY(ErrorOf(frame, scope.Enter("an array", gpu)));
  if (python::HasDeferredFault(gpu)) {
    SKATTER_XLA_TRY(ErrorOf(frame, python::TakeDeferredFault(scope, gpu),
                            "an earlier call on this GPU failed: "));
  }

  const Call call = Read(frame, {kDLCUDA, gpu});
  skatter_context context = {};
  context.struct_size = sizeof(context);
  context.stream = stream.stream;
  context.zero_on_fault = call["target"] == nullptr || call["grad"] != nullptr;
  const auto kind = call.Int("check") != 0 ? python::Lasting::kDeferred : python::Lasting::kUnread;
  SKATTER_XLA_TRY(ErrorOf(frame, python::LastingRecord(scope, gpu, kind, &context.status_record)));

  size_t bytes = 0;
  SKATTER_XLA_TRY(ErrorOf(frame, call.Measure(context, &bytes)));
  bytes += SKATTER_WORKSPACE_ALIGNMENT;
  XLA_FFI_DeviceMemory_Allocate_Args memory = {
      XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE, nullptr, frame.ctx, bytes, 1, nullptr};
  SKATTER_XLA_TRY(api.XLA_FFI_DeviceMemory_Allocate(&memory));
  UseAsWorkspace(memory.data, bytes, context);
  const skatter_status status = call.Run(context);
  // XLA's allocator hands the memory only to later work on this stream, as its own scratch
  // allocator assumes when it frees at the end of a handler.
  XLA_FFI_DeviceMemory_Free_Args release = {XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE, nullptr,
                                            frame.ctx, bytes, memory.data};
  SKATTER_XLA_TRY(api.XLA_FFI_DeviceMemory_Free(&release));
  return ErrorOf(frame, status);
}

XLA_FFI_Error* Handle(XLA_FFI_CallFrame& frame, XLA_FFI_Error* (*run)(XLA_FFI_CallFrame&)) {
  // When a handler is registered, XLA asks it which version of the interface it was compiled for.
  if (frame.extension_start != nullptr &&
      frame.extension_start->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata& metadata =
        *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame.extension_start)->metadata;
    metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR,
                            XLA_FFI_API_MINOR};
    metadata.traits = 0;
    metadata.state_type_id = XLA_FFI_UNKNOWN_TYPE_ID;
    return nullptr;
  }
  try {
    return run(frame);
  } catch (const std::bad_alloc&) {
    return Fail(frame, XLA_FFI_Error_Code_RESOURCE_EXHAUSTED, "", "memory ran out");
  }
}

}  // namespace

XLA_FFI_Error* RunOnCpu(XLA_FFI_CallFrame* frame) { return Handle(*frame, OnCpu); }
XLA_FFI_Error* RunOnCuda(XLA_FFI_CallFrame* frame) { return Handle(*frame, OnCuda); }

}  // namespace skatter::xla
