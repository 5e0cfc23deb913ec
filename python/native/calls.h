// Calls into the C ABI and Python's C API, with their failures as Python exceptions.
#ifndef SKATTER_PYTHON_NATIVE_CALLS_H_
#define SKATTER_PYTHON_NATIVE_CALLS_H_

#include <nanobind/nanobind.h>

#include "skatter.h"

namespace skatter::python {

namespace nb = nanobind;

// `format` is that of PyErr_Format, where %S and %R take a PyObject*.
template <typename... Args>
[[noreturn]] void Raise(PyObject* type, const char* format, Args... args) {
  PyErr_Format(type, format, args...);
  throw nb::python_error();
}

// Takes over the new reference that a C API call returned, or throws the error that it set.
inline nb::object Own(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

[[noreturn]] void RaiseStatus(const skatter_status& status);

inline void Check(const skatter_status& status) {
  if (status.code != SKATTER_OK) RaiseStatus(status);
}

void RestoreGil(PyThreadState* thread);

// Runs a function of the C ABI in the default context, without the GIL.
template <typename Function, typename... Args>
void Run(Function function, Args... args) {
  PyThreadState* thread = PyEval_SaveThread();
  const skatter_status status = function(/*context=*/nullptr, args...);
  RestoreGil(thread);
  Check(status);
}

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_CALLS_H_
