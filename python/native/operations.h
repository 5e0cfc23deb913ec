// Each operation's file adds its functions to the module.
#ifndef SKATTER_PYTHON_NATIVE_OPERATIONS_H_
#define SKATTER_PYTHON_NATIVE_OPERATIONS_H_

#include "python/native/calls.h"

namespace skatter::python {

void DefineGather(nb::module_& module);
void DefineGatherDot(nb::module_& module);
void DefineIndexBackward(nb::module_& module);
void DefineScatter(nb::module_& module);
void DefineSegmentReduce(nb::module_& module);
void DefineTranspose(nb::module_& module);
void DefineSegmentSoftmax(nb::module_& module);
void DefineSparseSoftmax(nb::module_& module);
void DefineMethods(nb::module_& module);
void DefineUnique(nb::module_& module);
void DefineXla(nb::module_& module);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_OPERATIONS_H_
