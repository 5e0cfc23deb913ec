// One call from Python on a GPU: its stream, its memory, and its order with other libraries' work.
//
// It runs on the current stream of the leading library, and allocates from it, as that library's
// own functions do. Where the library tells no stream, it uses the legacy default stream and CUDA's
// stream-ordered allocator.
#ifndef SKATTER_PYTHON_NATIVE_CUDA_CALL_H_
#define SKATTER_PYTHON_NATIVE_CUDA_CALL_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "python/native/calls.h"
#include "python/native/gpu.h"
#include "python/native/options.h"
#include "python/native/status_records.h"

namespace skatter::python {

struct Library {
  nb::object adaptor;      // See skatter/_libraries.py.
  nb::object from_dlpack;  // Null if it has none, or needs none.
};

// Device memory, and what keeps it alive.
struct Block {
  nb::object owner;
  void* data;
};

// What a Plan on a GPU remembers of the call that built it.
struct PlanOrigin {
  Library library;
  Stream stream;
  std::unique_ptr<Event> built;  // Null if no other stream has to wait, or can.
};

// What a workspace query says of a call.
struct Needs {
  // The context to ask with.
  skatter_context Query() {
    return {.struct_size = sizeof(skatter_context), .can_fault = &can_fault};
  }

  size_t workspace_bytes = 0;
  int32_t can_fault = 0;
};

class CudaCall {
 public:
  // The argument `name` leads. It is `array`, or a plan if `origin` is not null. `check` is the
  // keyword's value, where the function has it. It raises any deferred fault of an earlier call.
  CudaCall(const char* name, nb::handle array, const PlanOrigin* origin, int device,
           std::optional<Checking> check, bool has_new_results);

  DLDevice device() const { return {kDLCUDA, gpu_.id()}; }

  // Raises unless the host may wait for the stream, which is needed in order to do `purpose`.
  void RequireWaiting(const char* purpose, const char* fix) const;

  // ---- Arguments --------------------------------------------------------------------------------

  // Whether the array's library works on the call's stream, so that nothing needs to be ordered.
  bool SharesStream(nb::handle array) { return MemberFor(array).stream == std::optional(stream_); }
  // The DLPack capsule of an array, whose library's work so far comes before the call's.
  nb::object Export(nb::handle array, const char* name, bool for_writing);
  void UsePlan(nb::handle plan, const PlanOrigin& origin);
  // A copy of an index with a wider dtype, made by its own library.
  nb::object Widen(nb::handle index, const char* name, DLDataType from, DLDataType to);
  // A copy of host memory, for the rest of the call.
  void* Upload(const void* from, size_t bytes);

  // ---- Memory -----------------------------------------------------------------------------------

  // These are aligned as a workspace must be. `what` names them in a MemoryError.
  Block Allocate(size_t bytes, const char* what);
  void* Scratch(size_t bytes, const char* what);  // For the rest of the call.

  // Room for a result, whose dtype the library knows as `dtype`, and then the array to return.
  Block NewResult(const skatter_shape& shape, size_t bytes, nb::handle dtype);
  nb::object Adopt(const DLTensor& result, nb::handle owner) const;

  // ---- Work -------------------------------------------------------------------------------------

  // These two go around each function of the C ABI.
  skatter_context Prepare(const Needs& needs);
  void Conclude();

  // Whether the host has waited for all of the call's work so far.
  bool has_waited() const { return has_waited_; }

  // Copies to the host after the call's work so far.
  void Read(const void* from, size_t bytes, void* to) const;

  PlanOrigin Origin() const;

 private:
  // The library of the arguments of one type.
  struct Member {
    nb::object type;
    nb::object adaptor;
    std::optional<Stream> stream;
  };

  const Member& Join(nb::handle array, nb::object adaptor);
  const Member& MemberFor(nb::handle array);
  bool library_allocates() const { return members_.front().stream.has_value(); }
  bool GraphWouldLoseTemporaries() const;
  Block FromLibrary(const nb::object& made);
  Block FromCuda(size_t bytes, const char* what) const;

  Gpu gpu_;
  std::optional<Checking> check_;
  bool has_new_results_;
  Library library_;
  std::vector<Member> members_;  // The leader is the first.
  Stream stream_ = nullptr;
  bool capturing_ = false;
  bool has_waited_ = false;
  std::optional<OwnRecord> record_;  // Set while a function that can fault has to be waited for.
  bool must_wait_ = false;           // For the sake of a library whose stream is not known.
  nb::list scratch_ = NewList();
  // What may be freed out of the stream's order, and so has to be kept until the work is done.
  nb::list unordered_ = NewList();
};

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_CUDA_CALL_H_
