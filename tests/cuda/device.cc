#include "tests/cuda/device.h"

#include <cuda.h>
#include <cuda_runtime.h>

#include <atomic>
#include <map>
#include <stdexcept>

#if SKATTER_EMULATED
#include <emulator_hooks.h>
#endif

namespace skatter::test {
namespace {

void Check(cudaError_t error) {
  if (error == cudaSuccess) return;
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

std::atomic<size_t> allocated_bytes = 0;

size_t TotalBytes() {
  static const size_t total = [] {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    Check(cudaMemGetInfo(&free_bytes, &total_bytes));
    return total_bytes;
  }();
  return total;
}

cudaStream_t Handle(const Stream& stream) { return static_cast<cudaStream_t>(stream.get()); }

// cudaMemcpy may return before its bytes are on the device, and a Stream would not wait for them.
void Transfer(const std::function<cudaError_t(cudaStream_t)>& enqueue) {
  static auto* const streams = new std::map<int, Stream>;  // They outlive CUDA's own teardown.
  const Stream& stream = (*streams)[CurrentDevice()];
  Check(enqueue(Handle(stream)));
  stream.Synchronize();
}

}  // namespace

bool IsEmulated() { return SKATTER_EMULATED; }

std::string WhyNoDevice() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  return error == cudaSuccess ? "" : cudaGetErrorString(error);
}

int DeviceCount() {
  int count = 0;
  Check(cudaGetDeviceCount(&count));
  return count;
}

int CurrentDevice() {
  int device = 0;
  Check(cudaGetDevice(&device));
  return device;
}

void SelectDevice(int device) { Check(cudaSetDevice(device)); }

bool HasContext() {
  void* get_current = nullptr;
  Check(
      cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &get_current, 12000, cudaEnableDefault));
  CUcontext context = nullptr;
  Check(
      static_cast<cudaError_t>(reinterpret_cast<CUresult (*)(CUcontext*)>(get_current)(&context)));
  return context != nullptr;
}

void FailAnAllocation() {
  void* data = nullptr;
  if (cudaMalloc(&data, 2 * TotalBytes()) == cudaSuccess) throw std::runtime_error("it fitted");
}

bool TakeLastError() { return cudaGetLastError() != cudaSuccess; }

void BeforeEachLaunch([[maybe_unused]] const std::function<void()>& hook) {
#if SKATTER_EMULATED
  emulator::before_each_launch = hook;
#endif
}

void LackCode([[maybe_unused]] bool lacks) {
#if SKATTER_EMULATED
  emulator::lacks_code = lacks;
#endif
}

void LetStoresRace([[maybe_unused]] bool allowed) {
#if SKATTER_EMULATED
  emulator::stores_may_race = allowed;
#endif
}

DeviceMemory AllocateOnDevice(size_t bytes) {
  if (allocated_bytes + bytes > TotalBytes()) throw DeviceTooSmall();
  if (allocated_bytes + bytes > share_of_memory) {
    throw std::runtime_error("the case needs more than its share of the GPU's memory");
  }
  void* data = nullptr;
  Check(cudaMalloc(&data, bytes));
  allocated_bytes += bytes;
  DeviceMemory memory(static_cast<std::byte*>(data), [bytes](std::byte* allocation) {
    cudaFree(allocation);
    allocated_bytes -= bytes;
  });
  // A GPU cannot report a read of it, and might hand out zeros or the last call's right answer.
  if (!IsEmulated() && bytes > 0) {
    Transfer([&](cudaStream_t stream) { return cudaMemsetAsync(data, 0x7B, bytes, stream); });
  }
  return memory;
}

void Upload(const void* host, size_t bytes, void* device) {
  Transfer([&](cudaStream_t stream) {
    return cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream);
  });
}

void Download(const void* device, size_t bytes, void* host) {
  Transfer([&](cudaStream_t stream) {
    return cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream);
  });
}

Stream::Stream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  stream_.reset(stream, cudaStreamDestroy);
}

void Stream::Synchronize() const { Check(cudaStreamSynchronize(Handle(*this))); }

std::function<void()> Stream::Capture(const std::function<void()>& enqueue) const {
  Check(cudaStreamBeginCapture(Handle(*this), cudaStreamCaptureModeGlobal));
  enqueue();
  cudaGraph_t graph = nullptr;
  Check(cudaStreamEndCapture(Handle(*this), &graph));
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph, 0));
  Check(cudaGraphDestroy(graph));
  return [stream = *this, owner = std::shared_ptr<void>(executable, cudaGraphExecDestroy)] {
    Check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(owner.get()), Handle(stream)));
  };
}

}  // namespace skatter::test
