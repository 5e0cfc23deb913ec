// NumPy's C API, set up for an extension of several files.
#ifndef SKATTER_PYTHON_NATIVE_NUMPY_API_H_
#define SKATTER_PYTHON_NATIVE_NUMPY_API_H_

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION  // Also that of NumPy 1.26.
#define PY_ARRAY_UNIQUE_SYMBOL skatter_numpy_api
#ifndef SKATTER_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

namespace skatter::python {

inline PyArrayObject* AsNumPy(nanobind::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

inline nanobind::handle DtypeOf(nanobind::handle array) {
  return reinterpret_cast<PyObject*>(PyArray_DESCR(AsNumPy(array)));
}

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_NUMPY_API_H_
