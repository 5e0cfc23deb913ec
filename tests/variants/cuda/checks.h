// The check behind each CUDA row of the dispatch table: one function per kernel family. Each calls
// the C ABI with host arrays that reach the row's kernels. tests/cuda/mirror.cc moves the calls to
// the device, and holds each to the CPU's status and bits.
#ifndef SKATTER_TESTS_VARIANTS_CUDA_CHECKS_H_
#define SKATTER_TESTS_VARIANTS_CUDA_CHECKS_H_

#include "tests/variants/checks.h"

namespace skatter::test {

void CheckCoordinatesOnCuda(const Variant& variant);
void CheckCopyOnCuda(const Variant& variant);
void CheckDeviceOnCuda(const Variant& variant);
void CheckDotOnCuda(const Variant& variant);
void CheckFoldOnCuda(const Variant& variant);
void CheckFoldGradOnCuda(const Variant& variant);
void CheckGatherOnCuda(const Variant& variant);
void CheckGroupOnCuda(const Variant& variant);
void CheckResolveOnCuda(const Variant& variant);
void CheckSoftmaxOnCuda(const Variant& variant);
void CheckSortOnCuda(const Variant& variant);
void CheckUniqueOnCuda(const Variant& variant);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_VARIANTS_CUDA_CHECKS_H_
