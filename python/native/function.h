// Puts the operations in the module.
//
// nanobind takes half as long to match a dozen keywords as the smallest calls take in all.
// Here the usual call is matched by address, and Python itself binds or refuses any other.
#ifndef SKATTER_PYTHON_NATIVE_FUNCTION_H_
#define SKATTER_PYTHON_NATIVE_FUNCTION_H_

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "python/native/calls.h"

namespace skatter::python {

// It lasts as long as the process.
class Signature {
 public:
  static constexpr size_t kMaxParameters = 24;

  // As vectorcall passes them: the values of the keywords follow the positional ones.
  struct Arguments {
    PyObject* const* values;
    Py_ssize_t positional;
    PyObject* keywords;
  };

  using Entry = PyObject* (*)(PyObject * self, PyObject* const*, Py_ssize_t, PyObject*);

  void Publish(nb::module_& module, Entry entry, size_t arity, const std::string& name,
               const std::string& parameters, const std::string& doc);

  // Sets a value for each parameter. Returns their owner, if that is not the caller.
  template <size_t kArity>
  nb::object Bind(const Arguments& given, PyObject** values) const {
    std::copy_n(defaults_, kArity, values);
    return Match(given, values) ? nb::object() : AskPython(given, values);
  }

  // For a call that has thrown. If it was given one of JAX's tracers, returns what skatter.jax does
  // with it. Otherwise makes the exception in hand Python's, and returns null.
  PyObject* Recover(const Arguments& given) const;

 private:
  bool Match(const Arguments& given, PyObject** values) const;
  nb::object AskPython(const Arguments& given, PyObject** values) const;

  PyMethodDef method_ = {};
  nb::handle binder_;  // A Python function with this signature, which returns its arguments.
  Py_ssize_t required_ = 0;
  Py_ssize_t positional_ = 0;
  Py_ssize_t arity_ = 0;
  PyObject* names_[kMaxParameters] = {};  // Interned, as a call's keywords nearly always are.
  PyObject* defaults_[kMaxParameters] = {};
};

template <typename... Handles>
constexpr size_t ArityOf(nb::object (*)(Handles...)) {
  return sizeof...(Handles);
}

// `kFunction` takes an nb::handle for each of `parameters`, which are spelled as in a `def`.
template <auto kFunction>
void Define(nb::module_& module, const std::string& name, const std::string& parameters,
            const std::string& doc) {
  static constexpr size_t kArity = ArityOf(kFunction);
  static_assert(kArity <= Signature::kMaxParameters);
  static constinit Signature signature;
  const auto entry = [](PyObject* /*self*/, PyObject* const* given, Py_ssize_t positional,
                        PyObject* keywords) {
    try {
      PyObject* values[kArity];
      const nb::object owner = signature.Bind<kArity>({given, positional, keywords}, values);
      return [&]<size_t... kAt>(std::index_sequence<kAt...>) {
        return kFunction(values[kAt]...).release().ptr();
      }(std::make_index_sequence<kArity>());
    } catch (const std::exception&) {
      return signature.Recover({given, positional, keywords});
    }
  };
  signature.Publish(module, entry, kArity, name, parameters, doc);
}

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_FUNCTION_H_
