// Which accesses CUDA orders before which, whatever order the emulator ran them in.
#ifndef SKATTER_TESTS_EMULATOR_ORDER_H_
#define SKATTER_TESTS_EMULATOR_ORDER_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace skatter::emulator {

inline constexpr int kLanes = 32;
inline constexpr int kMaxThreads = 1024;

// Names what one thread does between two of its barriers. Each byte of memory has its writer's.
using Stamp = uint32_t;
inline constexpr Stamp kUnwritten = 0;
inline constexpr Stamp kSettled = 1;  // Written, by no kernel.

// Calls f(lane) for each set bit.
template <typename F>
void ForEachLane(uint32_t lanes, F f) {
  for (; lanes != 0; lanes &= lanes - 1) f(std::countr_zero(lanes));
}

// Stamps are issued in rising order, so a launch, a block, and a block's *phase* between two of its
// barriers each have a range of them.
class Order {
 public:
  // Returns whether the stamps have started over.
  bool BeginLaunch() {
    const bool restarts = next_ > INT32_MAX;
    if (restarts) {
      next_ = kSettled + 1;
      synced_ = {};
    }
    launch_ = next_;
    return restarts;
  }

  void BeginBlock() {
    block_ = next_;
    threads_.clear();
  }

  void BeginPhase() { phase_ = next_; }

  // Each lane learns what any of them had waited for.
  void SyncWarp(int warp, uint32_t mask) {
    Clock* clocks = &synced_[warp * kLanes];
    Clock merged = {};
    ForEachLane(mask, [&](int lane) {
      for (int i = 0; i < kLanes; ++i) merged[i] = std::max(merged[i], clocks[lane][i]);
    });
    ForEachLane(mask, [&](int lane) { merged[lane] = next_; });
    ForEachLane(mask, [&](int lane) { clocks[lane] = merged; });
  }

  Stamp Issue(int thread) {
    threads_.push_back(thread);
    return next_++;
  }

  bool InLaunch(Stamp stamp) const { return stamp - launch_ < next_ - launch_; }
  bool InBlock(Stamp stamp) const { return stamp - block_ < next_ - block_; }
  bool InPhase(Stamp stamp) const { return stamp - phase_ < next_ - phase_; }

  Stamp next() const { return next_; }

  // For a stamp of this block.
  int ThreadOf(Stamp stamp) const { return threads_[stamp - block_]; }

  // Calls f(stamp) for each that this thread of the block has had, from `first` on.
  template <typename F>
  void ForEachOfThread(int thread, Stamp first, F f) const {
    for (Stamp stamp = InBlock(first) ? first : block_; stamp < next_; ++stamp) {
      if (ThreadOf(stamp) == thread) f(stamp);
    }
  }

  // Whether nothing orders the stamp's accesses before what the thread does now.
  bool Races(Stamp stamp, int thread) const {
    if (!InPhase(stamp)) return InLaunch(stamp) && !InBlock(stamp);
    const int other = ThreadOf(stamp);
    if (other / kLanes != thread / kLanes) return true;
    return other != thread && stamp >= synced_[thread][other % kLanes];
  }

 private:
  // For each lane of a thread's warp, the first stamp that the thread has not waited for.
  using Clock = std::array<Stamp, kLanes>;

  Stamp next_ = kSettled + 1;
  Stamp launch_ = next_;
  Stamp block_ = next_;
  Stamp phase_ = next_;
  std::vector<int> threads_;  // For each stamp of the block.
  std::array<Clock, kMaxThreads> synced_ = {};
};

}  // namespace skatter::emulator

#endif  // SKATTER_TESTS_EMULATOR_ORDER_H_
