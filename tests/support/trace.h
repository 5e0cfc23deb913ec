// Sees what the library runs, and forces its methods. Methods have their names in the trace.
#ifndef SKATTER_TESTS_SUPPORT_TRACE_H_
#define SKATTER_TESTS_SUPPORT_TRACE_H_

#include <functional>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"

namespace skatter::test {

// Records the methods and the kernels that run, on any thread, while it lives. Recorders nest.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  ~Recorder();

  // `name` is a method, or a row of a dispatch table.
  testing::AssertionResult Ran(std::string_view name) const;
  // Whether each method whose name starts so has run, but for those in `except`.
  testing::AssertionResult RanEach(std::string_view prefix,
                                   const std::vector<std::string_view>& except = {}) const;
  // In the order of their first use.
  const std::vector<std::string_view>& methods() const { return methods_; }

 private:
  friend struct Recording;

  std::vector<std::string_view> methods_;
  std::vector<std::string_view> kernels_;
  Recorder* outer_;
};

// Fails the test, unless it is skipped or this method or kernel runs before the scope ends.
class MustRun {
 public:
  explicit MustRun(std::string_view name) : name_(name) {}
  ~MustRun();

 private:
  std::string_view name_;
  Recorder recorder_;
};

// While it lives, the library takes these methods wherever they apply.
class Forced {
 public:
  explicit Forced(const std::vector<std::string_view>& methods);
  Forced(const Forced&) = delete;
  ~Forced();
};

// Forces one method, which must then run.
class WithMethod {
 public:
  explicit WithMethod(std::string_view method) : forced_({method}), must_run_(method) {}

 private:
  Forced forced_;
  MustRun must_run_;
};

// Those whose names start so.
std::vector<std::string_view> MethodsOf(std::string_view prefix);

// Runs the check as the library chooses, and then with each other method of its steps forced.
testing::AssertionResult OnEachMethod(const std::function<testing::AssertionResult()>& check);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_TRACE_H_
