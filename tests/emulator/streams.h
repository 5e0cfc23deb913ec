// Queued work. It runs as late as CUDA's rules allow, so that a missing wait shows.
#ifndef SKATTER_TESTS_EMULATOR_STREAMS_H_
#define SKATTER_TESTS_EMULATOR_STREAMS_H_

#include <cuda_runtime_api.h>

#include <functional>

namespace skatter::emulator {

using Work = std::function<void()>;

// Returns `error`, and unless that is success keeps it for cudaGetLastError().
cudaError_t KeepError(cudaError_t error);

// Runs one call of the API under the emulator's lock and with a context, and keeps its error.
cudaError_t ApiCall(const std::function<cudaError_t()>& body);

// The rest are for use inside an ApiCall().

// The device that a stream belongs to, or -1 if it is no stream.
int DeviceOf(cudaStream_t stream);

cudaError_t Enqueue(cudaStream_t stream, Work work);

// The same for a kernel, whose stream must be of the current device.
cudaError_t EnqueueKernel(cudaStream_t stream, Work work);

bool IsCapturing(cudaStream_t stream);

// For a call that allocates or waits: it fails, and spoils each capture that forbids it.
cudaError_t CheckNoCapture();

cudaError_t FinishStream(cudaStream_t stream);
cudaError_t FinishDevice(int device);

}  // namespace skatter::emulator

#endif  // SKATTER_TESTS_EMULATOR_STREAMS_H_
