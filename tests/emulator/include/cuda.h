// The part of CUDA's driver API that skatter and its tests use, with CUDA's names and numbers. They
// link no driver, and get its functions from cudaGetDriverEntryPointByVersion().
#ifndef SKATTER_TESTS_EMULATOR_INCLUDE_CUDA_H_
#define SKATTER_TESTS_EMULATOR_INCLUDE_CUDA_H_

enum CUresult { CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_DEVICE = 101 };

using CUdevice = int;
using CUcontext = struct CUctx_st*;

#endif  // SKATTER_TESTS_EMULATOR_INCLUDE_CUDA_H_
