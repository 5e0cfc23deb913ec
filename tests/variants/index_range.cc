// The index_range kernel finds an index's minimum, its maximum and whether it is sorted. A lane
// that it misses lets a bad index through, so these checks plant one fault at a time.
#include <cstdint>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/isa.h"
#include "tests/support/random.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"

namespace skatter::test {
namespace {

// The index under test is 1, 1, ..., 1, so 0 is a descent and kExtent is the first bad value.
constexpr int64_t kExtent = 3;

// Replaces one value of an index for as long as it lives.
class Plant {
 public:
  Plant(const Array& index, int64_t position, int64_t value) : index_(index), position_(position) {
    Set(value);
  }
  Plant(const Plant&) = delete;
  Plant& operator=(const Plant&) = delete;
  ~Plant() { Set(1); }

 private:
  void Set(int64_t value) {
    if (index_.dtype() == kInt32) {
      index_.origin<int32_t>()[position_] = static_cast<int32_t>(value);
    } else {
      index_.origin<int64_t>()[position_] = value;
    }
  }

  const Array& index_;
  int64_t position_;
};

// Some are in range if only their low half is read, or if they are compared without a sign.
std::vector<int64_t> BadValues(DType dtype) {
  if (dtype == kInt32) {
    return {-1, kExtent, std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()};
  }
  return {-1, kExtent, (int64_t{1} << 32) + 1, 1 - (int64_t{1} << 32),
          std::numeric_limits<int64_t>::min()};
}

std::string At(const std::string& name, int64_t position) {
  return name + "[" + std::to_string(position) + "]";
}

void CheckFaultsAt(DType dtype, int64_t n, const std::vector<int64_t>& positions,
                   const Choices& choices) {
  SCOPED_TRACE(testing::Message() << n << " entries on " << choices.num_threads << " threads");
  const Array index(dtype, {n}, {}, choices.edge);
  index.Write(Indices(std::vector<int64_t>(n, 1), dtype).origin());
  const Array data = Broadcast(kInt8, {n}, 1);
  const Array table = Broadcast(kInt8, {kExtent}, 1);
  const SegmentCall as_ids({.data = data, .ids = index, .num_segments = kExtent}, choices);
  const SegmentCall as_sorted_ids(
      {.data = data, .ids = index, .num_segments = kExtent, .ids_sorted = true}, choices);
  const SegmentCall as_rows({.data = table, .offsets = Indices({0, n}), .rows = index}, choices);
  const SegmentCall as_offsets({.data = table.View({kExtent - 1}), .offsets = index}, choices);

  const std::vector<int64_t> bad_values = BadValues(dtype);
  for (size_t i = 0; i < positions.size(); ++i) {
    const int64_t position = positions[i];
    const int64_t bad = bad_values[i % bad_values.size()];
    const std::string value = std::to_string(bad);
    {
      const Plant plant(index, position, bad);
      ASSERT_TRUE(IsRefused(as_ids, SKATTER_INDEX_OUT_OF_RANGE, {At("ids", position), value}));
      ASSERT_TRUE(IsRefused(as_rows, SKATTER_INDEX_OUT_OF_RANGE, {At("rows", position), value}));
      ASSERT_TRUE(
          IsRefused(as_offsets, SKATTER_INDEX_OUT_OF_RANGE, {At("offsets", position), value}));
    }
    if (position > 0) {
      const Plant plant(index, position, 0);
      ASSERT_TRUE(IsRefused(as_sorted_ids, SKATTER_INVALID_ARGUMENT, {At("ids", position), "0"}));
      ASSERT_TRUE(IsRefused(as_offsets, SKATTER_INVALID_ARGUMENT, {At("offsets", position), "0"}));
    }
    const int64_t largest = dtype == kInt32 ? 1000 + position : (int64_t{1} << 32) - position;
    const Plant plant(index, position, largest);
    int64_t num_segments = 0;
    ASSERT_TRUE(IsOk(skatter_infer_num_segments(&as_ids.context, index.tensor(), &num_segments)));
    ASSERT_EQ(num_segments, largest + 1) << "at " << position;
  }

  for (const SegmentCall* call : {&as_ids, &as_sorted_ids, &as_rows, &as_offsets}) {
    ASSERT_TRUE(IsOk(call->RunGuarded()));
  }
}

// Without a promise of order, a lone descent is no error, but must not be taken for sorted.
void CheckLoneDescents(DType dtype) {
  constexpr int64_t kCount = 70;
  const Array ids = Indices(std::vector<int64_t>(kCount, 1), dtype);
  for (int64_t position = 0; position < kCount; ++position) {
    const Plant plant(ids, position, 0);
    std::vector<Number> values(kCount, 1);
    values[position] = 1000;
    const Array sums =
        SegmentReduce({.data = Vector(kInt32, values), .ids = ids, .num_segments = 2}).out;
    ASSERT_TRUE(SameBits(sums, Vector(kInt32, {1000, kCount - 1}))) << "at " << position;
  }
}

// Offsets become runs a vector at a time, so each lane in turn has an empty or a long segment.
void CheckRuns(DType dtype) {
  constexpr int64_t kSegments = 40;
  for (const int64_t odd_length : {0, 256, 400}) {
    for (int64_t position = 0; position < kSegments; ++position) {
      std::vector<int64_t> lengths(kSegments, 2);
      lengths[position] = odd_length;
      const std::vector<int64_t> offsets = OffsetsOf(lengths);
      std::vector<int64_t> rows(offsets.back());
      std::iota(rows.rbegin(), rows.rend(), 0);
      Random random(position);
      ASSERT_TRUE(MatchesReference({.data = RandomArray(random, kFloat32, {offsets.back()},
                                                        ValuesFor(SKATTER_REDUCE_SUM, kFloat32)),
                                    .offsets = Indices(offsets, dtype),
                                    .rows = Indices(rows, dtype)}))
          << odd_length << " at " << position;
    }
  }
}

}  // namespace

void CheckIndexRange(const Variant& variant) {
  SelectIsaOrSkip(IsaNamed(variant.isa));
  if (testing::Test::IsSkipped()) return;
  const DType dtype = DTypeNamed(variant.dtype);

  for (const int64_t n : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 131}) {
    std::vector<int64_t> everywhere(n);
    std::iota(everywhere.begin(), everywhere.end(), 0);
    for (const Edge edge : {Edge::kEnd, Edge::kStart}) {
      CheckFaultsAt(dtype, n, everywhere, {.edge = edge});
    }
  }

  // Enough entries for 7 threads, which split them evenly into 8 ranges each.
  constexpr int64_t kCount = 7 << 14;
  for (const int64_t num_threads : {2, 7}) {
    const int64_t range = kCount / (8 * num_threads);
    std::vector<int64_t> seams;
    for (int64_t seam = 0; seam < kCount; seam += range) seams.push_back(seam);
    seams.insert(seams.end(), {range - 1, kCount - 1});
    CheckFaultsAt(dtype, kCount, seams, {.num_threads = num_threads});
  }

  CheckLoneDescents(dtype);
  CheckRuns(dtype);
}

}  // namespace skatter::test
