#include "tests/emulator/contexts.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <string_view>
#include <utility>

#include "tests/emulator/memory.h"
#include "tests/emulator/streams.h"

struct CUctx_st {};

namespace skatter::emulator {
namespace {

CUctx_st primary_contexts[kDevices];

thread_local CUcontext bound_context = nullptr;
thread_local int selected_device = 0;

bool Exists(int device) { return device >= 0 && device < kDevices; }

CUresult GetDevice(CUdevice* device, int ordinal) {
  *device = ordinal;
  return Exists(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult RetainPrimaryContext(CUcontext* context, CUdevice device) {
  if (!Exists(device)) return CUDA_ERROR_INVALID_DEVICE;
  *context = &primary_contexts[device];
  return CUDA_SUCCESS;
}

CUresult ReleasePrimaryContext(CUdevice device) {
  return Exists(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult GetContext(CUcontext* context) {
  *context = bound_context;
  return CUDA_SUCCESS;
}

CUresult SetContext(CUcontext context) {
  bound_context = context;
  return CUDA_SUCCESS;
}

}  // namespace

int CurrentDevice() {
  return bound_context != nullptr ? static_cast<int>(bound_context - primary_contexts)
                                  : selected_device;
}

void BindContext() { bound_context = &primary_contexts[CurrentDevice()]; }

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = CurrentDevice();
  return cudaSuccess;
}

cudaError_t cudaInitDevice(int device, unsigned /*device_flags*/, unsigned /*flags*/) {
  return Exists(device) ? cudaSuccess : KeepError(cudaErrorInvalidDevice);
}

cudaError_t cudaSetDevice(int device) {
  if (!Exists(device)) return KeepError(cudaErrorInvalidDevice);
  selected_device = device;
  bound_context = &primary_contexts[device];
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/) {
  const std::pair<std::string_view, void*> entry_points[] = {
      {"cuDeviceGet", reinterpret_cast<void*>(GetDevice)},
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(RetainPrimaryContext)},
      {"cuDevicePrimaryCtxRelease", reinterpret_cast<void*>(ReleasePrimaryContext)},
      {"cuCtxGetCurrent", reinterpret_cast<void*>(GetContext)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(SetContext)}};
  *function = nullptr;
  for (const auto& [name, address] : entry_points) {
    if (name == symbol) *function = address;
  }
  return cudaSuccess;
}

}  // extern "C"
}  // namespace skatter::emulator
