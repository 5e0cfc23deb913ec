// The dispatch table, which templates/table.cc.j2 generates.
#ifndef SKATTER_RUNTIME_TABLE_H_
#define SKATTER_RUNTIME_TABLE_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/matrix.h"

namespace skatter::internal {

struct Key {
  Family family;
  Op op;
  DType dtype;
  Device device;
  Isa isa;

  // The table's order. The instruction set is the lowest byte.
  constexpr uint64_t Rank() const {
    const auto at = [](auto field, int byte) { return static_cast<uint64_t>(field) << 8 * byte; };
    return at(family, 4) | at(op, 3) | at(dtype, 2) | at(device, 1) | at(isa, 0);
  }
};

struct Row {
  Key key;
  const char* name;
  const void* kernel;  // The family's struct of entry points. Several rows may share one.
};

extern const std::span<const Row> kTable;

// The row for the best instruction set up to the key's, or null if the matrix has none.
inline const Row* FindRow(Key key) {
  const uint64_t wanted = key.Rank();
  const auto after =
      std::ranges::upper_bound(kTable, wanted, {}, [](const Row& row) { return row.key.Rank(); });
  return after != kTable.begin() && after[-1].key.Rank() >> 8 == wanted >> 8 ? &after[-1] : nullptr;
}

// The same for its kernel, with the type that the family gives it.
template <typename Kernel>
const Kernel* FindKernel(Op op, DType dtype, Device device, Isa isa) {
  const Row* row = FindRow({FamilyOf<Kernel>::kValue, op, dtype, device, isa});
  return row != nullptr ? static_cast<const Kernel*>(row->kernel) : nullptr;
}

inline bool InMatrix(Family family, Op op, DType dtype) {
  return FindRow({family, op, dtype, Device::kCpu, Isa::kBaseline}) != nullptr;
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_TABLE_H_
