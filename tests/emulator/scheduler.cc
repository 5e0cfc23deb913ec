#include "tests/emulator/scheduler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdint>
#include <deque>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "tests/emulator/checker.h"
#include "tests/emulator/report.h"

namespace skatter::emulator {
namespace {

namespace context = boost::context;

// Visits [0, size) from a random start by a random step, which takes no memory for a huge grid.
class RandomOrder {
 public:
  RandomOrder() = default;
  RandomOrder(uint32_t size, std::mt19937& random)
      : size_(size), left_(size), next_(random() % size), step_(random() % size) {
    while (std::gcd(step_, size_) != 1) ++step_;
  }

  bool empty() const { return left_ == 0; }

  uint32_t Next() {
    --left_;
    next_ += step_;
    if (next_ >= size_) next_ -= size_;
    return next_;
  }

 private:
  uint32_t size_ = 0;
  uint32_t left_ = 0;
  uint32_t next_ = 0;
  uint32_t step_ = 0;
};

// A worker runs one thread after another, so only a thread that waits costs a switch.
class Scheduler {
 public:
  void Run(const cudaLaunchConfig_t& config, const BoundKernel& kernel) {
    kernel_ = kernel;
    block_size_ = static_cast<int>(config.blockDim.x);
    blocks_ = RandomOrder(config.gridDim.x, random_);
    running.kernel = kernel.name;
    SwitchTo(NextWorker());
    running.kernel = nullptr;
  }

  void SyncThreads() {
    checker::Leave();
    at_barrier_.push_back(running.thread);
    TryBarrier();
    Wait();
    checker::Enter();
  }

  // Blocks run one at a time, so a thread can only be waiting for another of its own block.
  void Sleep() {
    constexpr int kMostNaps = 100'000;
    if (++naps_ > kMostNaps) Report("deadlock: every thread that could run is polling");
    const Stamp stamp = checker::Leave();
    asleep_.push_back(running.thread);
    Wait();
    checker::Reenter(stamp);
  }

  uint64_t Meet(Collective collective, uint32_t mask, uint64_t value, int source) {
    naps_ = 0;
    const int warp = running.thread / kLanes;
    const int lane = running.thread % kLanes;
    if ((mask >> lane & 1) == 0) Report("lane %d is outside its mask %08x", lane, mask);
    if (collective == Collective::kShuffle && (mask >> source & 1) == 0) {
      Report("shuffle from lane %d, which is outside its mask %08x", source, mask);
    }
    const Stamp stamp = checker::Leave();
    Thread& thread = threads_[running.thread];
    thread = {current_, collective, mask, source, value};
    warps_[warp].waiting |= 1U << lane;
    TryMeeting(warp, lane);
    Wait();
    if (collective == Collective::kSync) {
      checker::Enter();
    } else {
      checker::Reenter(stamp);
    }
    return thread.result;
  }

 private:
  struct Worker {
    context::fiber fiber;  // Empty while it runs.
    uintptr_t stack = 0;
  };

  // A thread that waits, and what it brings to its meeting.
  struct Thread {
    Worker* worker;
    Collective collective;
    uint32_t mask;
    int source;
    uint64_t value;
    uint64_t result = 0;
  };

  struct Warp {
    uint32_t live;  // The lanes that have not exited, started or not.
    uint32_t waiting;
  };

  // ---- Threads ----------------------------------------------------------------------------------

  // Moves on to the next block when this one is done.
  bool HasUnstartedThread() {
    if (live_ == 0 && !blocks_.empty()) {
      running.block = blocks_.Next();
      unstarted_ = RandomOrder(block_size_, random_);
      live_ = block_size_;
      for (int first = 0; first < block_size_; first += kLanes) {
        warps_[first / kLanes] = {~0U >> std::max(first + kLanes - block_size_, 0), 0};
      }
      checker::BeginBlock();
    }
    return !unstarted_.empty();
  }

  void RunThread() {
    const int thread = running.thread = static_cast<int>(unstarted_.Next());
    checker::Enter();
    kernel_.run(kernel_.closure);
    checker::Leave();

    // Nothing waits for a thread that has exited.
    --live_;
    naps_ = 0;
    Warp& warp = warps_[thread / kLanes];
    warp.live &= ~(1U << thread % kLanes);
    ForEachLane(warp.waiting, [&](int lane) { TryMeeting(thread / kLanes, lane); });
    if (!at_barrier_.empty()) TryBarrier();
  }

  void TryBarrier() {
    if (std::ssize(at_barrier_) < live_) return;
    checker::SyncBlock();
    ready_.swap(at_barrier_);
  }

  // Completes the meeting that a lane waits at, if all have come.
  void TryMeeting(int index, int lane) {
    Warp& warp = warps_[index];
    Thread* lanes = &threads_[index * kLanes];
    const Thread& caller = lanes[lane];
    const uint32_t members = caller.mask & warp.live;
    if ((members & ~warp.waiting) != 0) return;

    bool same = true;  // A member may be at another meeting, and come to this one later.
    uint32_t votes = 0;
    ForEachLane(members, [&](int i) {
      same &= lanes[i].mask == caller.mask && lanes[i].collective == caller.collective;
      votes |= uint32_t{lanes[i].value != 0} << i;
    });
    if (!same) return;

    if (caller.collective == Collective::kSync) checker::SyncWarp(index, caller.mask);
    warp.waiting &= ~members;
    ForEachLane(members, [&](int i) {
      // CUDA leaves the value of a lane that has exited undefined.
      constexpr uint64_t kUndefined = UINT64_MAX / 0xFF * static_cast<uint64_t>(kPoison);
      const int source = lanes[i].source;
      const uint64_t shuffled = (members >> source & 1) != 0 ? lanes[source].value : kUndefined;
      lanes[i].result = caller.collective == Collective::kVote ? votes : shuffled;
      ready_.push_back(index * kLanes + i);
    });
  }

  void Wait() {
    threads_[running.thread].worker = current_;
    SwitchTo(NextWorker());
  }

  [[noreturn]] void ReportDeadlock() const {
    // Were all at the barrier, it would have opened.
    const Warp* warp = warps_.data();
    while (warp->waiting == 0) ++warp;
    running.thread =
        static_cast<int>(warp - warps_.data()) * kLanes + std::countr_zero(warp->waiting);
    Report("deadlock: some lanes of mask %08x never come; %zu threads are at __syncthreads",
           threads_[running.thread].mask, at_barrier_.size());
  }

  // ---- Workers ----------------------------------------------------------------------------------

  Worker* NextWorker() {
    if (ready_.empty() && unstarted_.empty()) ready_.swap(asleep_);
    if (!ready_.empty()) {
      running.thread = ready_.back();
      ready_.pop_back();
      return threads_[running.thread].worker;
    }
    if (HasUnstartedThread()) {
      if (idle_.empty()) return NewWorker();
      Worker* worker = idle_.back();
      idle_.pop_back();
      return worker;
    }
    if (live_ > 0) ReportDeadlock();
    return &host_;
  }

  Worker* NewWorker() {
    context::protected_fixedsize_stack allocator(kStackBytes);
    const context::stack_context stack = allocator.allocate();
    Worker& worker = workers_.emplace_back();
    worker.stack = reinterpret_cast<uintptr_t>(stack.sp) - kStackBytes;
    // Stacks that all ended at a page's end would share a few sets of the cache.
    const size_t stagger = workers_.size() % 16 * 256;
    const context::preallocated part(static_cast<char*>(stack.sp) - stagger, stack.size - stagger,
                                     stack);
    const auto work = [this](context::fiber&& from) -> context::fiber {
      previous_->fiber = std::move(from);
      while (true) {
        while (HasUnstartedThread()) RunThread();
        idle_.push_back(current_);
        SwitchTo(NextWorker());
      }
    };
    worker.fiber = context::fiber(std::allocator_arg, part, allocator, work);
    return &worker;
  }

  void SwitchTo(Worker* worker) {
    if (worker == current_) return;
    previous_ = std::exchange(current_, worker);
    running.stack.store(worker->stack, std::memory_order_relaxed);
    context::fiber from = std::move(worker->fiber).resume();
    previous_->fiber = std::move(from);
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  BoundKernel kernel_ = {};
  int block_size_ = 0;
  RandomOrder blocks_;

  RandomOrder unstarted_;
  int live_ = 0;
  std::vector<int> ready_;
  std::vector<int> at_barrier_;
  std::vector<int> asleep_;
  int naps_ = 0;  // Since any thread last did anything else.
  std::array<Thread, kMaxThreads> threads_ = {};
  std::array<Warp, kMaxThreads / kLanes> warps_ = {};

  Worker host_;
  Worker* current_ = &host_;
  Worker* previous_ = nullptr;
  std::deque<Worker> workers_;
  std::vector<Worker*> idle_;
};

// It is never destroyed, since that would unwind its fibers.
Scheduler& TheScheduler() {
  static auto* const scheduler = new Scheduler;
  return *scheduler;
}

}  // namespace

void RunGrid(const Memory& memory, const cudaLaunchConfig_t& config, const BoundKernel& kernel) {
  checker::BeginLaunch(memory, config.dynamicSmemBytes);
  TheScheduler().Run(config, kernel);
}

Index ThreadIndex() { return {static_cast<unsigned>(running.thread)}; }
Index BlockIndex() { return {running.block}; }

uint64_t Meet(Collective collective, unsigned mask, uint64_t value, int source) {
  return TheScheduler().Meet(collective, mask, value, source);
}

}  // namespace skatter::emulator

// NOLINTBEGIN(bugprone-reserved-identifier)
void __syncthreads() { skatter::emulator::TheScheduler().SyncThreads(); }
void __threadfence() { skatter::emulator::checker::Fence(); }
void __nanosleep(unsigned /*nanoseconds*/) { skatter::emulator::TheScheduler().Sleep(); }
// NOLINTEND(bugprone-reserved-identifier)
