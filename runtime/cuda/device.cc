#include "runtime/cuda/device.h"

#include <pthread.h>

#include "runtime/core/kernels.h"

namespace skatter::internal::cuda {

// See generators/constructors.lds.
using Constructor = void (*)();
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const Constructor skatter_cuda_constructors[];

const DeviceKernel* Api(Trace* trace) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    for (auto* next = skatter_cuda_constructors; next != nullptr && *next != nullptr; ++next)
      (*next)();
  });
  const Kernels kernels = {.device = Device::kCuda, .trace = trace};
  const auto api = kernels.Find<DeviceKernel>(Op::kDevice, DType::kUint8);
  return api ? &api.Use() : nullptr;
}

DeviceScope::~DeviceScope() {
  if (has_switched_) api_->restore(previous_context_);
}

Status DeviceScope::Enter(const char* argument, int device) {
  api_ = Api(trace_);
  if (api_ == nullptr) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "%s is on a CUDA device, but this build has no CUDA kernels; use one with "
                 "skatter_cuda, or move it to the CPU",
                 argument);
  }
  int current = 0;
  int error = api_->current(&current);
  if (error == 0 && current != device) error = api_->select(device, &previous_context_);
  if (error != 0) {
    return Error(SKATTER_DEVICE_ERROR,
                 "%s is on cuda:%d, which cannot be used; is there a GPU, and a driver for it? "
                 "CUDA says: %s",
                 argument, device, api_->describe(error));
  }
  device_ = device;
  has_switched_ |= current != device;
  return {};
}

Status DeviceScope::Explain(int error) const {
  if (error == 0) return {};
  api_->forget_error();
  if (api_->lacks_code(error)) {
    return Error(SKATTER_DEVICE_ERROR,
                 "this build has no code that cuda:%d can run; build it with that GPU's sm_ in "
                 "--//:cuda_architectures. CUDA says: %s",
                 device_, api_->describe(error));
  }
  return Error(SKATTER_DEVICE_ERROR, "CUDA failed on cuda:%d with error %d: %s", device_, error,
               api_->describe(error));
}

}  // namespace skatter::internal::cuda
