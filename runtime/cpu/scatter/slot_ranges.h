// Cuts the slots of a scatter into ranges that have about equally many entries.
#ifndef SKATTER_RUNTIME_CPU_SCATTER_SLOT_RANGES_H_
#define SKATTER_RUNTIME_CPU_SCATTER_SLOT_RANGES_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/core/sizes.h"
#include "runtime/cpu/scatter/choice.h"

namespace skatter::internal::cpu {

class SlotRanges {
 public:
  // The owner of each range reads the whole index, so more would gain little.
  static constexpr int64_t kMaxRanges = 4;

  // One range of all the slots.
  explicit SlotRanges(int64_t bound) : cuts_{0, bound} {}

  // Cuts at multiples of `grain`, near the quantiles of a sample of slot_of(entry). Values that are
  // out of range are taken to be dropped. It is not inlined, so that the samples leave the stack.
  template <typename SlotOf>
  [[gnu::noinline]] SlotRanges(int64_t bound, int64_t count, int64_t grain, int64_t entries,
                               SlotOf slot_of)
      : count_(count) {
    int64_t samples[kMaxSamples];
    const int64_t size = std::clamp<int64_t>(entries / 1024, kMinSamples, kMaxSamples);
    for (int64_t i = 0; i < size; ++i) {
      // One from each range of the entries. The golden ratio keeps them out of step with a
      // period.
      const uint32_t fraction = static_cast<uint32_t>(i) * 0x9e3779b9u;
      samples[i] = slot_of((i * entries + ((fraction * entries) >> 32)) / size);
    }
    CutAtQuantiles({samples, samples + size}, bound, grain);
  }

  int64_t size() const { return count_; }
  Range operator[](int64_t i) const { return {cuts_[i], cuts_[i + 1]}; }

  SlotSharing sharing() const { return {count_, SlotSharing::kAll * most_samples_ / num_samples_}; }

 private:
  static constexpr int64_t kMinSamples = 32;
  // Enough to balance two ranges within a few percent.
  static constexpr int64_t kMaxSamples = 1024;

  void CutAtQuantiles(std::span<int64_t> samples, int64_t bound, int64_t grain);

  int64_t count_ = 1;
  int64_t cuts_[kMaxRanges + 1] = {};
  int64_t most_samples_ = 1;
  int64_t num_samples_ = 1;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SCATTER_SLOT_RANGES_H_
