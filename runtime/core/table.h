// The dispatch tables, one for each device, which templates/table.cc.j2 generates.
#ifndef SKATTER_RUNTIME_CORE_TABLE_H_
#define SKATTER_RUNTIME_CORE_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/core/matrix.h"
#include "runtime/core/status.h"

namespace skatter::internal {

struct Key {
  // Numbers the pairs of a family and an op.
  constexpr int Pair() const { return static_cast<int>(family) * kNumOps + static_cast<int>(op); }

  Family family;
  Op op;
  DType dtype;
  Device device;
  Isa isa;
};

struct Row {
  Key key;
  const char* name;
  const void* kernel;  // The family's struct of entry points. Several rows may share one.
};

// Finds the rows of a family, op and dtype in two reads. Few pairs have any rows, and only those
// get a page. The others share page 0.
struct Directory {
  // Where each dtype's rows end, or 0 if it has none.
  using Page = std::array<uint16_t, kNumDTypes>;

  constexpr explicit Directory(std::span<const Row> rows) {
    for (const Row& row : rows) {
      if (page_of[row.key.Pair()] == 0) page_of[row.key.Pair()] = num_pages++;
    }
  }

  template <int kNumPages>
  constexpr std::array<Page, kNumPages> Pages(std::span<const Row> rows) const {
    std::array<Page, kNumPages> pages = {};
    for (uint16_t end = 0; const Row& row : rows) {
      pages[page_of[row.key.Pair()]][static_cast<int>(row.key.dtype)] = ++end;
    }
    return pages;
  }

  std::array<uint16_t, size_t{kNumFamilies} * kNumOps> page_of = {};
  uint16_t num_pages = 1;
};

struct Table {
  // Those that differ only in their instruction sets are adjacent, from the least up.
  std::span<const Row> rows;
  const Directory& directory;
  const Directory::Page* pages;
  std::span<const SetOf<DType>, kNumOperations> calls;  // What the rows are enough for.
  SetOf<Isa> isas;
};

// Null if the program has not linked the device's kernels.
const Table* TableOf(Device device);

// The row for the best instruction set up to the key's, or null if the table has none.
const Row* FindRow(const Key& key);

// What a call asks of the library. Its dtype is that of its values, or for a plan that of the ids.
struct Request {
  Operation operation;
  DType dtype;
};

constexpr bool InMatrix(Request request) {
  return kDTypesOf[static_cast<int>(request.operation)].Has(request.dtype);
}

// Checks that the library's slice has the request, and so every kernel that its steps may need.
Status CheckBuilt(Request request, Device device, Isa isa);

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_TABLE_H_
