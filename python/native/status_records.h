// Where the faults of calls on a GPU go. The records are in host memory that the GPU writes, so the
// host clears and reads them with no launch or copy. All of this is guarded by the GIL.
#ifndef SKATTER_PYTHON_NATIVE_STATUS_RECORDS_H_
#define SKATTER_PYTHON_NATIVE_STATUS_RECORDS_H_

#include "python/native/calls.h"
#include "python/native/gpu.h"

namespace skatter::python {

// A clear record for one call that will wait, and then read it.
class OwnRecord {
 public:
  explicit OwnRecord(const Gpu& gpu);
  OwnRecord(const OwnRecord&) = delete;
  ~OwnRecord();

  skatter_status_record* get() const { return record_; }

 private:
  skatter_status_record* record_;
};

// See lasting_records.h.
skatter_status_record* DeferredRecord(const Gpu& gpu);
skatter_status_record* UnreadRecord(const Gpu& gpu);

// Raises a fault that has reached the GPU's deferred record, and clears that. It waits only then.
void RaiseDeferredFault(const Gpu& gpu);

void PrintDeferredFaultsAtExit();

void DefineSynchronize(nb::module_& module);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_STATUS_RECORDS_H_
