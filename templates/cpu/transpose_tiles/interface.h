// The transpose_tiles family is the transpose family's dense case: tiles that fill registers.
#ifndef SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_INTERFACE_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "templates/cpu/transpose/interface.h"

namespace skatter::internal {

// The pipeline is built without checks. It needs at least one square block of elements, which are
// aligned and within reach of 32-bit offsets.
inline bool FitsTiles(const TransposeArgs& args, int64_t element_bytes) {
  return std::min(args.rows, args.columns) * element_bytes >= kTransposeBlock &&
         ((reinterpret_cast<intptr_t>(args.from) | args.stride) & (element_bytes - 1)) == 0 &&
         std::abs(args.stride) * args.rows <= INT32_MAX;
}

struct TransposeTilesKernel {
  void (*run)(const TransposeArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_INTERFACE_H_
