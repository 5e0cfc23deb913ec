// The private hook with which //benchmarks:methods races the CPU's methods against each other.
#include "runtime/core/methods.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "python/native/calls.h"
#include "python/native/operations.h"
#include "runtime/core/trace.h"

namespace skatter::python {
namespace {

using internal::Trace;

thread_local std::vector<const char*> taken;

void Record(const Trace& trace) {
  for (const char* method : trace.methods()) {
    if (std::ranges::count(taken, method) == 0) taken.push_back(method);
  }
}

// An empty name stands for none.
internal::MethodSet MethodNamed(const char* name) {
  if (*name == '\0') return {};
  for (size_t i = 0; i < std::size(internal::kMethodNames); ++i) {
    if (std::strcmp(name, internal::kMethodNames[i]) == 0) return static_cast<internal::Method>(i);
  }
  throw nb::value_error("name is no method of skatter's");
}

nb::list ListOf(std::span<const char* const> methods) {
  nb::list names = NewList();
  for (const char* method : methods) names.append(method);
  return names;
}

// Calls `function`, and returns the methods that skatter took on this thread meanwhile.
nb::list MethodsTaken(nb::handle function) {
  struct Recording {
    ~Recording() { Trace::SetObserver(before); }

    Trace::Observer before = Trace::SetObserver(Record);
  };
  taken.clear();
  const Recording recording;
  function();
  return ListOf(taken);
}

}  // namespace

void DefineMethods(nb::module_& module) {
  module.def("_methods", [] { return ListOf(internal::kMethodNames); });
  module.def("_force_method", [](const char* name) { internal::ForceMethods(MethodNamed(name)); });
  module.def("_methods_taken", MethodsTaken);
}

}  // namespace skatter::python
