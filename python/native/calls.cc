#include "python/native/calls.h"

#include <unistd.h>

namespace skatter::python {

PyObject* ExceptionType(int32_t code) {
  switch (code) {
    case SKATTER_INVALID_DTYPE:
      return PyExc_TypeError;
    case SKATTER_INDEX_OUT_OF_RANGE:
      return PyExc_IndexError;
    case SKATTER_OUT_OF_MEMORY:
      return PyExc_MemoryError;
    case SKATTER_DIVISION_BY_ZERO:
      return PyExc_ZeroDivisionError;
    default:
      return PyExc_ValueError;
  }
}

void RaiseStatus(const skatter_status& status) {
  Raise(ExceptionType(status.code), "%s", status.message);
}

nb::object GetAttr(nb::handle object, nb::handle name, nb::handle otherwise) {
  if (PyObject* found = PyObject_GetAttr(object.ptr(), name.ptr())) return nb::steal(found);
  if (PyErr_ExceptionMatches(PyExc_MemoryError) != 0) throw nb::python_error();
  PyErr_Clear();
  return nb::borrow(otherwise);
}

void RestoreGil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    // An interpreter that is shutting down ends its daemon threads with pthread_exit, and unwinding
    // through nanobind would abort the process. So wait for the exit, as Python does from 3.14 on.
    while (true) pause();
  }
}

}  // namespace skatter::python
