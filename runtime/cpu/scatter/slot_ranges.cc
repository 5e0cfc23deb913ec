#include "runtime/cpu/scatter/slot_ranges.h"

namespace skatter::internal::cpu {

void SlotRanges::CutAtQuantiles(std::span<int64_t> samples, int64_t bound, int64_t grain) {
  const auto is_dropped = [=](int64_t slot) { return slot < 0 || slot >= bound; };
  const auto end = std::remove_if(samples.begin(), samples.end(), is_dropped);
  const int64_t kept = end - samples.begin();
  auto rest = samples.begin();
  int64_t most = 0;
  for (int64_t range = 1; range <= count_; ++range) {
    int64_t cut = bound;
    if (range < count_ && rest < end) {
      const auto quantile = std::max(rest, samples.begin() + kept * range / count_);
      std::nth_element(rest, quantile, end);
      cut = *quantile / grain * grain;
    }
    const auto next = std::partition(rest, end, [=](int64_t slot) { return slot < cut; });
    most = std::max(most, next - rest);
    rest = next;
    cuts_[range] = cut;
  }
  most_samples_ = most;
  num_samples_ = std::ssize(samples);
}

}  // namespace skatter::internal::cpu
