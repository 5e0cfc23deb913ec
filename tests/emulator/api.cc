// The calls that launch kernels and handle memory. Those of streams and graphs are in streams.cc.
#include <cuda_runtime.h>
#include <emulator_hooks.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "tests/emulator/checker.h"
#include "tests/emulator/contexts.h"
#include "tests/emulator/memory.h"
#include "tests/emulator/scheduler.h"
#include "tests/emulator/streams.h"

namespace skatter::emulator {
namespace {

std::vector<std::byte> Snapshot(const void* from, size_t bytes) {
  const auto* begin = static_cast<const std::byte*>(from);
  return {begin, begin + bytes};
}

bool Fits(const dim3& size, const dim3& limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

cudaError_t CheckConfig(const cudaLaunchConfig_t& config) {
  const dim3& grid = config.gridDim;
  const dim3& block = config.blockDim;
  if (!Fits(grid, {INT32_MAX, 65535, 65535}) || !Fits(block, {kMaxThreads, kMaxThreads, 64}) ||
      block.x * block.y * block.z > kMaxThreads) {
    return cudaErrorInvalidConfiguration;
  }
  if (config.dynamicSmemBytes > kMaxSharedBytes) return cudaErrorInvalidValue;
  return std::max({grid.y, grid.z, block.y, block.z}) > 1 ? cudaErrorNotSupported : cudaSuccess;
}

cudaError_t Allocate(int device, void** pointer, size_t bytes) {
  *pointer = bytes > 0 ? Memory::Of(device).Allocate(bytes) : nullptr;
  return bytes > 0 && *pointer == nullptr ? cudaErrorMemoryAllocation : cudaSuccess;
}

// Returns null unless the pointer starts an allocation.
Memory* Owner(const void* pointer) {
  const int device = Memory::DeviceOf(pointer);
  return device >= 0 && Memory::Of(device).IsAllocation(pointer) ? &Memory::Of(device) : nullptr;
}

// CUDA lets a stream copy another device's memory, but skatter must never need that.
cudaError_t CheckCopy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                      cudaStream_t stream) {
  const int device = DeviceOf(stream);
  if (device < 0) return cudaErrorInvalidResourceHandle;
  const auto valid = [&](const void* address, cudaMemcpyKind across) {
    const bool on_device = kind == cudaMemcpyDefault
                               ? Memory::DeviceOf(address) >= 0
                               : kind == across || kind == cudaMemcpyDeviceToDevice;
    return on_device ? Memory::Of(device).Find(address, bytes) != nullptr
                     : address != nullptr && Memory::DeviceOf(address) < 0;
  };
  return valid(to, cudaMemcpyHostToDevice) && valid(from, cudaMemcpyDeviceToHost)
             ? cudaSuccess
             : cudaErrorInvalidValue;
}

}  // namespace

cudaError_t Launch(const cudaLaunchConfig_t& config, const BoundKernel& kernel) {
  if (before_each_launch) before_each_launch();
  return ApiCall([&] {
    if (const cudaError_t error = CheckConfig(config)) return error;
    if (lacks_code) return cudaErrorNoKernelImageForDevice;
    ++requests.kernels;
    const Memory* memory = &Memory::Of(CurrentDevice());
    return EnqueueKernel(config.stream, [=, copy = Snapshot(kernel.closure, kernel.closure_bytes)] {
      RunGrid(*memory, config, {kernel.name, kernel.run, copy.data(), copy.size()});
    });
  });
}

extern "C" {

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return "no error";
    case cudaErrorInvalidValue:
      return "invalid argument";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInvalidConfiguration:
      return "invalid configuration argument";
    case cudaErrorInsufficientDriver:
      return "CUDA driver version is insufficient for CUDA runtime version";
    case cudaErrorNoDevice:
      return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice:
      return "invalid device ordinal";
    case cudaErrorNoKernelImageForDevice:
      return "no kernel image is available for execution on the device";
    case cudaErrorJitCompilerNotFound:
      return "PTX JIT compiler library not found";
    case cudaErrorUnsupportedPtxVersion:
      return "the provided PTX was compiled with an unsupported toolchain.";
    case cudaErrorJitCompilationDisabled:
      return "PTX JIT compilation was disabled";
    case cudaErrorInvalidResourceHandle:
      return "invalid resource handle";
    case cudaErrorIllegalState:
      return "the operation cannot be performed in the present state";
    case cudaErrorNotSupported:
      return "operation not supported";
    case cudaErrorStreamCaptureUnsupported:
      return "operation not permitted when stream is capturing";
    case cudaErrorStreamCaptureInvalidated:
      return "operation failed due to a previous error during capture";
    case cudaErrorStreamCaptureIsolation:
      return "dependency created on uncaptured work in another stream";
    case cudaErrorStreamCaptureImplicit:
      return "operation would make the legacy stream depend on a capturing blocking stream";
  }
  return "unrecognized error code";
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, void (*function)(void*), void* argument) {
  return ApiCall([&] { return Enqueue(stream, [=] { function(argument); }); });
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return ApiCall([&] {
    *free_bytes = Memory::Of(CurrentDevice()).FreeBytes();
    *total_bytes = Memory::kCapacity;
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return ApiCall([&] {
    const cudaError_t error = CheckNoCapture();
    return error != cudaSuccess ? error : Allocate(CurrentDevice(), pointer, bytes);
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return ApiCall([&] {
    if (flags != (cudaHostAllocPortable | cudaHostAllocMapped)) return cudaErrorNotSupported;
    if (const cudaError_t error = CheckNoCapture()) return error;
    *pointer = AllocateMapped(bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* pointer) {
  return ApiCall([&] {
    if (pointer == nullptr) return cudaSuccess;
    Memory* memory = Owner(pointer);
    if (memory == nullptr) return cudaErrorInvalidValue;
    if (const cudaError_t error = CheckNoCapture()) return error;
    if (const cudaError_t error = FinishDevice(Memory::DeviceOf(pointer))) return error;
    memory->Free(pointer);
    return cudaSuccess;
  });
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return ApiCall([&] {
    const cudaError_t error = Enqueue(stream, nullptr);
    return error != cudaSuccess ? error : Allocate(DeviceOf(stream), pointer, bytes);
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return ApiCall([&] {
    if (pointer == nullptr) return cudaSuccess;
    Memory* memory = Owner(pointer);
    if (memory == nullptr) return cudaErrorInvalidValue;
    if (const cudaError_t error = Enqueue(stream, nullptr)) return error;
    // The work owns the memory: a stream drops it in its turn, and a graph after its last replay.
    const std::shared_ptr<void> owner(pointer, [memory](void* data) { memory->Free(data); });
    return Enqueue(stream, [owner] {});
  });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return ApiCall([&] {
    if (bytes == 0) return cudaSuccess;
    if (const cudaError_t error = CheckCopy(to, from, bytes, kind, nullptr)) return error;
    if (const cudaError_t error = Enqueue(nullptr, [=] { Copy(to, from, bytes); })) return error;
    return FinishStream(nullptr);
  });
}

// As with CUDA's pageable memory, a source on the host is read before the call returns.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return ApiCall([&] {
    if (bytes == 0) return cudaSuccess;
    if (const cudaError_t error = CheckCopy(to, from, bytes, kind, stream)) return error;
    ++requests.copies;
    if (Memory::DeviceOf(from) >= 0 || IsCapturing(stream)) {
      return Enqueue(stream, [=] { Copy(to, from, bytes); });
    }
    return Enqueue(stream,
                   [to, copy = Snapshot(from, bytes)] { Copy(to, copy.data(), copy.size()); });
  });
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return ApiCall([&] {
    if (bytes == 0) return cudaSuccess;
    const int device = DeviceOf(stream);
    if (device < 0) return cudaErrorInvalidResourceHandle;
    if (Memory::Of(device).Find(to, bytes) == nullptr) return cudaErrorInvalidValue;
    ++requests.memsets;
    return Enqueue(stream, [=] {
      std::fill_n(Memory::Of(device).Require(to, bytes), bytes, kSettled);
      std::memset(to, value, bytes);
    });
  });
}

}  // extern "C"
}  // namespace skatter::emulator
