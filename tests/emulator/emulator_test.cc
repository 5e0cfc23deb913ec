// Correct kernels give the right results, and their faulty twins are caught.
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <vector>

#include "tests/emulator/test_arrays.h"
#include "tests/emulator/test_kernels.h"

#define EXPECT_FINDING(launch, message) EXPECT_DEATH((launch, cudaDeviceSynchronize()), message)

namespace skatter::internal::cuda {
namespace {

class Emulator : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(queue.error, 0); }

  Queue queue;
  const DeviceArray<> array{Iota(kTestThreads)};
  int32_t* const data = array.data();
};

Ints Rotated(int count, int group) {
  Ints values = Iota(count);
  for (int32_t& value : values) value = value / group * group + (value + 2) % group;
  return values;
}

// ---- Shared memory ------------------------------------------------------------------------------

TEST_F(Emulator, BarriersOrderSharedMemory) {
  const DeviceArray blocks(Iota(5 * kTestThreads));
  RotateBlocks(queue, 5, blocks.data(), Bug::kNone);
  EXPECT_EQ(blocks.Read(), Rotated(5 * kTestThreads, kTestThreads));
  RotateGroups(queue, data, Bug::kNone);
  EXPECT_EQ(array.Read(), Rotated(kTestThreads, 8));
}

TEST_F(Emulator, CatchesAMissingBarrier) {
  for (const Bug bug : {Bug::kNoBarrierAfterWrite, Bug::kNoBarrierAfterRead}) {
    EXPECT_FINDING(RotateBlocks(queue, 1, data, bug),
                   "race in shared memory.*in block 0, thread [0-9]+ .*BlockRotation");
  }
}

TEST_F(Emulator, CatchesARaceThatGivesTheRightResult) {
  EXPECT_FINDING(RotateGroups(queue, data, Bug::kNoBarrierAfterWrite), "this read and the write");
  EXPECT_FINDING(RotateGroups(queue, data, Bug::kNoBarrierAfterRead), "this write and the read");
  EXPECT_FINDING(RotateGroups(queue, data, Bug::kShortMask), "race in shared memory");
}

TEST_F(Emulator, SharedAtomicsRaceOnlyWithOtherAccesses) {
  EXPECT_FINDING(CountZeros(queue, data, Bug::kNoBarrierAfterWrite), "race in shared.*atomic");
  const DeviceArray zeros(Ints(kTestThreads, 0));
  CountZeros(queue, zeros.data(), Bug::kNone);
  EXPECT_EQ(zeros.Read(), Ints(kTestThreads, kTestThreads));
}

TEST_F(Emulator, CatchesASharedWriteOutOfBounds) {
  EXPECT_FINDING(RotateBlocks(queue, 1, data, Bug::kPastShared),
                 "write of 4 bytes out of the bounds of shared memory");
  EXPECT_FINDING(RotateBlocks(queue, 1, data, Bug::kPastArray), "index .* is out of the bounds");
}

TEST_F(Emulator, CatchesAReadOfUnwrittenSharedMemory) {
  EXPECT_FINDING(RotateBlocks(queue, 1, data, Bug::kUnwrittenShared), "read of unwritten shared");
}

// ---- Device memory ------------------------------------------------------------------------------

TEST_F(Emulator, CatchesAReadOfUnwrittenWorkspace) {
  const DeviceArray workspace(5);
  Increment(queue, 4, data, workspace.data());
  EXPECT_EQ(workspace.Read(), (Ints{1, 2, 3, 4, kPoisoned}));
  EXPECT_FINDING(Increment(queue, 5, workspace.data(), data), "unwritten device memory.*thread 4");
  EXPECT_FINDING(CopyBytes(queue, workspace.data(), data, 20), "unwritten device memory");
}

TEST_F(Emulator, ReadsWhatMayBePaddingAsPoison) {
  const DeviceArray padded(4), copy(4);
  Increment(queue, 1, data, padded.data());
  EXPECT_FINDING(CopyBytes(queue, padded.data(), copy.data(), 16), "unwritten device memory");
  Increment(queue, 2, data, padded.data() + 2);
  CopyBytes(queue, padded.data(), copy.data(), 16);
  EXPECT_EQ(copy.Read(), (Ints{1, kPoisoned, 1, 2}));
}

TEST_F(Emulator, ReadsTheProgramsConstants) {
  const DeviceArray<char> text(3);
  CopyBytes(queue, "abc", text.data(), 3);
  EXPECT_EQ(text.Read(), (std::vector{'a', 'b', 'c'}));
}

TEST_F(Emulator, ForgetsWhatFreedMemoryHeld) {
  for (const int count : {4, 100'000}) {
    int32_t* freed = DeviceArray(Iota(count)).data();
    EXPECT_FINDING(Increment(queue, 1, freed, data), "outside any allocation");
    const DeviceArray again(count);
    ASSERT_EQ(again.data(), freed);
    EXPECT_EQ(again.Read(), Ints(count, kPoisoned));
  }
}

TEST_F(Emulator, CatchesAnAccessOutOfBounds) {
  const DeviceArray small(Iota(3));
  EXPECT_FINDING(Increment(queue, 4, data, small.data()),
                 "write .* offset 12 from one of 12 bytes");
  EXPECT_FINDING(Increment(queue, 1, small.data() - 1, data), "read .* offset -4 from one of 12");
  EXPECT_FINDING(CopyWord(queue, small.data(), data), "read of .* outside any allocation");
  EXPECT_FINDING(CopyBytes(queue, data, small.data(), 13), "write of 13 bytes outside");
}

TEST_F(Emulator, CatchesAMisalignedAccess) {
  const DeviceArray copies(8);
  CopyWord(queue, data + 4, copies.data());
  CopyComplex(queue, data + 2, copies.data() + 4);
  EXPECT_EQ(copies.Read(), (Ints{4, 5, 6, 7, 2, 3, 4, 5}));
  EXPECT_FINDING(CopyWord(queue, data + 2, copies.data()), "misaligned access");
  EXPECT_FINDING(CopyWord(queue, data, copies.data() + 2), "misaligned access");
  EXPECT_FINDING(CopyComplex(queue, data + 1, copies.data()), "misaligned access");
}

TEST_F(Emulator, KeepsTheHostAndTheDevicesApart) {
  Ints on_heap(1);
  int32_t on_stack = 0;
  EXPECT_FINDING(Increment(queue, 1, on_heap.data(), data), "read .* a host pointer");
  EXPECT_FINDING(Increment(queue, 1, data, &on_stack), "write .* a host pointer");
  EXPECT_FINDING((cudaSetDevice(1), Increment(queue, 1, data, data)), "on another device");
  EXPECT_EXIT(static_cast<void>(*static_cast<volatile int32_t*>(data)),
              testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(Emulator, CatchesARaceInGlobalMemory) {
  EXPECT_FINDING(Increment(queue, kTestThreads - 1, data + 1, data), "race in global memory: read");
  const DeviceArray flag(1);
  EXPECT_FINDING(StoreAll(queue, 2, data, flag.data()), "two threads write different values");
  const DeviceArray sevens(Ints(1000, 7));
  StoreAll(queue, 1000, sevens.data(), flag.data());
  EXPECT_EQ(flag.Read(), Ints{7});
}

TEST_F(Emulator, FencesOrderGlobalMemory) {
  constexpr int kCount = 600;
  const DeviceArray terms(kCount);
  const DeviceArray arrivals(std::vector<uint32_t>{0});
  const auto sum = [&](Bug bug) {
    SumByLast(queue, kCount, terms.data(), arrivals.data(), data, bug);
  };
  EXPECT_FINDING(sum(Bug::kNoFenceAfterWrite), "race in global memory: read");
  EXPECT_FINDING(sum(Bug::kNoFenceBeforeRead), "race in global memory: read");
  sum(Bug::kNone);
  EXPECT_EQ(array.Read()[0], kCount);
}

TEST_F(Emulator, AThreadThatPollsLetsOthersRun) {
  CountInOrder(queue, data);
  EXPECT_EQ(array.Read()[0], kTestThreads);
  EXPECT_FINDING(CountInOrder(queue, data), "deadlock: every thread that could run is polling");
}

TEST_F(Emulator, AHugeAllocationCostsOnlyWhatIsTouched) {
  const DeviceArray huge(size_t{1} << 34);
  int32_t* last = huge.data() + (size_t{1} << 34) - 1;
  Increment(queue, 1, data, last);
  Increment(queue, 1, last, data);
  EXPECT_EQ(array.Read()[0], 2);
}

// ---- Threads and warps --------------------------------------------------------------------------

TEST_F(Emulator, RunsEachThreadOnceInAShuffledOrder) {
  const DeviceArray items(3000);
  TakeTurns(queue, 3000, data, items.data());
  Ints order = items.Read();
  EXPECT_NE(order, Iota(3000));
  std::ranges::sort(order);
  EXPECT_EQ(order, Iota(3000));
}

TEST_F(Emulator, ShufflesAndVotes) {
  const DeviceArray<Exchanged> results(kWarp);
  Exchange(queue, 8, results.data());
  int lane = 0;
  for (const Exchanged& got : results.Read()) {
    EXPECT_EQ(got.from_lane_10, lane / 8 * 8 + 2);
    EXPECT_EQ(got.up_by_2, lane % 8 >= 2 ? lane - 2 : lane);
    EXPECT_EQ(got.down_by_2, lane % 8 < 6 ? lane + 2 : lane);
    EXPECT_EQ(got.xor_8, lane & ~8);  // A lane sees earlier groups, but not later ones.
    EXPECT_EQ(got.odd_lanes, 0xAAAAAAAA);
    EXPECT_TRUE(got.any_is_5);
    EXPECT_FALSE(got.all_below_31);
    ++lane;
  }
}

TEST_F(Emulator, GroupsDivergeAndExit) {
  SumGroups(queue, data, Bug::kNone);
  const Ints sums = array.Read();
  for (int i = 0; i < kTestThreads; ++i) EXPECT_EQ(sums[i], (i / 8 * 64 + 28) << 3 * (i / 8));
}

TEST_F(Emulator, CatchesAWrongMask) {
  EXPECT_FINDING(SumGroups(queue, data, Bug::kShortMask), "is outside its mask 00000001");
  EXPECT_FINDING(SumGroups(queue, data, Bug::kLongMask), "deadlock: some lanes of mask ffffffff");
}

// ---- Arithmetic ---------------------------------------------------------------------------------

TEST_F(Emulator, DivisorIsExact) {
  const std::vector<int64_t> divisors = {1, 2, 3, 7, 1000, INT32_MAX, 1LL << 32, INT64_MAX};
  for (const int64_t divisor : divisors) {
    const int64_t multiple = INT64_MAX / divisor * divisor;
    std::vector<int64_t> values = {0, divisor - 1, divisor, multiple - 1, multiple, INT64_MAX};
    const DeviceArray on_device(values);
    Divide(queue, std::ssize(values), on_device.data(), Divisor(divisor), on_device.data());
    for (int64_t& value : values) value /= divisor;
    EXPECT_EQ(on_device.Read(), values);
  }
}

TEST_F(Emulator, HalvesRoundToNearestEven) {
  const DeviceArray<float> values({2049, 2051, 257, 259, 65520, 0x1p-25F, NAN});
  const DeviceArray<float> halves(14);
  RoundToHalves(queue, 7, values.data(), halves.data());
  std::vector<float> got = halves.Read();
  EXPECT_TRUE(std::isnan(got[12]) && std::isnan(got[13]));
  got.resize(12);
  EXPECT_EQ(got, (std::vector<float>{2048, 2048, 2052, 2048, 257, 256, 259, 260, INFINITY, 65536, 0,
                                     0x1p-25F}));
}

// ---- CUB ----------------------------------------------------------------------------------------

// Sorts on bits 4 to 7, with places as values. Returns the values.
Ints SortedPlaces(const DeviceArray<uint32_t>& keys, int count) {
  const DeviceArray<uint32_t> spare_keys(count);
  const DeviceArray<> places[] = {DeviceArray(Iota(count)), DeviceArray(Iota(count))};
  cub::DoubleBuffer key_buffers(keys.data(), spare_keys.data());
  cub::DoubleBuffer buffers(places[0].data(), places[1].data());
  size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, key_buffers, buffers, count, 4, 8, {});
  };
  EXPECT_EQ(sort(nullptr), cudaSuccess);
  const DeviceArray<char> scratch(bytes--);
  EXPECT_EQ(sort(scratch.data()), cudaErrorInvalidValue);
  ++bytes;
  EXPECT_EQ(sort(scratch.data()), cudaSuccess);
  EXPECT_EQ(places[buffers.selector ^ 1].Read(), Ints(count, kPoisoned));
  return places[buffers.selector].Read();
}

TEST_F(Emulator, SortIsStableOnItsBits) {
  const DeviceArray<uint32_t> even({0x02F, 0x110, 0x020, 0x001});
  const DeviceArray<uint32_t> odd({0x02F, 0x110, 0x020});
  EXPECT_EQ(SortedPlaces(even, 4), (Ints{3, 1, 0, 2}));
  EXPECT_EQ(SortedPlaces(odd, 3), (Ints{1, 0, 2}));
  EXPECT_EQ(SortedPlaces(DeviceArray<uint32_t>(3), 3), Ints(3, kPoisoned));
}

TEST_F(Emulator, ScanPassesOnWhatIsUnwritten) {
  const DeviceArray sums(5);
  Increment(queue, 3, data, sums.data());
  Increment(queue, 1, data, sums.data() + 4);
  const DeviceArray scratch(Iota(1000));
  size_t bytes = 4000;
  EXPECT_EQ(cub::DeviceScan::InclusiveSum(scratch.data(), bytes, sums.data(), sums.data(), 5, {}),
            cudaSuccess);
  EXPECT_EQ(sums.Read(), (Ints{1, 3, 6, kPoisoned, kPoisoned}));
  EXPECT_EQ(scratch.Read()[0], kPoisoned);
}

}  // namespace
}  // namespace skatter::internal::cuda
