#include "python/native/options.h"

#include <string>
#include <utility>

namespace skatter::python {
namespace {

template <typename Integer>
Integer ParseInteger(nb::handle value, const char* name) {
  int overflow = 0;
  const int64_t result = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (result == -1 && PyErr_Occurred()) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw nb::python_error();
    PyErr_Clear();
    Raise(PyExc_TypeError, "%s must be an integer, not %.80R", name, value.ptr());
  }
  if (overflow != 0 || !std::in_range<Integer>(result)) {
    Raise(PyExc_ValueError, "%s is out of range: %.80R", name, value.ptr());
  }
  return static_cast<Integer>(result);
}

}  // namespace

bool ParseFlag(nb::handle value, const char* name) {
  if (value.is(Py_False)) return false;
  if (value.is(Py_True)) return true;
  // NumPy's bools and the integers pass. The truth of "no" or of an array would mislead.
  const int truth = PyNumber_Check(value.ptr()) ? PyObject_IsTrue(value.ptr()) : -1;
  if (truth >= 0) return truth != 0;
  PyErr_Clear();
  Raise(PyExc_TypeError, "%s must be True or False, not %.80R", name, value.ptr());
}

Checking ParseCheck(nb::handle value) {
  if (PyBool_Check(value.ptr()) || PyNumber_Check(value.ptr())) {
    return ParseFlag(value, "check") ? Checking::kAtOnce : Checking::kNever;
  }
  if (PyUnicode_Check(value.ptr()) &&
      PyUnicode_CompareWithASCIIString(value.ptr(), "deferred") == 0) {
    return Checking::kDeferred;
  }
  Raise(PyExc_TypeError, "check must be True, False or 'deferred', not %.80R", value.ptr());
}

int32_t ParseInt32(nb::handle value, const char* name) {
  return ParseInteger<int32_t>(value, name);
}

int64_t ParseInt64(nb::handle value, const char* name) {
  return ParseInteger<int64_t>(value, name);
}

double ParseReal(nb::handle value, const char* name) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (number != -1 || PyErr_Occurred() == nullptr) return number;
  if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw nb::python_error();
  PyErr_Clear();
  Raise(PyExc_TypeError, "%s must be a real number, not %.80R", name, value.ptr());
}

int32_t ParseChoice(nb::handle value, const char* name, std::span<const Choice> choices) {
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size)) {
    for (const Choice& choice : choices) {
      if (choice.text == std::string_view(text, size)) return choice.value;
    }
  }
  PyErr_Clear();
  std::string valid;
  for (const Choice& choice : choices) valid.append("'").append(choice.text).append("', ");
  Raise(value.is_none() ? PyExc_TypeError : PyExc_ValueError, "%s must be one of %snot %.80R", name,
        valid.c_str(), value.ptr());
}

int32_t ParseOutOfRange(nb::handle value) {
  static constexpr Choice kModes[] = {
      {"error", SKATTER_OUT_OF_RANGE_ERROR},
      {"drop", SKATTER_OUT_OF_RANGE_DROP},
      {"clamp", SKATTER_OUT_OF_RANGE_CLAMP},
  };
  return ParseChoice(value, "out_of_range", kModes);
}

}  // namespace skatter::python
