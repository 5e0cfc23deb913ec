// The tests' only way to CUDA's own API, so that all else is compiled once for a GPU and for the
// emulator. An error is thrown as a std::runtime_error.
#ifndef SKATTER_TESTS_CUDA_DEVICE_H_
#define SKATTER_TESTS_CUDA_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace skatter::test {

bool IsEmulated();

// Empty if there is a device.
std::string WhyNoDevice();

int DeviceCount();
int CurrentDevice();
void SelectDevice(int device);

// Whether the driver has bound a context to this thread.
bool HasContext();

// Leaves the thread a last error, as a host does that handles the failure of a cudaMalloc.
void FailAnAllocation();
// Whether the thread had a last error, which this clears.
bool TakeLastError();

// The emulator calls `hook` before this thread enqueues any kernel, until it gets a null one. A GPU
// never calls it.
void BeforeEachLaunch(const std::function<void()>& hook);

// Whether the emulator fails each launch, as a GPU does that the build has no code for.
void LackCode(bool lacks);

// Whether the emulator lets two threads store different values to one place in global memory.
void LetStoresRace(bool allowed);

// The test's memory would not fit even if it had the device to itself.
struct DeviceTooSmall : std::runtime_error {
  DeviceTooSmall() : std::runtime_error("the tensors span more memory than the device has") {}
};

// The most that this process may allocate at once, where several share a GPU. To ask for more is an
// error, which tests/bundle/steps.py knows by its words.
inline size_t share_of_memory = SIZE_MAX;

// Exactly `bytes` that nothing has written, aligned to 256. On the emulator, pages cost nothing
// until they are touched.
using DeviceMemory = std::shared_ptr<std::byte>;
DeviceMemory AllocateOnDevice(size_t bytes);

// These wait for themselves, but not for any Stream.
void Upload(const void* host, size_t bytes, void* device);
void Download(const void* device, size_t bytes, void* host);

// Does not synchronise with the default stream, so work that strays to that one is missed.
class Stream {
 public:
  Stream();

  void* get() const { return stream_.get(); }
  void Synchronize() const;

  // Captures what `enqueue` puts on this stream, which may neither allocate nor wait. The result
  // puts the graph on the stream.
  std::function<void()> Capture(const std::function<void()>& enqueue) const;

 private:
  std::shared_ptr<void> stream_;
};

}  // namespace skatter::test

#endif  // SKATTER_TESTS_CUDA_DEVICE_H_
