// Switches a thread to another GPU and back, by way of the driver's contexts.
//
// cudaSetDevice() cannot switch back: a thread that has used no GPU reports GPU 0 as its current
// one, and selecting that would create a context there, with hundreds of megabytes. It is not used
// to switch away either, so that the runtime, which the host may share, keeps no trace of the call.
#ifndef SKATTER_TEMPLATES_CUDA_DEVICE_CONTEXTS_H_
#define SKATTER_TEMPLATES_CUDA_DEVICE_CONTEXTS_H_

#include <cuda.h>
#include <cuda_runtime.h>

namespace skatter::internal::cuda {
namespace {

// Calls a function of the driver, whose parameters must be exactly `Args`. Linking the driver would
// stop a program from starting where there is none. Its errors have the runtime's numbers.
template <typename... Args>
cudaError_t CallDriver(const char* name, Args... args) {
  constexpr unsigned kSignaturesOfVersion = 12000;
  void* function = nullptr;
  const cudaError_t error =
      cudaGetDriverEntryPointByVersion(name, &function, kSignaturesOfVersion, cudaEnableDefault);
  if (error != cudaSuccess) return error;
  if (function == nullptr) return cudaErrorNotSupported;
  return static_cast<cudaError_t>(reinterpret_cast<CUresult (*)(Args...)>(function)(args...));
}

cudaError_t FindPrimaryContext(int ordinal, CUcontext* context) {
  // From here on the runtime holds a reference to the context, so ours can be given back at once.
  if (const cudaError_t error = cudaInitDevice(ordinal, 0, 0)) return error;
  CUdevice device = 0;
  if (const cudaError_t error = CallDriver("cuDeviceGet", &device, ordinal)) return error;
  if (const cudaError_t error = CallDriver("cuDevicePrimaryCtxRetain", context, device)) {
    return error;
  }
  return CallDriver("cuDevicePrimaryCtxRelease", device);
}

// With a null context, the thread has none.
cudaError_t BindContext(CUcontext context) { return CallDriver("cuCtxSetCurrent", context); }

cudaError_t SwitchContext(int device, CUcontext* previous) {
  CUcontext primary = nullptr;
  if (const cudaError_t error = CallDriver("cuCtxGetCurrent", previous)) return error;
  if (const cudaError_t error = FindPrimaryContext(device, &primary)) return error;
  return BindContext(primary);
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_DEVICE_CONTEXTS_H_
