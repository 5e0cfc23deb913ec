// Small gathers and scatters of plain rows, which take less time than it would to lay them out.
#include <algorithm>
#include <cstdint>
#include <numeric>

#include "runtime/cpu/executor.h"
#include "runtime/sizes.h"
#include "templates/cpu/fold/interface.h"
#include "templates/cpu/gather/interface.h"
#include "templates/cpu/scatter_fold/interface.h"

namespace skatter::internal::cpu {
namespace {

// Beyond this, the layout is a small part of the time, and a second thread may help.
constexpr int64_t kMostBytes = 64 << 10;

// The bytes of a slice along axis 0 if they are adjacent, or else 0.
int64_t RowBytes(const Tensor& tensor) {
  int64_t bytes = SizeOf(tensor.dtype);
  for (int axis = tensor.rank - 1; axis > 0; bytes *= tensor.extents[axis--]) {
    if (tensor.extents[axis] > 1 && tensor.strides[axis] != bytes) return 0;
  }
  return bytes;
}

}  // namespace

bool Executor::AreFewRows(const FewRows& rows) const {
  const Tensor& index = rows.index;
  if (rows.entries.size == 0 || rows.entries.size * SizeOf(rows.entries.dtype) > kMostBytes ||
      index.strides[0] != SizeOf(index.dtype) || RowBytes(rows.table) == 0 ||
      RowBytes(rows.entries) == 0) {
    return false;
  }
  const ScanResult scan =
      Find<ScanKernel>(Op::kScan, index.dtype)->run(index.data, index.strides[0], index.size);
  return scan.min >= 0 && scan.max < rows.table.extents[0];
}

bool Executor::GatherFew(const FewRows& rows) const {
  if (!AreFewRows(rows)) return false;
  const auto& [table, index, out] = rows;
  const int64_t bytes = RowBytes(table);
  const bool is_element = bytes == SizeOf(table.dtype);
  const auto* kernel = is_element ? Find<GatherKernel>(Op::kGather, MoveType(table.dtype))
                                  : Find<GatherKernel>(Op::kGatherRows, DType::kUint8);
  kernel->run({.table = table.data,
               .out = out.data,
               .slots = index.data,
               .slots_per_repeat = 0,
               .wide = index.dtype == DType::kInt64,
               .dropped = GatherArgs::kNoneDropped,
               .repeats = kOneStep,
               .entries = {index.size, table.strides[0], out.strides[0]},
               .cell = {is_element ? 1 : bytes, 1, 1},
               .prefetch = table.size * SizeOf(table.dtype) > kL2Bytes,
               .stream = false});
  return true;
}

bool Executor::ScatterFew(Op op, const FewRows& rows, const Tensor* source) const {
  const Tensor& table = rows.table;
  const Tensor& updates = rows.entries;
  // No slot then fills a block of the fold. A division would first have its divisors checked.
  if (rows.index.size >= kFoldBlock || op == Op::kDiv) return false;
  const auto* kernel =
      Find<ScatterFoldKernel>(op, op == Op::kAssign ? MoveType(table.dtype) : table.dtype);
  if (kernel == nullptr || !AreFewRows(rows)) return false;
  if (source != nullptr) Copy(*source, table);

  const Integers slots = {rows.index.data, rows.index.dtype == DType::kInt64};
  const int64_t count = rows.index.size;
  threads_.Run(1, [&](int /*worker*/) {
    if (updates.size == count) {
      kernel->run_scalars({table.data, table.strides[0], updates.data, updates.strides[0],
                           slots.data, slots.wide, 0, count, nullptr});
      return;
    }
    int64_t to[kFoldBlock + kScatterLookahead];
    int64_t from[kFoldBlock + kScatterLookahead];
    slots.Visit([&](const auto* values) { std::copy_n(values, count, to); });
    std::fill_n(to + count, kScatterLookahead, 0);
    std::iota(from, from + count + kScatterLookahead, 0);
    kernel->run({{table.data, table.strides[0], to, nullptr},
                 {updates.data, updates.strides[0], from, nullptr},
                 count,
                 SliceSize(table, 0)});
  });
  return true;
}

}  // namespace skatter::internal::cpu
