// The device family is the runtime's only way to CUDA's own API. Each int is a cudaError_t.
#ifndef SKATTER_TEMPLATES_CUDA_DEVICE_INTERFACE_H_
#define SKATTER_TEMPLATES_CUDA_DEVICE_INTERFACE_H_

#include <cstddef>

namespace skatter::internal::cuda {

struct DeviceKernel {
  const char* (*describe)(int error);
  // Whether the error means that the build has no code that the GPU can run.
  bool (*lacks_code)(int error);
  // Clears the thread's last error, so that the host's next check does not take it for its own.
  void (*forget_error)();
  int (*count)(int* devices);
  int (*current)(int* device);
  // Makes a GPU the thread's current one. `*previous` is the driver's context that the thread had,
  // which is null if it had none.
  int (*select)(int device, void** previous);
  int (*restore)(void* previous);
  int (*is_capturing)(void* stream, bool* capturing);
  // Copies to the host after the stream's earlier work, and waits.
  int (*read)(void* stream, const void* from, size_t bytes, void* to);

  // The rest is for bindings, which provide what the C ABI leaves to its caller.

  // Copies from the host in the stream's order. It never waits, and a graph keeps the values. `to`
  // is aligned to, and has room for, whole words of 8 bytes.
  int (*write)(void* stream, const void* from, size_t bytes, void* to);
  // These two take effect in the stream's order. `*memory` is null if the GPU has no room.
  int (*allocate)(void* stream, size_t bytes, void** memory);
  int (*release)(void* stream, void* memory);

  // Makes an event of the stream's work so far.
  int (*record)(void* stream, void** event);
  // Puts the stream's later work after the event, which may be destroyed at once.
  int (*follow)(void* stream, void* event);
  int (*destroy)(void* event);
  // Has a thread of CUDA's make the call after the stream's work so far.
  int (*call_back)(void* stream, void (*function)(void*), void* argument);
  // Zeroed host memory that every GPU can write at the same address. It is never freed.
  int (*allocate_mapped)(size_t bytes, void** memory);
  int (*wait)(void* stream);
  // Waits for all the streams of the current GPU.
  int (*drain)();
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_DEVICE_INTERFACE_H_
