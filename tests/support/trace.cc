#include "tests/support/trace.h"

#include <algorithm>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include "runtime/core/methods.h"
#include "runtime/core/trace.h"
#include "tests/support/effort.h"

namespace skatter::test {

using internal::kMethodNames;
using internal::Trace;

static bool Has(const std::vector<std::string_view>& names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

struct Recording {
  static void Observe(const Trace& trace) {
    const auto add = [](std::vector<std::string_view>& names, std::string_view name) {
      if (!Has(names, name)) names.push_back(name);
    };
    const std::lock_guard lock(mutex);
    for (Recorder* recorder = innermost; recorder != nullptr; recorder = recorder->outer_) {
      for (const char* method : trace.methods()) add(recorder->methods_, method);
      trace.ForEachKernel([&](const internal::Row& row) { add(recorder->kernels_, row.name); });
    }
  }

  static inline std::mutex mutex;
  static inline Recorder* innermost = nullptr;
  static inline Trace::Observer before = nullptr;
};

Recorder::Recorder() : outer_(std::exchange(Recording::innermost, this)) {
  if (outer_ == nullptr) Recording::before = Trace::SetObserver(Recording::Observe);
}

Recorder::~Recorder() {
  Recording::innermost = outer_;
  if (outer_ == nullptr) Trace::SetObserver(Recording::before);
}

testing::AssertionResult Recorder::Ran(std::string_view name) const {
  if (Has(methods_, name) || Has(kernels_, name)) return testing::AssertionSuccess();
  testing::AssertionResult failure = testing::AssertionFailure()
                                     << name << " did not run. These did:";
  for (const auto* names : {&methods_, &kernels_}) {
    for (const std::string_view other : *names) failure << " " << other;
  }
  return failure;
}

testing::AssertionResult Recorder::RanEach(std::string_view prefix,
                                           const std::vector<std::string_view>& except) const {
  for (const std::string_view method : MethodsOf(prefix)) {
    if (!Has(except, method) && !Has(methods_, method)) return Ran(method);
  }
  return testing::AssertionSuccess();
}

MustRun::~MustRun() {
  if (testing::Test::IsSkipped()) return;
  EXPECT_TRUE(recorder_.Ran(name_));
}

Forced::Forced(const std::vector<std::string_view>& methods) {
  internal::MethodSet set;
  for (const std::string_view method : methods) {
    const auto* found = std::ranges::find(kMethodNames, method);
    if (found == std::end(kMethodNames))
      throw std::invalid_argument("no method is named " + std::string(method));
    set.Add(static_cast<internal::Method>(found - kMethodNames));
  }
  internal::ForceMethods(set);
}

Forced::~Forced() { internal::ForceMethods({}); }

std::vector<std::string_view> MethodsOf(std::string_view prefix) {
  std::vector<std::string_view> methods(std::begin(kMethodNames), std::end(kMethodNames));
  std::erase_if(methods, [&](std::string_view name) { return !name.starts_with(prefix); });
  if (methods.empty()) throw std::invalid_argument("no method starts with " + std::string(prefix));
  return methods;
}

testing::AssertionResult OnEachMethod(const std::function<testing::AssertionResult()>& check) {
  const Recorder recorder;
  testing::AssertionResult result = check();
  if (!effort.forces_methods) return result;
  const std::span<const int64_t> thread_counts = effort.thread_counts;
  static size_t turn = 0;
  // The scatter's methods come first, so the steps of its sort are known by the time of their turn.
  for (const std::string_view method : kMethodNames) {
    const std::string_view step = method.substr(0, method.find('.'));
    const auto is_of_step = [&](std::string_view ran) { return ran.starts_with(step); };
    if (!result || Has(recorder.methods(), method) ||
        std::ranges::none_of(recorder.methods(), is_of_step))
      continue;
    // Each run takes the next thread count, which keeps the time down.
    effort.thread_counts = thread_counts.subspan(turn++ % thread_counts.size(), 1);
    const Forced forced({method, "scatter.sort_and_fold"});
    result = check() << "\n  with " << method << " forced";
  }
  effort.thread_counts = thread_counts;
  return result;
}

}  // namespace skatter::test
