#include "runtime/cpu/softmax/partition.h"

#include <algorithm>
#include <cstdint>

#include "runtime/core/sizes.h"
#include "runtime/cpu/gather/gather.h"
#include "runtime/cpu/index/resolve.h"
#include "runtime/cpu/parallel/partition.h"
#include "runtime/cpu/platform/read_ahead.h"
#include "runtime/cpu/softmax/choice.h"
#include "runtime/cpu/softmax/softmax.h"

namespace skatter::internal::cpu {
namespace {

class SortedTerms {
 public:
  SortedTerms(const Env& env, const Indices& ids, const SoftmaxStep& step)
      : ids_(ids),
        step_(step),
        bins_(ids.bound + 1),
        pitch_(bins_ + kLineBytes / int64_t{sizeof(int32_t)}),
        parts_(env.threads.WorkersFor(SaturatingMul(ids.size, kTuning.softmax.entry_cost))),
        places_(env.arena.Take<int32_t>(ids.size)),
        offsets_(env.arena.Take<int32_t>(bins_)),
        cursors_(env.arena.Take<int32_t>(parts_ * pitch_)),
        values_(Like(env.arena, step.values)),
        grad_(Like(env.arena, step.grad)),
        out_(Like(env.arena, step.values)) {}

  void Run(const Env& env) const {
    const int64_t bytes = SizeOf(step_.values.dtype);
    if (!env.dry()) {
      bytes == 2   ? Distribute<uint16_t>(env)
      : bytes == 4 ? Distribute<uint32_t>(env)
                   : Distribute<uint64_t>(env);
    }
    const Groups groups = {{offsets_, false}, nullptr, ids_.bound, ids_.size};
    Softmax(env, {step_.op, values_, grad_, 0, groups, out_});
    if (!env.dry()) GatherSlices(env, out_, 0, {{places_, false}, ids_.size, ids_.size}, step_.out);
  }

 private:
  static Tensor Like(Arena& arena, Tensor tensor) {
    if (tensor.given()) tensor.data = arena.Take(MakeRowMajor(tensor));
    return tensor;
  }

  // The ids are counted in one pass and placed in another, so that needs a copy of them. Each is
  // then replaced by its entry's place.
  template <typename T>
  void Distribute(const Env& env) const {
    const auto* id = static_cast<const int32_t*>(Own(env, ids_, places_).values.data);
    const auto parts = static_cast<int>(std::clamp<int64_t>(
        ids_.size / bins_ / kTuning.softmax.shortest_partitioned_run, 1, parts_));
    const Partition partition = {env.threads, {0, ids_.size}, parts, bins_, cursors_, pitch_};
    partition.Count(0, [=](Range own, int32_t* counts) {
      ForEachAhead(id, own, [=](int64_t k) { ++counts[id[k]]; });
    });
    std::copy_n(cursors_, bins_, offsets_);
    const auto move = [](const Tensor& from, const Tensor& to) {
      return [source = reinterpret_cast<const T*>(from.data),
              target = reinterpret_cast<T*>(to.data)](int64_t k, int64_t place) {
        if (source == nullptr) return;
        __builtin_prefetch(target + place + kLineBytes / sizeof(T),
                           1);  // The hardware follows few streams.
        target[place] = source[k];
      };
    };
    partition.ForEachPart([&](Range own, int32_t* cursors) {
      ForEachAhead(id, own,
                   [=, places = places_, move_value = move(step_.values, values_),
                    move_grad = move(step_.grad, grad_)](int64_t k) {
                     const int32_t place = places[k] = cursors[id[k]]++;
                     move_value(k, place);
                     move_grad(k, place);
                   });
    });
  }

  const Indices& ids_;
  const SoftmaxStep& step_;
  const int64_t bins_;  // The last is for the entries that are dropped.
  const int64_t pitch_;
  const int parts_;
  int32_t* const places_;
  int32_t* const offsets_;
  int32_t* const cursors_;
  const Tensor values_;
  const Tensor grad_;
  const Tensor out_;
};

bool HasScalars(const Tensor& tensor) {
  return !tensor.given() || (tensor.rank == 1 && tensor.strides[0] == SizeOf(tensor.dtype));
}

}  // namespace

bool SoftmaxByPartition(const Env& env, const Indices& ids, const SoftmaxStep& step) {
  const Arena::Scope scope(env.arena);
  if (env.dry()) {
    // The workspace also serves calls with fewer segments, and with other strides.
    Indices fewer = ids;
    fewer.bound = std::min(ids.bound, kTuning.softmax.most_partitioned_segments);
    const Choice choice =
        ChooseSoftmax({ids.size, /*segments=*/1, step.values.rank == 1, ids.sorted});
    if (Pick(choice) == Method::kSoftmaxPartition) SortedTerms(env, fewer, step).Run(env);
    return false;
  }
  const bool has_scalars = HasScalars(step.values) && HasScalars(step.grad) && HasScalars(step.out);
  if (env.Decide(ChooseSoftmax({ids.size, ids.bound, has_scalars, ids.sorted})) !=
      Method::kSoftmaxPartition) {
    return false;
  }
  SortedTerms(env, ids, step).Run(env);
  return true;
}

}  // namespace skatter::internal::cpu
