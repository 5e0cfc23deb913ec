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
    const size_t row_bytes = args.width * sizeof(Lane);
    std::memcpy(summary, batch.first, row_bytes);
    std::memcpy(summary + row_bytes, batch.second, row_bytes);
  }

  static void Merge(std::byte* summaries, int64_t stride, int64_t count, int64_t width) {
    Form::Merge({summaries, stride, count, width});
  }

  static void Finish(const SoftmaxArgs& args, const std::byte* summary) {
    const Batch<Lane> batch = Load(args);
    const size_t row_bytes = args.width * sizeof(Lane);
    std::memcpy(batch.first, summary, row_bytes);
    std::memcpy(batch.second, summary + row_bytes, row_bytes);
    Form::Finish(batch);
    CopyOut<T>(batch, args.out);
  }
};

template <template <typename> class Form, typename T>
constexpr SoftmaxKernel MakeSoftmax() {
  using Lane = Accumulator<T>;
  using Points = EntryPoints<Form<Lane>, T, Lane>;
  return {Points::Run, Points::Summarize, Points::Merge, Points::Finish, sizeof(Lane)};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_SOFTMAX_KERNELS_H_
