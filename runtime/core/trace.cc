#include "runtime/core/trace.h"

#include <algorithm>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "runtime/core/tensor.h"

namespace skatter::internal {
namespace {

// It stands for the observer until SKATTER_TRACE has been read.
void Unread(const Trace& /*trace*/) {}

constinit std::atomic<Trace::Observer> active_observer = Unread;

int64_t Nanoseconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Adds as much to the text as there is room for.
[[gnu::format(printf, 2, 3)]] void Append(std::span<char> text, const char* format, ...) {
  const size_t used = std::strlen(text.data());
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data() + used, text.size() - used, format, arguments);
  va_end(arguments);
}

}  // namespace

Status Trace::ActiveObserver(Observer* observer) {
  *observer = active_observer.load(std::memory_order_relaxed);
  if (*observer != Unread) return {};
  const char* text = std::getenv("SKATTER_TRACE");
  const bool is_on = text != nullptr && std::strcmp(text, "1") == 0;
  if (!is_on && text != nullptr && *text != '\0' && std::strcmp(text, "0") != 0) {
    return Error(SKATTER_INVALID_ARGUMENT, "SKATTER_TRACE is \"%.40s\", but must be 0 or 1", text);
  }
  const Observer chosen = is_on ? Print : nullptr;
  if (active_observer.compare_exchange_strong(*observer, chosen)) *observer = chosen;
  return {};
}

Trace::Observer Trace::SetObserver(Observer observer) { return active_observer.exchange(observer); }

Trace::Trace(Request request) : request_(request), nanoseconds_(Nanoseconds()) {}

void Trace::NoteArgument(const char* name, const int64_t* shape, int rank) {
  Append(arguments_, " %s=%s", name,
         rank < 0 ? "plan" : ShapeText({shape, static_cast<size_t>(rank)}).c_str());
}

void Trace::NoteMethod(const char* name) {
  if (std::ranges::count(methods(), name) == 0 && num_methods_ < std::size(methods_)) {
    methods_[num_methods_++] = name;
  }
}

void Trace::NoteKernel(const Row& row) {
  for (std::atomic<const Row*>& place : kernels_) {
    const Row* held = place.load(std::memory_order_relaxed);
    if (held == nullptr && place.compare_exchange_strong(held, &row)) return;
    if (held == &row) return;
  }
}

void Trace::NoteEnd(const Status& status) {
  nanoseconds_ = Nanoseconds() - nanoseconds_;
  failed_ = !status.ok();
}

// The line is written at once, so that those of concurrent calls do not mix.
void Trace::Print(const Trace& trace) {
  char line[2048] = "";
  Append(line, "skatter: %s %s%s", Name(trace.request_.operation), Name(trace.request_.dtype),
         trace.arguments_);
  const char* separator = " method=";
  for (const char* method : trace.methods()) {
    Append(line, "%s%s", std::exchange(separator, ","), method);
  }
  separator = " kernels=";
  trace.ForEachKernel(
      [&](const Row& row) { Append(line, "%s%s", std::exchange(separator, ","), row.name); });
  Append(line, " threads=%d time=%" PRId64 ".%" PRId64 "us%s\n", trace.threads_,
         trace.nanoseconds_ / 1000, trace.nanoseconds_ / 100 % 10, trace.failed_ ? " failed" : "");
  std::fputs(line, stderr);
}

}  // namespace skatter::internal
