#include "python/native/function.h"

#include <exception>
#include <new>

namespace skatter::python {
namespace {

const char* Keep(const std::string& text) {
  const char* kept = PyUnicode_AsUTF8AndSize(Intern(text.c_str()).ptr(), nullptr);
  if (kept == nullptr) throw nb::python_error();
  return kept;
}

nb::object NewBinder(const std::string& name, const std::string& heading) {
  const std::string source = "def " + heading + ": return (*locals().values(),)";
  const nb::object code = Own(Py_CompileString(source.c_str(), "<skatter>", Py_file_input));
  const nb::object scope = Build("{}");
  Own(PyEval_EvalCode(code.ptr(), scope.ptr(), scope.ptr()));
  return scope[Text(name.c_str())];
}

// Makes the exception in hand Python's.
void RestoreError() {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace

void Signature::Publish(nb::module_& module, Entry entry, size_t arity, const std::string& name,
                        const std::string& parameters, const std::string& doc) {
  const std::string heading = name + "(" + parameters + ")";
  binder_ = NewBinder(name, heading).release();
  const nb::object code = binder_.attr(Text("__code__"));
  const nb::object names = code.attr(Text("co_varnames"));
  const nb::object optional = binder_.attr(Text("__defaults__"));
  if (nb::len(names) != arity) Raise(PyExc_SystemError, "%s has another arity", heading.c_str());
  arity_ = static_cast<Py_ssize_t>(arity);
  positional_ = nb::cast<Py_ssize_t>(code.attr(Text("co_argcount")));
  required_ = positional_ - (optional.is_none() ? 0 : PyTuple_Size(optional.ptr()));
  for (Py_ssize_t i = 0; i < arity_; ++i) names_[i] = PyTuple_GetItem(names.ptr(), i);
  // The names stand in for the required arguments.
  AskPython({names_, required_, nullptr}, defaults_).release();

  method_ = {Keep(name), reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry)),
             METH_FASTCALL | METH_KEYWORDS, Keep(heading + "\n\n" + doc)};
  const nb::object module_name = module.attr(Text("__name__"));
  module.attr(Text(method_.ml_name)) =
      Own(PyCFunction_NewEx(&method_, module.ptr(), module_name.ptr()));
}

bool Signature::Match(const Arguments& given, PyObject** values) const {
  if (given.positional < required_ || given.positional > positional_) return false;
  Py_ssize_t next = 0;
  for (; next < given.positional; ++next) values[next] = given.values[next];
  const Py_ssize_t keywords = given.keywords != nullptr ? Py_SIZE(given.keywords) : 0;
  for (Py_ssize_t k = 0; k < keywords; ++k) {
    const PyObject* keyword = PyTuple_GetItem(given.keywords, k);
    Py_ssize_t at = next;
    while (at < arity_ && names_[at] != keyword) ++at;
    if (at == arity_) return false;
    values[at] = given.values[next + k];
  }
  return true;
}

nb::object Signature::AskPython(const Arguments& given, PyObject** values) const {
  nb::object bound =
      Own(PyObject_Vectorcall(binder_.ptr(), given.values, given.positional, given.keywords));
  for (Py_ssize_t i = 0; i < arity_; ++i) values[i] = PyTuple_GetItem(bound.ptr(), i);
  return bound;
}

PyObject* Signature::Recover(const Arguments& given) const {
  RestoreError();
  const bool may_be_tracer = PyErr_ExceptionMatches(PyExc_MemoryError) == 0 &&
                             PyErr_ExceptionMatches(PyExc_Exception) != 0;
  nb::python_error failure;
  try {
    if (may_be_tracer && PyDict_GetItemString(PyImport_GetModuleDict(), "jax") != nullptr) {
      const nb::object keywords =
          given.keywords != nullptr ? nb::borrow(given.keywords) : Build("()");
      const Py_ssize_t count = given.positional + PyTuple_Size(keywords.ptr());
      const nb::object arguments = Own(PyTuple_New(count));
      for (Py_ssize_t i = 0; i < count; ++i) {
        PyTuple_SetItem(arguments.ptr(), i, Py_NewRef(given.values[i]));
      }
      const nb::object tracers = Own(PyImport_ImportModule("skatter._tracers"));
      if (tracers.attr(Text("has_tracer"))(arguments).is(Py_True)) {
        return tracers.attr(Text("call"))(Text(method_.ml_name), arguments, keywords)
            .release()
            .ptr();
      }
    }
    failure.restore();
  } catch (const std::exception&) {
    RestoreError();
  }
  return nullptr;
}

}  // namespace skatter::python
