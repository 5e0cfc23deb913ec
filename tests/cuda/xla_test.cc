// The handler that XLA calls on a GPU, with this file in XLA's place.
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "python/xla/handler.h"
#include "tests/cuda/device_array.h"
#include "tests/support/values.h"

struct XLA_FFI_Error {
  std::string message;
};

struct XLA_FFI_ExecutionContext {
  skatter::test::Stream stream;
  std::vector<skatter::test::DeviceMemory> memory;  // Its stream may still use what was freed.
  int unfreed = 0;
};

namespace skatter::test {
namespace {

using testing::HasSubstr;

XLA_FFI_Api MakeApi() {
  XLA_FFI_Api api = {};
  api.XLA_FFI_Error_Create = [](auto* x) { return new XLA_FFI_Error{x->message}; };
  api.XLA_FFI_DeviceOrdinal_Get = [](auto* x) -> XLA_FFI_Error* {
    x->device_ordinal = CurrentDevice();
    return nullptr;
  };
  api.XLA_FFI_Stream_Get = [](auto* x) -> XLA_FFI_Error* {
    x->stream = x->ctx->stream.get();
    return nullptr;
  };
  // It keeps to the alignment that was asked for, and no better.
  api.XLA_FFI_DeviceMemory_Allocate = [](auto* x) -> XLA_FFI_Error* {
    x->ctx->memory.push_back(AllocateOnDevice(x->size + x->alignment));
    x->data = x->ctx->memory.back().get() + x->alignment;
    ++x->ctx->unfreed;
    return nullptr;
  };
  api.XLA_FFI_DeviceMemory_Free = [](auto* x) -> XLA_FFI_Error* {
    --x->ctx->unfreed;
    return nullptr;
  };
  return api;
}

// Not a fixture, since that would be made even where a test is skipped for want of a GPU.
class Xla {
 public:
  using Options = std::vector<std::pair<std::string, std::vector<int64_t>>>;

  // The last of `arrays` is the result. Returns the handler's error, if any.
  std::string Call(const std::string& function, const std::string& names,
                   std::initializer_list<const DeviceArray*> arrays, Options options) {
    std::deque<XLA_FFI_Buffer> buffers;
    std::vector<void*> pointers;
    std::vector<int64_t>& dtypes = options.emplace_back("dtypes", std::vector<int64_t>()).second;
    for (const DeviceArray* array : arrays) {
      const DLTensor& x = *array->tensor();
      buffers.push_back({.data = x.data, .rank = x.ndim, .dims = x.shape});
      pointers.push_back(&buffers.back());
      dtypes.insert(dtypes.end(), {x.dtype.code, x.dtype.bits});
    }
    std::deque<XLA_FFI_ByteSpan> texts;
    std::deque<XLA_FFI_Array> lists;
    const auto text = [&](std::string_view x) { return &texts.emplace_back(x.data(), x.size()); };
    std::vector<XLA_FFI_AttrType> types(2, XLA_FFI_AttrType_STRING);
    std::vector<XLA_FFI_ByteSpan*> keys = {text("function"), text("tensors")};
    std::vector<void*> values = {text(function), text(names)};
    for (auto& [key, list] : options) {
      types.push_back(XLA_FFI_AttrType_ARRAY);
      keys.push_back(text(key));
      values.push_back(&lists.emplace_back(XLA_FFI_DataType_S64, list.size(), list.data()));
    }
    XLA_FFI_CallFrame frame = {.api = &api,
                               .ctx = &context,
                               .args = {.size = std::ssize(pointers) - 1, .args = pointers.data()},
                               .rets = {.size = 1, .rets = &pointers.back()},
                               .attrs = {.size = std::ssize(types),
                                         .types = types.data(),
                                         .names = keys.data(),
                                         .attrs = values.data()}};
    const std::unique_ptr<XLA_FFI_Error> error(xla::RunOnCuda(&frame));
    EXPECT_EQ(context.unfreed, 0);
    context.stream.Synchronize();
    return error != nullptr ? error->message : "";
  }

  std::string Sum(const std::vector<int64_t>& ids, int64_t check = 1) {
    const DeviceArray index(Indices(ids));
    return Call("segment_reduce", "data ids out", {&data, &index, &out},
                {{"num_segments", {2}}, {"check", {check}}});
  }

  const XLA_FFI_Api api = MakeApi();
  XLA_FFI_ExecutionContext context;
  const DeviceArray data{Indices({1, 2, 4}, kInt64)};
  const DeviceArray out{kInt64, {2}};
};

TEST(XlaHandler, UsesItsStreamAndMemory) {
  Xla xla;
  EXPECT_EQ(xla.Sum({1, 0, 1}), "");
  EXPECT_TRUE(SameBits(xla.out.Read(), Indices({2, 5}, kInt64)));
  EXPECT_EQ(xla.context.memory.size(), 1);
}

TEST(XlaHandler, ReportsAFaultOnceFromALaterCall) {
  Xla xla;
  EXPECT_EQ(xla.Sum({1, 7, 1}), "");
  EXPECT_TRUE(SameBits(xla.out.Read(), Indices({0, 0}, kInt64)));
  EXPECT_THAT(xla.Sum({1, 0, 1}), HasSubstr("an earlier call on this GPU failed: ids[1] is 7"));
  EXPECT_EQ(xla.Sum({1, 0, 1}), "");
}

TEST(XlaHandler, ReportsNoFaultWithoutCheck) {
  Xla xla;
  EXPECT_EQ(xla.Sum({1, 7, 1}, /*check=*/0), "");
  EXPECT_EQ(xla.Sum({1, 0, 1}), "");
}

TEST(XlaHandler, ScattersInPlaceAndKeepsTheTargetAfterAFault) {
  Xla xla;
  const auto add = [&](const std::vector<int64_t>& ids) {
    const DeviceArray index(Indices(ids));
    return xla.Call("scatter", "target index updates out", {&xla.out, &index, &xla.data, &xla.out},
                    {{"reduce", {SKATTER_REDUCE_SUM}}, {"include_self", {1}}});
  };
  xla.out.Write(Indices({10, 20}, kInt64));
  EXPECT_EQ(add({1, 0, 1}), "");
  EXPECT_EQ(add({1, 2, 1}), "");
  EXPECT_TRUE(SameBits(xla.out.Read(), Indices({12, 25}, kInt64)));
}

TEST(XlaHandler, RefusesABadShapeAtOnce) {
  Xla xla;
  EXPECT_THAT(xla.Sum({0, 1}), HasSubstr("ids"));
}

}  // namespace
}  // namespace skatter::test
