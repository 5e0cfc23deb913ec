#include "python/native/cuda_call.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "python/native/dlpack_exchange.h"
#include "python/native/dlpack_export.h"
#include "python/native/dlpack_import.h"
#include "python/native/dtypes.h"
#include "python/native/keep_alive.h"

namespace skatter::python {
namespace {

constexpr size_t kAlignment = SKATTER_WORKSPACE_ALIGNMENT;

size_t Padded(size_t bytes) {
  return std::max<size_t>((bytes + kAlignment - 1) / kAlignment, 1) * kAlignment;
}

nb::object AdaptorOf(nb::handle array, int device) {
  static nb::handle library_of;  // Guarded by the GIL, and never released.
  if (!library_of.is_valid()) {
    library_of =
        nb::object(nb::module_::import_("skatter._libraries").attr(Text("library_of"))).release();
  }
  return library_of(array, device);
}

}  // namespace

CudaCall::CudaCall(const char* name, nb::handle array, const PlanOrigin* origin, int device,
                   std::optional<Checking> check, bool has_new_results)
    : gpu_(name, device),
      check_(check),
      has_new_results_(has_new_results),
      library_(origin != nullptr ? origin->library : Library{AdaptorOf(array, device), {}}) {
  stream_ = Join(array, library_.adaptor).stream.value_or(nullptr);
  if (origin == nullptr && !library_allocates()) library_.from_dlpack = FindFromDLPack(array);
  capturing_ = gpu_.IsCapturing(stream_);
  if (capturing_) return;
  ReleaseDone();
  RaiseDeferredFault(gpu_);
}

void CudaCall::RequireWaiting(const char* purpose, const char* fix) const {
  if (!capturing_ && check_.value_or(Checking::kAtOnce) == Checking::kAtOnce) return;
  Raise(PyExc_ValueError, "%s waits for the GPU, which cannot be done %s; pass %s", purpose,
        capturing_                   ? "while the stream is being captured"
        : check_ == Checking::kNever ? "with check=False"
                                     : "with check='deferred'",
        fix);
}

nb::object CudaCall::Export(nb::handle array, const char* name, bool for_writing) {
  const Member& member = MemberFor(array);
  const bool shares_stream = member.stream == std::optional(stream_);
  if (!shares_stream && (capturing_ || (member.stream && gpu_.IsCapturing(*member.stream)))) {
    Raise(
        PyExc_ValueError,
        "%s is of another library and stream than the call, and a graph that is being captured "
        "cannot span both; before the capture, bring the arrays into one library with from_dlpack",
        name);
  }
  nb::object capsule = RequestCapsule(member.adaptor.attr(Text("exporter"))(array),
                                      shares_stream ? kUnordered : StreamNumber(stream_));
  gpu_.Regain();
  if (!member.stream) {
    unordered_.append(capsule);
    // DLPack has no way to make the owner wait for the call, so the host does, unless told not to.
    must_wait_ |= check_ ? check_ == Checking::kAtOnce : for_writing;
  }
  return capsule;
}

void CudaCall::UsePlan(nb::handle plan, const PlanOrigin& origin) {
  // A graph can neither wait for work outside it nor keep its inputs alive. Its maker sees to both.
  if (capturing_ || (origin.stream == stream_ && StreamNumber(stream_) != kPerThread)) return;
  if (origin.built != nullptr) origin.built->Precede(gpu_, stream_);
  unordered_.append(plan);
}

nb::object CudaCall::Widen(nb::handle index, const char* name, DLDataType from, DLDataType to) {
  nb::object wide = GraphWouldLoseTemporaries()
                        ? nb::none()
                        : MemberFor(index).adaptor.attr(Text("widen"))(index, DtypeName(to));
  if (wide.is_none()) {
    Raise(PyExc_TypeError, "%s has dtype %s, and on CUDA must be int32 or int64; convert it", name,
          DtypeName(from));
  }
  return wide;
}

void* CudaCall::Upload(const void* from, size_t bytes) {
  void* to = Scratch(bytes, "a copy of a list");
  gpu_.Check(WithoutGil(gpu_.api().write, stream_, from, bytes, to));
  return to;
}

Block CudaCall::Allocate(size_t bytes, const char* what) {
  return library_allocates() ? FromLibrary(library_.adaptor.attr(Text("memory"))(Padded(bytes)))
                             : FromCuda(bytes, what);
}

void* CudaCall::Scratch(size_t bytes, const char* what) {
  // Every replay will use it again. What CUDA allocates during a capture belongs to the graph.
  const Block block = GraphWouldLoseTemporaries() ? FromCuda(bytes, what) : Allocate(bytes, what);
  scratch_.append(block.owner);
  return block.data;
}

Block CudaCall::NewResult(const skatter_shape& shape, size_t bytes, nb::handle dtype) {
  if (library_allocates()) {
    nb::list extents = NewList();
    for (int axis = 0; axis < shape.ndim; ++axis) extents.append(shape.extents[axis]);
    return FromLibrary(library_.adaptor.attr(Text("empty"))(nb::tuple(extents), dtype));
  }
  const nb::object buffer = library_.adaptor.attr(Text("buffer"))(Padded(bytes));
  if (buffer.is_none()) return FromCuda(bytes, "the result");
  DLPackView view = ViewForReading(buffer, "the result", this);
  return {std::move(view.owner), static_cast<char*>(view.tensor.data) + view.tensor.byte_offset};
}

nb::object CudaCall::Adopt(const DLTensor& result, nb::handle owner) const {
  if (library_allocates()) return nb::borrow(owner);
  const nb::object exporter = Exporter(result, owner);
  return library_.from_dlpack.is_valid() ? library_.from_dlpack(exporter) : exporter;
}

skatter_context CudaCall::Prepare(const Needs& needs) {
  skatter_context context = {.struct_size = sizeof(context),
                             .workspace_bytes = needs.workspace_bytes,
                             .stream = stream_,
                             .zero_on_fault = has_new_results_};
  if (needs.can_fault != 0 && check_ == Checking::kAtOnce) {
    RequireWaiting("check=True", "check='deferred' or a plan");
    context.status_record = record_.emplace(gpu_).get();
  } else if (needs.can_fault != 0) {
    context.status_record =
        check_ == Checking::kDeferred ? DeferredRecord(gpu_) : UnreadRecord(gpu_);
  }
  context.workspace = Scratch(needs.workspace_bytes, "the workspace");
  return context;
}

void CudaCall::Conclude() {
  has_waited_ = record_.has_value() || must_wait_;
  if (has_waited_) gpu_.Check(WithoutGil(gpu_.api().wait, stream_));
  if (record_.has_value()) {
    const skatter_status status = skatter_format_status_record(record_->get());
    record_.reset();
    Check(status);
  }
  if (has_waited_) return;
  // Another library's stream may next read `out`, or overwrite or free an input.
  for (const Member& member : members_) {
    Stream theirs = member.stream.value_or(stream_);
    if (theirs != stream_) Event(gpu_, stream_).Precede(gpu_, theirs);
  }
  if (!unordered_.empty()) KeepUntilDone(gpu_, stream_, nb::tuple(unordered_));
}

void CudaCall::Read(const void* from, size_t bytes, void* to) const {
  gpu_.Check(WithoutGil(gpu_.api().read, stream_, from, bytes, to));
}

PlanOrigin CudaCall::Origin() const {
  const bool is_pending = !has_waited_ && !capturing_;
  return {library_, stream_, is_pending ? std::make_unique<Event>(gpu_, stream_) : nullptr};
}

const CudaCall::Member& CudaCall::Join(nb::handle array, nb::object adaptor) {
  std::optional<Stream> stream;
  if (adaptor.attr(Text("has_stream")).is(Py_True)) {
    stream = StreamByExchange(array, gpu_.id());
    stream = stream ? Canonical(*stream) : StreamOf(adaptor.attr(Text("stream"))());
  }
  members_.push_back({nb::borrow(array.type()), std::move(adaptor), stream});
  return members_.back();
}

const CudaCall::Member& CudaCall::MemberFor(nb::handle array) {
  for (const Member& member : members_) {
    if (member.type.is(array.type())) return member;
  }
  return Join(array, AdaptorOf(array, gpu_.id()));
}

bool CudaCall::GraphWouldLoseTemporaries() const {
  return capturing_ && !nb::bool_(library_.adaptor.attr(Text("reserves_for_graphs")));
}

Block CudaCall::FromLibrary(const nb::object& made) {
  gpu_.Regain();
  return {made[0], PointerOf(nb::object(made[1]))};
}

Block CudaCall::FromCuda(size_t bytes, const char* what) const {
  auto memory = std::make_unique<DeviceMemory>(gpu_, stream_, Padded(bytes), what);
  void* data = memory->data();
  return {nb::cast(memory.release(), nb::rv_policy::take_ownership), data};
}

}  // namespace skatter::python
