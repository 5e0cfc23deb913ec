#include "python/native/lasting_records.h"

#include <atomic>
#include <mutex>
#include <utility>

namespace skatter::python {
namespace {

constinit std::atomic<skatter_status_record*> records[kMaxGpus][2] = {};
constinit std::mutex changing;

std::atomic<skatter_status_record*>& RecordOf(int gpu, Lasting kind) {
  return records[gpu][static_cast<int>(kind)];
}

}  // namespace

internal::Status LastingRecord(const internal::cuda::DeviceScope& scope, int gpu, Lasting kind,
                               skatter_status_record** record) {
  if (gpu >= kMaxGpus) {
    return internal::Error(SKATTER_INVALID_ARGUMENT, "cuda:%d is past the limit of %d GPUs", gpu,
                           kMaxGpus);
  }
  if (RecordOf(gpu, kind) == nullptr) {
    const std::scoped_lock lock(changing);
    void* memory = RecordOf(gpu, kind);
    if (memory == nullptr) {
      SKATTER_TRY(scope.Explain(scope.api().allocate_mapped(sizeof(**record), &memory)));
    }
    RecordOf(gpu, kind) = static_cast<skatter_status_record*>(memory);
  }
  *record = RecordOf(gpu, kind);
  return {};
}

bool HasDeferredRecord(int gpu) {
  return gpu < kMaxGpus && RecordOf(gpu, Lasting::kDeferred) != nullptr;
}

bool HasDeferredFault(int gpu) {
  return HasDeferredRecord(gpu) &&
         std::atomic_ref(RecordOf(gpu, Lasting::kDeferred).load()->code) != SKATTER_OK;
}

skatter_status TakeDeferredFault(const internal::cuda::DeviceScope& scope, int gpu) {
  // The kernel claims the record before it fills it in, and its stream is not known.
  SKATTER_TRY(scope.Explain(scope.api().drain()));
  const std::scoped_lock lock(changing);
  const skatter_status_record fault = std::exchange(*RecordOf(gpu, Lasting::kDeferred), {});
  return skatter_format_status_record(&fault);
}

}  // namespace skatter::python
