#include "python/native/few_rows.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "python/native/dtypes.h"
#include "python/native/numpy_api.h"
#include "python/native/plan.h"
#include "runtime/operations/plain_rows.h"

namespace skatter::python {
namespace {

using internal::PlainRows;

// A larger target is left to the general call, which releases the GIL and copies it on all threads.
constexpr int64_t kMostBytesCopied = 64 << 10;

// Null unless it is a row-major array with an axis, which holds aligned values in native order.
PyArrayObject* AsPlain(nb::handle object, int flags = NPY_ARRAY_CARRAY_RO) {
  if (!PyArray_CheckExact(object.ptr())) return nullptr;
  PyArrayObject* array = AsNumPy(object);
  const bool is_plain = PyArray_FLAGSWAP(array, flags) && PyArray_NDIM(array) > 0 &&
                        PyArray_NDIM(array) <= SKATTER_MAX_RANK;
  return is_plain ? array : nullptr;
}

std::byte* DataOf(PyArrayObject* array) { return static_cast<std::byte*>(PyArray_DATA(array)); }

// Reads the table and the index into `rows`, but for where the entries are.
bool Read(PyArrayObject* table, nb::handle index, PlainRows& rows) {
  const DLDataType* element = FindDtype(PyArray_TYPE(table));
  const auto dtype = element != nullptr ? internal::FindDType(*element) : std::nullopt;
  if (!dtype.has_value()) return false;
  rows.dtype = *dtype;
  rows.width = 1;
  for (int axis = 1; axis < PyArray_NDIM(table); ++axis) rows.width *= PyArray_DIM(table, axis);
  rows.table = {DataOf(table), rows.row_bytes()};
  rows.slots = PyArray_DIM(table, 0);
  rows.entries.stride = rows.row_bytes();

  if (PyArrayObject* array = AsPlain(index)) {
    const int type = PyArray_TYPE(array);
    if (PyArray_NDIM(array) != 1 || (type != NPY_INT64 && type != NPY_INT32)) return false;
    rows.index = {PyArray_DATA(array), type == NPY_INT64};
    rows.count = PyArray_DIM(array, 0);
    return AreFew(rows);
  }
  const Plan* plan = AsPlan(index, "index");
  return plan != nullptr && rows.TakeIndexFrom(plan->get()) && AreFew(rows);
}

// Whether the array has a row of the table for each entry.
bool HoldsEntries(PyArrayObject* array, PyArrayObject* table, const PlainRows& rows) {
  if (array == nullptr || PyArray_TYPE(array) != PyArray_TYPE(table) ||
      PyArray_NDIM(array) != PyArray_NDIM(table) || PyArray_DIM(array, 0) != rows.count) {
    return false;
  }
  for (int axis = 1; axis < PyArray_NDIM(table); ++axis) {
    if (PyArray_DIM(array, axis) != PyArray_DIM(table, axis)) return false;
  }
  return true;
}

nb::object NewRowsLike(PyArrayObject* table, int64_t count) {
  npy_intp extents[SKATTER_MAX_RANK];
  std::copy_n(PyArray_DIMS(table), PyArray_NDIM(table), extents);
  extents[0] = count;
  PyArray_Descr* stolen = PyArray_DESCR(table);
  Py_INCREF(reinterpret_cast<PyObject*>(stolen));
  return Own(PyArray_NewFromDescr(&PyArray_Type, stolen, PyArray_NDIM(table), extents, nullptr,
                                  nullptr, 0, nullptr));
}

}  // namespace

nb::object GatherFew(nb::handle data, nb::handle index, nb::handle out) {
  PyArrayObject* table = AsPlain(data);
  PlainRows rows;
  if (table == nullptr || !Read(table, index, rows)) return {};
  if (!out.is_none() && !HoldsEntries(AsPlain(out, NPY_ARRAY_CARRAY), table, rows)) return {};
  nb::object result = out.is_none() ? NewRowsLike(table, rows.count) : nb::borrow(out);
  rows.entries.data = DataOf(AsNumPy(result));
  return internal::GatherPlainRows(rows) ? std::move(result) : nb::object();
}

nb::object ScatterFew(int32_t reduce, nb::handle target, nb::handle index, nb::handle updates,
                      nb::handle out) {
  const bool in_place = out.is(target);
  if (!in_place && !out.is_none()) return {};
  PyArrayObject* table = AsPlain(target, in_place ? NPY_ARRAY_CARRAY : NPY_ARRAY_CARRAY_RO);
  PlainRows rows;
  if (table == nullptr || !Read(table, index, rows)) return {};
  if (!HoldsEntries(AsPlain(updates), table, rows)) return {};
  rows.entries.data = DataOf(AsNumPy(updates));
  if (!in_place && rows.slots * rows.row_bytes() > kMostBytesCopied) return {};
  nb::object result = in_place ? nb::borrow(out) : NewRowsLike(table, rows.slots);
  rows.table.data = DataOf(AsNumPy(result));
  return internal::ScatterPlainRows(reduce, rows, DataOf(table)) ? std::move(result) : nb::object();
}

}  // namespace skatter::python
