// The softmax family: wraps each form in the copies for each dtype.
#ifndef SKATTER_TEMPLATES_CPU_SOFTMAX_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_SOFTMAX_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/softmax/batch.h"
#include "templates/cpu/softmax/forms.h"
#include "templates/cpu/softmax/interface.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <class Form, typename T, typename Lane>
struct EntryPoints {
  static Batch<Lane> Load(const SoftmaxArgs& args) {
    const Batch<Lane> batch(args, sizeof(T));
    CopyIn<T>(args.values, batch.runs, batch.values);
    if constexpr (Form::kTakesGrad) CopyIn<T>(args.grad, batch.runs, batch.other);
    return batch;
  }

  static void Run(const SoftmaxArgs& args) {
    const Batch<Lane> batch = Load(args);
    Form::Run(batch);
    CopyOut<T>(batch, args.out);
  }

  static void Summarize(const SoftmaxArgs& args, std::byte* summary) {
    const Batch<Lane> batch = Load(args);
    Form::Summarize(batch);
    std::memcpy(summary, batch.shift, args.width * sizeof(Lane));
    KeepSums(batch, summary);
  }

  static void SumAgain(const SoftmaxArgs& args, const std::byte* whole, std::byte* summary) {
    const Batch<Lane> batch = Load(args);
    std::memcpy(batch.shift, whole, args.width * sizeof(Lane));
    Form::SumShifted(batch);
    KeepSums(batch, summary);
  }

  static void Finish(const SoftmaxArgs& args, const std::byte* whole) {
    const Batch<Lane> batch = Load(args);
    const size_t row_bytes = args.width * sizeof(Lane);
    std::memcpy(batch.shift, whole, row_bytes);
    std::memcpy(batch.sum, whole + row_bytes, row_bytes);
    std::memcpy(batch.count, whole + 2 * row_bytes, row_bytes);
    Form::Finish(batch);
    CopyOut<T>(batch, args.out);
  }

  static void KeepSums(const Batch<Lane>& batch, std::byte* summary) {
    const size_t row_bytes = batch.runs.width * sizeof(Lane);
    std::memcpy(summary + row_bytes, batch.sum, row_bytes);
    std::memcpy(summary + 2 * row_bytes, batch.count, row_bytes);
  }
};

// Combines `count` columns of the summaries, from `first` on, pairwise into the first summary.
template <class R, typename Lane>
HWY_FLATTEN void MergeColumns(const SummaryRows rows, int64_t first, int64_t count) {
  const auto row = [&](int64_t i) {
    return reinterpret_cast<Lane*>(rows.data + i * rows.stride) + first;
  };
  for (int64_t step = 1; step < rows.count; step *= 2) {
    for (int64_t i = 0; i + step < rows.count; i += 2 * step) {
      ForEachVector<Lane>(count, [&](auto d, int64_t c) {
        const auto both = R::Combine(hn::LoadU(d, row(i) + c), hn::LoadU(d, row(i + step) + c));
        hn::StoreU(both, d, row(i) + c);
      });
    }
  }
}

template <typename Lane>
void MergeSums(const SummaryRows& rows) {
  MergeColumns<Total, Lane>(rows, rows.width, 2 * rows.width);
}

template <class Form, typename Lane>
void Merge(const SummaryRows& rows) {
  MergeColumns<Greatest, Lane>(rows, 0, rows.width);
  auto* maxima = reinterpret_cast<Lane*>(rows.data);
  for (int64_t c = 0; c < rows.width; ++c) maxima[c] = Form::Shift(maxima[c]);
  MergeSums<Lane>(rows);
}

template <class Form, typename Lane>
bool NeedsSecondPass(const std::byte* whole, int64_t width) {
  return Form::kSumsLate || AnyShifts(reinterpret_cast<const Lane*>(whole), width);
}

template <template <typename> class Form, typename T>
constexpr SoftmaxKernel MakeSoftmax() {
  using Lane = Accumulator<T>;
  using Points = EntryPoints<Form<Lane>, T, Lane>;
  SoftmaxKernel kernel = {};
  kernel.run = Points::Run;
  kernel.summarize = Points::Summarize;
  kernel.merge = Merge<Form<Lane>, Lane>;
  kernel.needs_second_pass = NeedsSecondPass<Form<Lane>, Lane>;
  if constexpr (!Form<Lane>::kTakesGrad) kernel.sum_again = Points::SumAgain;
  kernel.merge_sums = MergeSums<Lane>;
  kernel.finish = Points::Finish;
  kernel.lane_bytes = sizeof(Lane);
  return kernel;
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_KERNELS_H_
