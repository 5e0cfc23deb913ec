#include "runtime/cpu/parallel/thread_count.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

#include "runtime/cpu/platform/cgroup.h"
#include "runtime/cpu/platform/process_cpus.h"

namespace skatter::internal::cpu {
namespace {

// 0 until it is first needed or set. A count that follows the host is stored negated, so that one
// load tells both things.
constinit std::atomic<int64_t> default_count = 0;

// The variable lists a count for each level of nesting. It was set for another library, so a value
// that makes no sense here is no error.
int64_t OpenMpThreadCount() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  if (text == nullptr) return kMaxThreads;
  char* end = nullptr;
  const int64_t count = std::strtoll(text, &end, 10);
  end += std::strspn(end, " \t\r\n");
  return count > 0 && (*end == '\0' || *end == ',') ? count : kMaxThreads;
}

int64_t HostThreadCount() {
  const cpu_set_t cpus = ProcessCpus();
  const int64_t count = CPU_COUNT(&cpus);
  return std::min({count > 0 ? count : kMaxThreads, CgroupCpuQuota(), OpenMpThreadCount()});
}

// Gives the count as default_count stores it.
[[gnu::cold, gnu::noinline]] Status InitialThreadCount(int64_t* count) {
  const char* text = std::getenv("SKATTER_NUM_THREADS");
  if (text == nullptr || *text == '\0') {
    *count = -HostThreadCount();
    return {};
  }
  const char* end = text + std::strlen(text);
  *count = 0;
  if (std::from_chars(text, end, *count).ptr == end && CheckThreadCount(*count).ok()) return {};
  return Error(SKATTER_INVALID_ARGUMENT,
               "SKATTER_NUM_THREADS is \"%.40s\", but must be a number from 1 to %" PRId64, text,
               kMaxThreads);
}

}  // namespace

Status CheckThreadCount(int64_t count) {
  if (count >= 1 && count <= kMaxThreads) return {};
  return Error(SKATTER_INVALID_ARGUMENT,
               "num_threads is %" PRId64 ", but must be from 1 to %" PRId64, count, kMaxThreads);
}

Status DefaultThreadCount(int64_t* count, bool* is_chosen) {
  int64_t current = default_count.load(std::memory_order_relaxed);
  if (current == 0) {
    int64_t initial = 0;
    SKATTER_TRY(InitialThreadCount(&initial));
    if (default_count.compare_exchange_strong(current, initial)) current = initial;
  }
  *count = std::abs(current);
  if (is_chosen != nullptr) *is_chosen = current > 0;
  return {};
}

Status SetDefaultThreadCount(int64_t count) {
  SKATTER_TRY(CheckThreadCount(count));
  default_count = count;
  return {};
}

void ResetDefaultThreadCount() { default_count = 0; }

}  // namespace skatter::internal::cpu
