// The transpose_tiles family is the transpose family's dense case: tiles that fill registers.
#ifndef SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_INTERFACE_H_

#include "templates/cpu/transpose/interface.h"

namespace skatter::internal {

struct TransposeTilesKernel {
  // Returns false, and does nothing, for a shape that it is not made for.
  bool (*run)(const TransposeArgs&);
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_TRANSPOSE_TILES_INTERFACE_H_
