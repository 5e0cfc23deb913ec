#include "tests/emulator/streams.h"

#include <emulator_hooks.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <ranges>
#include <thread>
#include <utility>
#include <vector>

#include "tests/emulator/contexts.h"
#include "tests/emulator/memory.h"

namespace skatter::emulator {
namespace {

// A task's place in the order of all calls. 0 is none.
using Ticket = uint64_t;

struct Task {
  int device;
  bool blocking;
  std::vector<Ticket> after;
  Work work;
};

// Work is replayed in the order of its calls, even where the capture forked.
struct Capture {
  cudaStream_t origin;
  cudaStreamCaptureMode mode;
  std::thread::id thread;
  bool spoilt = false;
  std::vector<Work> work = {};
};

}  // namespace
}  // namespace skatter::emulator

struct CUstream_st {
  int device = 0;
  bool blocking = true;  // Whether it and the legacy stream wait for each other.
  skatter::emulator::Ticket last = 0;
  std::shared_ptr<skatter::emulator::Capture> capture = nullptr;
};

struct CUevent_st {
  int device;
  skatter::emulator::Ticket ticket = 0;
  std::weak_ptr<skatter::emulator::Capture> capture = {};
};

struct CUgraph_st {
  std::vector<skatter::emulator::Work> work;
};

struct CUgraphExec_st : CUgraph_st {};

namespace skatter::emulator {
namespace {

using Stream = CUstream_st;

struct State {
  State() {
    for (int device = 0; device < kDevices; ++device) legacy[device].device = device;
  }

  std::mutex mutex;
  std::array<Stream, kDevices> legacy;
  std::map<Stream*, std::unique_ptr<Stream>> streams;
  std::map<Ticket, Task> pending;
  Ticket last = 0;
};

// It is never destroyed, since other destructors may free memory.
State& state() {
  static auto* const instance = new State;
  return *instance;
}

thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

Stream* NewStream(bool blocking) {
  auto stream = std::make_unique<Stream>(Stream{CurrentDevice(), blocking});
  Stream* handle = stream.get();
  state().streams[handle] = std::move(stream);
  return handle;
}

// Returns null for a handle that is no stream's.
Stream* Find(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return &state().legacy[CurrentDevice()];
  if (handle == cudaStreamPerThread) {
    thread_local std::array<Stream*, kDevices> own = {};
    if (own[CurrentDevice()] == nullptr) own[CurrentDevice()] = NewStream(true);
    return own[CurrentDevice()];
  }
  return state().streams.contains(handle) ? handle : nullptr;
}

cudaError_t StreamCall(cudaStream_t handle, const std::function<cudaError_t(Stream&)>& body) {
  return ApiCall([&] {
    Stream* stream = Find(handle);
    return stream != nullptr ? body(*stream) : cudaErrorInvalidResourceHandle;
  });
}

bool IsLegacy(const Stream& stream) { return &stream == &state().legacy[stream.device]; }

// Spoils the capture of each stream that matches, and returns whether there was one.
bool SpoilCaptures(const std::function<bool(const Stream&)>& matches) {
  bool any = false;
  for (const auto& stream : state().streams | std::views::values) {
    if (stream->capture != nullptr && matches(*stream)) any = stream->capture->spoilt = true;
  }
  return any;
}

cudaError_t Push(Stream& stream, Work work, Ticket after = 0) {
  if (stream.capture != nullptr) {
    if (stream.capture->spoilt) return cudaErrorStreamCaptureInvalidated;
    stream.capture->work.push_back(std::move(work));
    return cudaSuccess;
  }
  Task task = {stream.device, stream.blocking, {stream.last, after}, std::move(work)};
  if (IsLegacy(stream)) {
    const auto joins = [&](const auto& other) {
      return other.blocking && other.device == stream.device;
    };
    if (SpoilCaptures(joins)) return cudaErrorStreamCaptureImplicit;
    for (auto it = state().pending.upper_bound(stream.last); it != state().pending.end(); ++it) {
      if (joins(it->second)) task.after.push_back(it->first);
    }
  } else if (stream.blocking) {
    task.after.push_back(state().legacy[stream.device].last);
  }
  stream.last = ++state().last;
  state().pending.emplace(stream.last, std::move(task));
  return cudaSuccess;
}

// Runs these tasks, the last first, each after those that it waits for and no others.
void Finish(std::vector<Ticket> stack) {
  bool opened = false;
  while (!stack.empty()) {
    const auto it = state().pending.find(stack.back());
    if (it == state().pending.end()) {
      stack.pop_back();
    } else if (Task& task = it->second; !task.after.empty()) {
      std::ranges::copy(std::exchange(task.after, {}), std::back_inserter(stack));
    } else {
      if (task.work != nullptr) {
        for (int i = 0; i < kDevices && !opened; ++i) Memory::Of(i).SetAccessible(true);
        opened = true;
        task.work();
      }
      state().pending.erase(it);
    }
  }
  for (int i = 0; i < kDevices && opened; ++i) Memory::Of(i).SetAccessible(false);
}

}  // namespace

cudaError_t KeepError(cudaError_t error) {
  if (error != cudaSuccess) last_error = error;
  return error;
}

cudaError_t ApiCall(const std::function<cudaError_t()>& body) {
  const std::lock_guard lock(state().mutex);
  BindContext();
  return KeepError(body());
}

int DeviceOf(cudaStream_t stream) {
  const Stream* found = Find(stream);
  return found != nullptr ? found->device : -1;
}

cudaError_t Enqueue(cudaStream_t stream, Work work) {
  Stream* found = Find(stream);
  return found != nullptr ? Push(*found, std::move(work)) : cudaErrorInvalidResourceHandle;
}

cudaError_t EnqueueKernel(cudaStream_t stream, Work work) {
  if (DeviceOf(stream) != CurrentDevice()) return cudaErrorInvalidResourceHandle;
  return Enqueue(stream, std::move(work));
}

bool IsCapturing(cudaStream_t stream) {
  const Stream* found = Find(stream);
  return found != nullptr && found->capture != nullptr;
}

cudaError_t CheckNoCapture() {
  if (thread_mode == cudaStreamCaptureModeRelaxed) return cudaSuccess;
  const bool forbidden = SpoilCaptures([](const Stream& stream) {
    const Capture& capture = *stream.capture;
    return capture.mode == cudaStreamCaptureModeGlobal ||
           (capture.mode == cudaStreamCaptureModeThreadLocal &&
            capture.thread == std::this_thread::get_id());
  });
  return forbidden ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t FinishStream(cudaStream_t stream) {
  const Stream* found = Find(stream);
  if (SpoilCaptures([&](const Stream& other) { return &other == found; })) {
    return cudaErrorStreamCaptureUnsupported;
  }
  if (const cudaError_t error = Enqueue(stream, nullptr)) return error;
  ++requests.waits;
  Finish({found->last});
  return cudaSuccess;
}

cudaError_t FinishDevice(int device) {
  if (SpoilCaptures([&](const Stream& stream) { return stream.device == device; })) {
    return cudaErrorStreamCaptureUnsupported;
  }
  std::vector<Ticket> tickets;
  for (const auto& [ticket, task] : state().pending) {
    if (task.device == device) tickets.push_back(ticket);
  }
  ++requests.waits;
  Finish(std::move(tickets));
  return cudaSuccess;
}

extern "C" {

// ---- Devices ------------------------------------------------------------------------------------

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaDeviceSynchronize() {
  return ApiCall([] { return FinishDevice(CurrentDevice()); });
}

// ---- Streams and events -------------------------------------------------------------------------

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return ApiCall([&] {
    *stream = NewStream((flags & cudaStreamNonBlocking) == 0);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return ApiCall(
      [&] { return state().streams.erase(stream) ? cudaSuccess : cudaErrorInvalidResourceHandle; });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return ApiCall([&] {
    const cudaError_t error = CheckNoCapture();
    return error != cudaSuccess ? error : FinishStream(stream);
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return StreamCall(stream, [&](Stream& waiter) {
    const std::shared_ptr<Capture> capture = event->capture.lock();
    if (waiter.capture == nullptr && capture == nullptr) return Push(waiter, {}, event->ticket);
    if (IsLegacy(waiter)) {
      capture->spoilt = true;
      return cudaErrorStreamCaptureImplicit;
    }
    if (waiter.capture == nullptr) waiter.capture = capture;
    if (waiter.capture == capture) return cudaSuccess;
    waiter.capture->spoilt = true;
    return cudaErrorStreamCaptureIsolation;
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st{CurrentDevice()};
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return StreamCall(stream, [&](Stream& recorder) {
    if (recorder.device != event->device) return cudaErrorInvalidResourceHandle;
    const cudaError_t error = Push(recorder, nullptr);
    if (error == cudaSuccess) *event = {event->device, recorder.last, recorder.capture};
    return error;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

// ---- Graphs -------------------------------------------------------------------------------------

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return StreamCall(stream, [&](Stream& origin) {
    if (IsLegacy(origin)) return cudaErrorStreamCaptureUnsupported;
    if (origin.capture != nullptr) return cudaErrorIllegalState;
    origin.capture = std::make_shared<Capture>(Capture{&origin, mode, std::this_thread::get_id()});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  return StreamCall(stream, [&](Stream& origin) {
    const std::shared_ptr<Capture> capture = origin.capture;
    if (capture == nullptr || capture->origin != &origin) return cudaErrorIllegalState;
    for (const auto& other : state().streams | std::views::values) {
      if (other->capture == capture) other->capture = nullptr;
    }
    if (capture->spoilt) return cudaErrorStreamCaptureInvalidated;
    *graph = new CUgraph_st{std::move(capture->work)};
    return cudaSuccess;
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return StreamCall(stream, [&](const Stream& asked) {
    const auto blocks_legacy = [&](const auto& other) {
      return other->capture != nullptr && other->blocking && other->device == asked.device;
    };
    if (IsLegacy(asked) &&
        std::ranges::any_of(state().streams | std::views::values, blocks_legacy)) {
      return cudaErrorStreamCaptureImplicit;
    }
    *status = asked.capture == nullptr ? cudaStreamCaptureStatusNone
              : asked.capture->spoilt  ? cudaStreamCaptureStatusInvalidated
                                       : cudaStreamCaptureStatusActive;
    return cudaSuccess;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(thread_mode, *mode);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return ApiCall([&] {
    if (graph == nullptr) return cudaErrorInvalidValue;
    *executable = new CUgraphExec_st{*graph};
    return cudaSuccess;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return ApiCall([&] {
    if (executable == nullptr) return cudaErrorInvalidValue;
    for (const Work& work : executable->work) {
      if (const cudaError_t error = Enqueue(stream, work)) return error;
    }
    return cudaSuccess;
  });
}

// A graph may own device memory, so these too need the lock.
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const std::lock_guard lock(state().mutex);
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  const std::lock_guard lock(state().mutex);
  delete executable;
  return cudaSuccess;
}

}  // extern "C"
}  // namespace skatter::emulator
