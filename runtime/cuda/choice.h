// Which method a scatter or a grouping takes on a GPU. docs/cuda.md describes the methods.
#ifndef SKATTER_RUNTIME_CUDA_CHOICE_H_
#define SKATTER_RUNTIME_CUDA_CHOICE_H_

#include <algorithm>
#include <cstdint>

#include "runtime/core/dtype.h"
#include "runtime/core/methods.h"
#include "runtime/core/sizes.h"
#include "templates/cuda/tuning.h"

namespace skatter::internal::cuda {

struct GroupFacts {
  int64_t entries;
  bool sorted;      // Whether the ids are known or promised to be.
  bool is_checked;  // If they are only promised, proving that takes two launches.
};

constexpr Choice ChooseGrouping(const GroupFacts& facts) {
  const bool fits_block = facts.entries <= Tuning::Group::kBlockEntries;
  const MethodSet applicable = MethodSet(Method::kCudaGroupRadixSort)
                                   .Add(Method::kCudaGroupOneBlock, fits_block)
                                   .Add(Method::kCudaGroupSearch, facts.sorted);
  if (facts.sorted && (facts.is_checked || !fits_block)) {
    return {Method::kCudaGroupSearch, applicable};
  }
  return {fits_block ? Method::kCudaGroupOneBlock : Method::kCudaGroupRadixSort, applicable};
}

// A scatter, or a reduction by ids, that has no plan.
struct ScatterFacts {
  bool is_extremum() const { return op == Op::kMin || op == Op::kMax; }

  // Whether a table of cells can stand in for the sort, given few enough slots and columns.
  bool ignores_order() const {
    if (op == Op::kAssign) return true;
    if (!is_plain) return false;
    if (is_extremum() || (op == Op::kProd && dtype == DType::kBool)) return true;
    return (op == Op::kSum || op == Op::kSub) && !IsRealFloat(dtype) && !IsComplex(dtype);
  }

  // An assignment has one cell for each slot. A fold has one for each column, and a mark.
  int64_t cell_bytes() const {
    if (op == Op::kAssign) return SaturatingMul(slots, sizeof(uint32_t));
    const int64_t columns = std::min(width, Tuning::Atomics::kMaxWidth);
    return SaturatingMul(slots, columns * std::max<int64_t>(SizeOf(dtype), sizeof(uint32_t)));
  }
  int64_t table_bytes() const { return cell_bytes() + (op == Op::kAssign ? 0 : slots); }

  Op op;
  DType dtype;
  int64_t entries;
  int64_t slots;
  int64_t width;
  bool is_plain;    // Whether it needs nothing of an entry but its slice: no weight, scale or arg.
  Method grouping;  // What a sort would use.
};

inline Choice ChooseScatter(const ScatterFacts& facts) {
  const bool assigns = facts.op == Op::kAssign;
  // A cell's number has 32 bits.
  const int64_t most_bytes =
      std::min<int64_t>(Tuning::Atomics::kTableBytesPerEntry * facts.entries, INT32_MAX);
  const bool has_table = facts.ignores_order() && facts.table_bytes() <= most_bytes &&
                         (assigns || facts.width <= Tuning::Atomics::kMaxWidth) &&
                         facts.grouping != Method::kCudaGroupSearch;
  const Method by_table = assigns ? Method::kCudaScatterLastWriter : Method::kCudaScatterAtomics;
  // A scalar of up to 4 bytes can ride through the sort in its entry's place, which spares the fold
  // a random read for each.
  const bool is_large = facts.grouping == Method::kCudaGroupRadixSort;
  const bool sorts_values = is_large && facts.is_plain && !assigns && facts.width == 1 &&
                            SizeOf(facts.dtype) <= int64_t{sizeof(int32_t)};
  // A small call takes fewer launches by one block's sort than by a table.
  return {has_table && is_large ? by_table
          : sorts_values        ? Method::kCudaScatterSortValues
                                : Method::kCudaScatterSortEntries,
          MethodSet(Method::kCudaScatterSortEntries)
              .Add(by_table, has_table)
              .Add(Method::kCudaScatterSortValues, sorts_values)};
}

}  // namespace skatter::internal::cuda

#endif  // SKATTER_RUNTIME_CUDA_CHOICE_H_
