// Each GPU's status records for the calls that do not wait. They are in host memory that the GPU
// writes, and last as long as the process, since a graph may be replayed at any time. XLA's threads
// use them too, so none of this needs the GIL.
#ifndef SKATTER_PYTHON_NATIVE_LASTING_RECORDS_H_
#define SKATTER_PYTHON_NATIVE_LASTING_RECORDS_H_

#include <cstdint>

#include "runtime/cuda/device.h"
#include "skatter.h"

namespace skatter::python {

inline constexpr int kMaxGpus = 256;

enum class Lasting : uint8_t { kDeferred, kUnread };

// Makes the record on its first use. Here and below, `scope` has entered `gpu`.
internal::Status LastingRecord(const internal::cuda::DeviceScope& scope, int gpu, Lasting kind,
                               skatter_status_record** record);

bool HasDeferredRecord(int gpu);

// Whether a fault has reached the deferred record. It does not wait.
bool HasDeferredFault(int gpu);

// Waits for the GPU, and then returns the fault and clears the record.
skatter_status TakeDeferredFault(const internal::cuda::DeviceScope& scope, int gpu);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_LASTING_RECORDS_H_
