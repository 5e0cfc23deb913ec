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

// Where Python has no memory, nanobind's own lists and tuples are null, and its capsules abort, as
// does naming an attribute by a C string.
inline nb::object Text(const char* text) { return Own(PyUnicode_InternFromString(text)); }

// It lasts as long as the process.
inline nb::handle Intern(const char* text) { return Text(text).release(); }

inline nb::list NewList() { return nb::steal<nb::list>(Own(PyList_New(0)).release()); }

template <typename... Args>
nb::object Build(const char* format, Args... args) {
  return Own(Py_BuildValue(format, args...));
}

// Returns `otherwise` if the attribute cannot be had. Unlike nb::getattr and nb::hasattr, these do
// not take a lack of memory for a missing attribute, which would misjudge the kind of an array.
nb::object GetAttr(nb::handle object, nb::handle name, nb::handle otherwise);

inline bool HasAttr(nb::handle object, nb::handle name) {
  return GetAttr(object, name, nb::handle()).is_valid();
}

// nanobind's own calls with keywords crash where Python has no memory for their names.
inline nb::object CallWithKeywords(nb::handle function, nb::handle arguments, nb::handle keywords) {
  return Own(PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()));
}

// Releases `pointer` when the capsule ends, or at once if there can be none.
template <void (*release)(void*)>
nb::object NewCapsule(void* pointer) {
  PyObject* capsule = PyCapsule_New(
      pointer, nullptr, [](PyObject* self) { release(PyCapsule_GetPointer(self, nullptr)); });
  if (capsule == nullptr) release(pointer);
  return Own(capsule);
}

PyObject* ExceptionType(int32_t code);

[[noreturn]] void RaiseStatus(const skatter_status& status);

inline void Check(const skatter_status& status) {
  if (status.code != SKATTER_OK) RaiseStatus(status);
}

inline void CheckRank(int rank, const char* name) {
  if (rank <= SKATTER_MAX_RANK) return;
  Raise(PyExc_ValueError, "%s has rank %d, and the limit is %d", name, rank, SKATTER_MAX_RANK);
}

void RestoreGil(PyThreadState* thread);

// `function` must not throw.
template <typename Function, typename... Args>
auto WithoutGil(Function function, Args... args) {
  PyThreadState* thread = PyEval_SaveThread();
  const auto result = function(args...);
  RestoreGil(thread);
  return result;
}

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_CALLS_H_
