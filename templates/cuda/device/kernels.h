#ifndef SKATTER_TEMPLATES_CUDA_DEVICE_KERNELS_H_
#define SKATTER_TEMPLATES_CUDA_DEVICE_KERNELS_H_

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "runtime/core/matrix.h"
#include "templates/cuda/device/contexts.h"
#include "templates/cuda/device/interface.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

void ForgetError() { cudaGetLastError(); }

// CUDA keeps a failure as the thread's last error, which a host would take for that of its next
// launch.
int Handled(cudaError_t error) {
  if (error != cudaSuccess) ForgetError();
  return error;
}

cudaStream_t AsStream(void* stream) { return static_cast<cudaStream_t>(stream); }

const char* Describe(int error) { return cudaGetErrorString(static_cast<cudaError_t>(error)); }

bool LacksCode(int error) {
  return error == cudaErrorNoKernelImageForDevice || error == cudaErrorJitCompilerNotFound ||
         error == cudaErrorUnsupportedPtxVersion || error == cudaErrorJitCompilationDisabled;
}

int Count(int* devices) { return Handled(cudaGetDeviceCount(devices)); }
int Current(int* device) { return Handled(cudaGetDevice(device)); }

int Select(int device, void** previous) {
  CUcontext context = nullptr;
  const cudaError_t error = SwitchContext(device, &context);
  if (error == cudaSuccess) *previous = context;
  return Handled(error);
}

int Restore(void* previous) { return Handled(BindContext(static_cast<CUcontext>(previous))); }

int IsCapturing(void* stream, bool* capturing) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t error = cudaStreamIsCapturing(AsStream(stream), &status);
  *capturing = status != cudaStreamCaptureStatusNone;
  return Handled(error);
}

int Read(void* stream, const void* from, size_t bytes, void* to) {
  const cudaError_t error =
      cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, AsStream(stream));
  return Handled(error != cudaSuccess ? error : cudaStreamSynchronize(AsStream(stream)));
}

// The words travel as the kernel's parameters. A copy from pageable memory may wait for the stream,
// and a graph would keep the copy's address in place of its values.
struct WriteWords {
  static constexpr int kThreads = 256;  // Parameters may take 4 KiB in all.

  SKATTER_DEVICE void operator()(Thread thread) const {
    if (thread.index < count) to[thread.index] = words[thread.index];
  }

  uint64_t* to;
  int64_t count;
  uint64_t words[kThreads];
};

int Write(void* stream, const void* from, size_t bytes, void* to) {
  Queue queue = {.stream = stream};
  for (size_t done = 0; done < bytes; done += sizeof(WriteWords::words)) {
    const size_t part = std::min(bytes - done, sizeof(WriteWords::words));
    WriteWords kernel = {
        static_cast<uint64_t*>(to) + done / 8, BlocksFor(static_cast<int64_t>(part), 8), {}};
    std::memcpy(kernel.words, static_cast<const std::byte*>(from) + done, part);
    Launch(queue, 1, kernel);
  }
  return Handled(static_cast<cudaError_t>(queue.error));
}

int Allocate(void* stream, size_t bytes, void** memory) {
  const int error = Handled(cudaMallocAsync(memory, bytes, AsStream(stream)));
  if (error != 0) *memory = nullptr;
  return error == cudaErrorMemoryAllocation ? 0 : error;
}

int Release(void* stream, void* memory) { return Handled(cudaFreeAsync(memory, AsStream(stream))); }

int Record(void* stream, void** event) {
  cudaEvent_t made = nullptr;
  cudaError_t error = cudaEventCreateWithFlags(&made, cudaEventDisableTiming);
  if (error != cudaSuccess) return Handled(error);
  error = cudaEventRecord(made, AsStream(stream));
  if (error == cudaSuccess) {
    *event = made;
  } else {
    cudaEventDestroy(made);
  }
  return Handled(error);
}

int Follow(void* stream, void* event) {
  return Handled(cudaStreamWaitEvent(AsStream(stream), static_cast<cudaEvent_t>(event), 0));
}

int Destroy(void* event) { return Handled(cudaEventDestroy(static_cast<cudaEvent_t>(event))); }

int CallBack(void* stream, void (*function)(void*), void* argument) {
  return Handled(cudaLaunchHostFunc(AsStream(stream), function, argument));
}

// A capture forbids allocations to its own thread or to all, unless that thread relaxes the rule.
int AllocateMapped(size_t bytes, void** memory) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  if (const int error = Handled(cudaThreadExchangeStreamCaptureMode(&mode))) return error;
  const int error =
      Handled(cudaHostAlloc(memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped));
  if (error == 0) std::memset(*memory, 0, bytes);
  Handled(cudaThreadExchangeStreamCaptureMode(&mode));
  return error;
}

int Wait(void* stream) { return Handled(cudaStreamSynchronize(AsStream(stream))); }

int Drain() { return Handled(cudaDeviceSynchronize()); }

template <Op, typename>
constexpr DeviceKernel MakeDevice() {
  return {.describe = Describe,
          .lacks_code = LacksCode,
          .forget_error = ForgetError,
          .count = Count,
          .current = Current,
          .select = Select,
          .restore = Restore,
          .is_capturing = IsCapturing,
          .read = Read,
          .write = Write,
          .allocate = Allocate,
          .release = Release,
          .record = Record,
          .follow = Follow,
          .destroy = Destroy,
          .call_back = CallBack,
          .allocate_mapped = AllocateMapped,
          .wait = Wait,
          .drain = Drain};
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_DEVICE_KERNELS_H_
