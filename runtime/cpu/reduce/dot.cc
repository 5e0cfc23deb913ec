// Shares the entries of a gather_dot between threads. Each works through its own in batches.
#include "runtime/cpu/reduce/dot.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "runtime/core/sizes.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/reduce/heads.h"
#include "templates/cpu/dot/interface.h"

namespace skatter::internal::cpu {
namespace {

constexpr int64_t kBatchEntries = 256;

// The rows that a batch reads from one table. They are a bounded copy of the index, which another
// thread may be changing. With no index, entry k reads row k.
class BatchRows {
 public:
  BatchRows(const Tensor& table, const Indices& index, KernelRef<IndexRangeKernel> range_kernel)
      : table_(table), index_(index), range_kernel_(range_kernel) {}

  DotTable Load(int64_t first, int64_t count) {
    const int64_t wanted = count + kDotLookahead;
    const int64_t found = std::min(wanted, index_.size - first);
    if (index_.values.data != nullptr) {
      range_kernel_->copy64(index_.values.At(first), found, index_.last(), rows_);
    } else {
      std::iota(rows_, rows_ + found, first);
    }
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

// If there are `groups`, each product is divided by the size of the one that its row of `b` names.
void RunDots(const Env& env, const DotStep& step, const Groups* groups) {
  const Tensor& out = step.out;
  KernelRef<DotKernel> kernel = env.Find<DotKernel>(Op::kSum, step.a.dtype);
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
        const DotTable of_b = b.Load(first, count);
        int64_t divisors[kBatchEntries];
        for (int64_t i = 0; groups != nullptr && i < count; ++i) {
          const int64_t row = of_b.rows[i];
          const bool is_kept = row < groups->segments;
          divisors[i] =
              is_kept ? std::max<int64_t>(groups->offsets[row + 1] - groups->offsets[row], 1) : 1;
        }
        kernel->run({.entries = count,
                     .heads = out.extents[1],
                     .width = width,
                     .a = a.Load(first, count),
                     .b = of_b,
                     .out = out.data + first * out.strides[0],
                     .out_entry_stride = out.strides[0],
                     .out_head_stride = out.strides[1],
                     .out_in_lanes = out.dtype != step.a.dtype,
                     .divisors = groups != nullptr ? divisors : nullptr});
      }
    });
  });
}

// A matrix, or a tensor of plain rows, as [rows, heads, width].
Tensor ByHeads(Tensor tensor, int axis, int64_t heads) {
  const int64_t width = SliceSize(tensor, axis) / heads;
  const int64_t step = tensor.rank == 2 ? tensor.strides[1 - axis] : SizeOf(tensor.dtype);
  tensor.extents[0] = tensor.extents[axis];
  tensor.strides[0] = tensor.strides[axis];
  tensor.rank = 3;
  tensor.extents[1] = heads;
  tensor.extents[2] = width;
  tensor.strides[1] = width * step;
  tensor.strides[2] = step;
  return tensor;
}

}  // namespace

void Dot(const Env& env, const DotStep& step) {
  if (!env.dry()) RunDots(env, step, nullptr);
}

bool HasPlainDots(const FoldGradStep& step) {
  return step.grad_weights.given() && IsLinear(step.op) &&
         (step.grad.rank == 2 ||
          (step.axis == 0 && HasPlainRows(step.data) && HasPlainRows(step.grad))) &&
         SliceSize(step.grad, step.axis) / NumHeads(step.weights) <= kDotSpan;
}

void DotForWeights(const Env& env, const FoldGradStep& step) {
  const int64_t heads = NumHeads(step.weights);
  Tensor out = step.grad_weights;
  out.extents[1] = heads;
  if (out.rank == 1) out.strides[1] = 0;
  const Indices in_order = {{}, step.ids.size, step.ids.size};
  RunDots(env,
          {ByHeads(step.data, step.axis, heads), ByHeads(step.grad, step.axis, heads),
           step.rows != nullptr ? *step.rows : in_order, step.ids, out},
          step.op == Op::kMean ? &step.groups : nullptr);
}

}  // namespace skatter::internal::cpu
