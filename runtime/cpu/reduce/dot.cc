// Shares the entries of a gather_dot between threads. Each works through its own in batches.
#include "runtime/cpu/reduce/dot.h"

#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/resolve.h"
#include "templates/cpu/dot/interface.h"

namespace skatter::internal::cpu {
namespace {

constexpr int64_t kBatchEntries = 256;

// The rows that a batch reads from one table. They are a bounded copy of the index, which another
// thread may be changing.
class BatchRows {
 public:
  BatchRows(const Tensor& table, const Indices& index, KernelRef<IndexRangeKernel> range_kernel)
      : table_(table), index_(index), range_kernel_(range_kernel) {}

  DotTable Load(int64_t first, int64_t count) {
    const int64_t wanted = count + kDotLookahead;
    const int64_t found = std::min(wanted, index_.size - first);
    range_kernel_->copy64(index_.values.At(first), found, index_.last(), rows_);
    std::fill(rows_ + found, rows_ + wanted, 0);
    return {.data = table_.data,
            .row_stride = table_.strides[0],
            .head_stride = table_.strides[1],
            .column_stride = table_.strides[2],
            .num_rows = index_.bound,
            .rows = rows_};
  }

 private:
  const Tensor& table_;
  const Indices& index_;
  KernelRef<IndexRangeKernel> range_kernel_;
  int64_t rows_[kBatchEntries + kDotLookahead];
};

}  // namespace

void Dot(const Env& env, const DotStep& step) {
  if (env.dry()) return;
  const Tensor& out = step.out;
  KernelRef<DotKernel> kernel = env.Find<DotKernel>(Op::kSum, out.dtype);
  KernelRef<IndexRangeKernel> a_kernel = RangeKernelOf(env, step.a_rows.values);
  KernelRef<IndexRangeKernel> b_kernel = RangeKernelOf(env, step.b_rows.values);
  const int64_t entries = out.extents[0];
  const int64_t width = step.a.extents[2];
  const int64_t head_bytes =
      2 * (SaturatingMul(width, SizeOf(out.dtype)) + kTuning.gather.index_cost);
  const int workers = env.threads.WorkersFor(SaturatingMul(out.size, head_bytes));

  RangeQueue queue(workers, entries);
  env.threads.Run(workers, [&](int worker) {
    BatchRows a(step.a, step.a_rows, a_kernel);
    BatchRows b(step.b, step.b_rows, b_kernel);
    queue.Drain(worker, [&](Range range) {
      for (int64_t first = range.begin; first < range.end; first += kBatchEntries) {
        const int64_t count = std::min(kBatchEntries, range.end - first);
        kernel->run({.entries = count,
                     .heads = out.extents[1],
                     .width = width,
                     .a = a.Load(first, count),
                     .b = b.Load(first, count),
                     .out = out.data + first * out.strides[0],
                     .out_entry_stride = out.strides[0],
                     .out_head_stride = out.strides[1]});
      }
    });
  });
}

}  // namespace skatter::internal::cpu
