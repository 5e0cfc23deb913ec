// CUDA's devices, events and memory, with their failures as Python exceptions.
#ifndef SKATTER_PYTHON_NATIVE_GPU_H_
#define SKATTER_PYTHON_NATIVE_GPU_H_

#include <cstddef>
#include <cstdint>

#include "python/native/calls.h"
#include "runtime/cuda/device.h"

namespace skatter::python {

// A cudaStream_t, in which null is the only name of the legacy default stream.
using Stream = void*;

// Python passes streams as integers. DLPack calls the legacy one 1, and has -1 for "do not order".
inline constexpr intptr_t kUnordered = -1;
inline constexpr intptr_t kPerThread = 2;  // It names another stream in each thread.
inline intptr_t StreamNumber(Stream stream) {
  return stream != nullptr ? reinterpret_cast<intptr_t>(stream) : 1;
}
inline void* PointerOf(nb::handle number) {
  void* pointer = PyLong_AsVoidPtr(number.ptr());
  if (pointer == nullptr && PyErr_Occurred()) throw nb::python_error();
  return pointer;
}
inline Stream Canonical(Stream stream) { return StreamNumber(stream) == 1 ? nullptr : stream; }
inline Stream StreamOf(nb::handle number) { return Canonical(PointerOf(number)); }

// Makes a GPU the thread's current one, until it ends.
class Gpu {
 public:
  // `argument` is on that GPU, and is named if this build or machine cannot use it.
  Gpu(const char* argument, int id);

  int id() const { return id_; }
  const internal::cuda::DeviceScope& scope() const { return scope_; }
  const internal::cuda::DeviceKernel& api() const { return scope_.api(); }

  // Raises for a cudaError_t.
  void Check(int error) const { python::Check(scope_.Explain(error)); }

  bool IsCapturing(Stream stream) const;

  // Makes it current again. PyTorch defers a change of device, and may make it in any function.
  void Regain();

 private:
  internal::cuda::DeviceScope scope_;
  int id_;
};

// The work that a stream has been given so far.
class Event {
 public:
  Event(const Gpu& gpu, Stream stream) : api_(gpu.api()) {
    gpu.Check(api_.record(stream, &event_));
  }
  Event(const Event&) = delete;
  ~Event() { api_.destroy(event_); }

  // Puts it before whatever `stream` is given from now on. The host does not wait.
  void Precede(const Gpu& gpu, Stream stream) const { gpu.Check(api_.follow(stream, event_)); }

 private:
  const internal::cuda::DeviceKernel& api_;
  void* event_ = nullptr;
};

// Memory that is allocated and freed in the order of a stream, which must outlive it.
class DeviceMemory {
 public:
  // `what` names it in a MemoryError.
  DeviceMemory(const Gpu& gpu, Stream stream, size_t bytes, const char* what);
  DeviceMemory(const DeviceMemory&) = delete;
  ~DeviceMemory();

  void* data() const { return data_; }

  // Makes the free wait for the whole GPU, as cudaFree does. A consumer's stream cannot be asked
  // then: DLPack does not promise that it still exists, or that the consumer kept to it.
  void ShareWithOtherStreams() { shared_ = true; }

 private:
  int device_;
  Stream stream_;
  void* data_ = nullptr;
  bool shared_ = false;
};

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_GPU_H_
