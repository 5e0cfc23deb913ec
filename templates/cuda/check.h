// Finds the first fault in some data, whatever order the threads run in.
//
// An inspection is a struct with
//
//   Inspect(item)            Finding::kClean, or a *flaw*: a number that is least for the first
//   fault Fetch(item)              optional, as for ForOwnItems() Describe(flaw, finding)  fills in
//   its position, its value and so on Accompany(first, step)   optional: other work that each
//   thread of the launch takes a share of
//
// Each block of the search leaves its own first finding. One block then gives the *verdict*: it
// opens or closes the gate, and reports the first of the findings. That block is the search's only
// one, or its last to finish. But blocks can only be counted in a gate that is open, and otherwise
// the verdict falls to the next launch.
#ifndef SKATTER_TEMPLATES_CUDA_CHECK_H_
#define SKATTER_TEMPLATES_CUDA_CHECK_H_

#include <algorithm>
#include <cstdint>

#include "templates/cuda/fault.h"
#include "templates/cuda/simt.h"

namespace skatter::internal::cuda {
namespace {

// Claims the caller's record, unless it holds an earlier fault. Calls on other streams may be after
// the same record.
SKATTER_DEVICE void Record(const Guard& guard, Finding finding) {
  Fault& record = *guard.record;
  if (atomicCAS(&record.code, 0, CodeOf(finding.kind)) != 0) return;
  const Fault& likeliest = guard.fault;
#pragma unroll 1
  for (size_t i = 0; i < sizeof(record.argument); ++i) record.argument[i] = likeliest.argument[i];
#pragma unroll 1
  for (int i = 0; i < likeliest.rank; ++i) record.extents[i] = likeliest.extents[i];
  record.rank = likeliest.rank;
  record.position = finding.position;
  record.value = finding.value;
  record.detail = finding.detail;
  record.kind = finding.kind;
}

// One block takes milliseconds over a large output, but only after a fault. A launch of its own
// would cost every call that has none.
SKATTER_DEVICE void ZeroOutputs(Thread thread, int threads, const Guard& guard) {
#pragma unroll 1
  for (const Bytes& output : guard.zeroed) {
    const bool is_aligned = reinterpret_cast<uintptr_t>(output.data) % kPackBytes == 0;
    const int64_t packs = is_aligned ? output.size / kPackBytes : 0;
    for (int64_t i = thread.index; i < packs; i += threads) {
      reinterpret_cast<uint4*>(output.data)[i] = {};
    }
    for (int64_t i = packs * kPackBytes + thread.index; i < output.size; i += threads) {
      output.data[i] = {};
    }
  }
}

// The shared memory of a block that checks. All `threads` of the block make each call.
class Jury {
 public:
  // Leaves the block's finding, given each thread's least flaw.
  template <typename Inspection>
  SKATTER_DEVICE void Note(Thread thread, const Guard& guard, const Inspection& inspection,
                           uint64_t flaw) {
    flaw = Least(thread, flaw);
    if (thread.index != 0) return;
    Finding finding = {flaw, 0, 0, 0, guard.fault.kind};
    if (flaw != Finding::kClean) inspection.Describe(flaw, finding);
    guard.findings[thread.block] = finding;
  }

  // Whether all other blocks have left their findings. The gate must be open.
  SKATTER_DEVICE bool IsLast(Thread thread, const Guard& guard) {
    if (thread.index == 0) is_last_ = ArrivesLast(&guard.gate->finished_blocks, guard.blocks);
    __syncthreads();
    if (is_last_) __threadfence();
    return is_last_;
  }

  SKATTER_DEVICE void GiveVerdict(Thread thread, int threads, const Guard& guard) {
    uint64_t own = Finding::kClean;
    int block = 0;
    for (int i = thread.index; i < guard.blocks; i += threads) {
      const uint64_t flaw = guard.findings[i].flaw;
      block = flaw < own ? i : block;
      own = std::min(own, flaw);
    }
    const uint64_t first = Least(thread, own);
    if (thread.index == 0) *guard.gate = {first != Finding::kClean, 0};
    if (first == Finding::kClean) return;
    if (own == first) Record(guard, guard.findings[block]);
    ZeroOutputs(thread, threads, guard);
  }

 private:
  SKATTER_DEVICE uint64_t Least(Thread thread, uint64_t flaw) {
    if (thread.index == 0) least_ = Finding::kClean;
    __syncthreads();
    if (flaw != Finding::kClean) atomicMin(&least_, static_cast<unsigned long long>(flaw));
    __syncthreads();
    flaw = least_;
    __syncthreads();
    return flaw;
  }

  unsigned long long least_;  // It has atomicMin's type.
  bool is_last_;
};

// Inspects a thread's share of [0, count), among `blocks` of `threads`, and returns its least flaw.
template <typename Inspection>
SKATTER_DEVICE uint64_t InspectOwnItems(Thread thread, int threads, int blocks, int64_t count,
                                        const Inspection& inspection) {
  uint64_t flaw = Finding::kClean;
  ForOwnItemsInTurns<Tuning::kIndicesPerThread>(
      thread, threads, blocks, count, inspection,
      [&](const auto&... item) { flaw = std::min<uint64_t>(flaw, inspection.Inspect(item...)); });
  return flaw;
}

template <typename Inspection>
struct Search {
  static constexpr int kThreads = Tuning::kThreads;
  using Shared = Jury;

  SKATTER_DEVICE void operator()(Thread thread, Jury& jury) const {
    if constexpr (requires { &Inspection::Accompany; }) {
      inspection.Accompany(thread.block * kThreads + thread.index, guard.blocks * kThreads);
    }
    const uint64_t flaw = InspectOwnItems(thread, kThreads, guard.blocks, count, inspection);
    if (guard.gate == nullptr) return;
    jury.Note(thread, guard, inspection, flaw);
    if (guard.blocks == 1 || (gives_verdict && jury.IsLast(thread, guard))) {
      jury.GiveVerdict(thread, kThreads, guard);
    }
  }

  int64_t count;
  bool gives_verdict;
  Guard guard;
  Inspection inspection;
};

struct Verdict {
  static constexpr int kThreads = Tuning::kThreads;
  using Shared = Jury;

  SKATTER_DEVICE void operator()(Thread thread, Jury& jury) const {
    jury.GiveVerdict(thread, kThreads, guard);
  }

  Guard guard;
};

// Inspects each item in [0, count), and returns whether the verdict is still to be given. With no
// gate in `guard`, no item may have a flaw.
template <typename Inspection>
bool StartCheck(Queue& queue, const Guard& guard, int64_t count, const Inspection& inspection) {
  if (guard.gate == nullptr && count == 0) return false;
  const bool gives_verdict = guard.blocks == 1 || queue.failed != nullptr;
  Launch(queue, guard.blocks, Search<Inspection>{count, gives_verdict, guard, inspection});
  if (guard.gate == nullptr) return false;
  if (gives_verdict) queue.failed = &guard.gate->failed;
  return !gives_verdict;
}

template <typename Inspection>
void Check(Queue& queue, const Guard& guard, int64_t count, const Inspection& inspection) {
  if (!StartCheck(queue, guard, count, inspection)) return;
  Launch(queue, 1, Verdict{guard});
  queue.failed = &guard.gate->failed;
}

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_CHECK_H_
