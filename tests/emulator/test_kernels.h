// Small kernels for the emulator's own tests. Each is correct unless it is asked for a bug.
#ifndef SKATTER_TESTS_EMULATOR_TEST_KERNELS_H_
#define SKATTER_TESTS_EMULATOR_TEST_KERNELS_H_

#include <cstdint>

#include "templates/cuda/layout.h"
#include "templates/cuda/queue.h"

namespace skatter::internal::cuda {

inline constexpr int kTestThreads = 64;

enum class Bug {
  kNone,
  kNoBarrierAfterWrite,
  kNoBarrierAfterRead,
  kShortMask,
  kLongMask,
  kPastArray,
  kPastShared,
  kUnwrittenShared,
  kNoFenceAfterWrite,
  kNoFenceBeforeRead,
};

// to[i] = from[i] + 1.
void Increment(Queue& queue, int64_t count, const int32_t* from, int32_t* to);

// Copies 16 bytes as one word, as a complex number, or with memcpy.
void CopyWord(Queue& queue, const void* from, void* to);
void CopyComplex(Queue& queue, const void* from, void* to);
void CopyBytes(Queue& queue, const void* from, void* to, int64_t bytes);

// Each of `count` threads stores its value to the one element.
void StoreAll(Queue& queue, int64_t count, const int32_t* values, int32_t* to);

// Lists the items in the order that their threads run in.
void TakeTurns(Queue& queue, int64_t count, int32_t* counter, int32_t* items);

// Each of `count` threads writes 1 to its term, and the last to arrive adds them up in `sum`.
void SumByLast(Queue& queue, int count, int32_t* terms, uint32_t* arrivals, int32_t* sum, Bug bug);

// The threads of one block each poll `counter` until that has their number, and then raise it.
void CountInOrder(Queue& queue, int32_t* counter);

void Divide(Queue& queue, int64_t count, const int64_t* from, Divisor divisor, int64_t* to);

// Rounds each value to float16 and to bfloat16, and widens it again.
void RoundToHalves(Queue& queue, int64_t count, const float* from, float* to);

// These work in place, on kTestThreads elements a block.

// Moves each element two places down, cyclically, through shared memory: within a block, or within
// each group of 8 lanes.
void RotateBlocks(Queue& queue, int64_t blocks, int32_t* data, Bug bug);
void RotateGroups(Queue& queue, int32_t* data, Bug bug);

// Gives each thread the number of the block's elements that are 0, counted in shared memory.
void CountZeros(Queue& queue, int32_t* data, Bug bug);

// Sums groups of 8 lanes. Group g sums g + 1 times, and the last exits before the final barrier.
void SumGroups(Queue& queue, int32_t* data, Bug bug);

// What one warp gets from each intrinsic, with the lane's number as its value.
struct Exchanged {
  int32_t from_lane_10;
  int32_t up_by_2;
  int32_t down_by_2;
  int32_t xor_8;
  uint32_t odd_lanes;
  int32_t any_is_5;
  int32_t all_below_31;
};
void Exchange(Queue& queue, int width, Exchanged* to);

}  // namespace skatter::internal::cuda

#endif  // SKATTER_TESTS_EMULATOR_TEST_KERNELS_H_
