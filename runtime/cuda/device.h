#ifndef SKATTER_RUNTIME_CUDA_DEVICE_H_
#define SKATTER_RUNTIME_CUDA_DEVICE_H_

#include <cstddef>

#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/core/trace.h"
#include "templates/cuda/device/interface.h"

namespace skatter::internal::cuda {

// CUDA's API, or null if the program has no CUDA kernels.
const DeviceKernel* Api(Trace* trace = nullptr);

// Makes a GPU the thread's current one, until it ends. It never touches any other GPU.
class DeviceScope {
 public:
  explicit DeviceScope(Trace* trace = nullptr) : trace_(trace) {}
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope();

  // `argument` is on the GPU, and is named if this program or machine cannot use that. The other
  // members are only for a scope that has been entered.
  Status Enter(const char* argument, int device);

  const DeviceKernel& api() const { return *api_; }

  // The status for a cudaError_t, which CUDA then forgets.
  Status Explain(int error) const;

 private:
  Trace* trace_;
  const DeviceKernel* api_ = nullptr;
  int device_ = 0;
  bool has_switched_ = false;
  void* previous_context_ = nullptr;
};

}  // namespace skatter::internal::cuda

#endif  // SKATTER_RUNTIME_CUDA_DEVICE_H_
