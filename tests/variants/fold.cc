// A fold kernel has a path for each class of width, length of segment and route to the entries.
// Hundreds of variants run these checks, so each boundary gets only a few small cases.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/segment_call.h"
#include "tests/support/values.h"
#include "tests/variants/checks.h"
#include "tests/variants/fold_cases.h"

namespace skatter::test {
namespace {

constexpr int64_t kVectorsPerTile = 8;
constexpr int64_t kPanelBytes = 4096;

int64_t VectorBytes(Isa isa) {
  if (isa == Isa::kAvx512) return 64;
  return isa == Isa::kAvx2 ? 32 : 16;
}

// The dense route comes first.
std::vector<Route> Routes(DType dtype) {
  std::vector<Route> routes = {{}, {.rows = true}, {.shuffled_ids = true}};
  if (dtype.is_float()) {
    routes.push_back({.weights = dtype});
    routes.push_back({.rows = true, .shuffled_ids = true, .weights = dtype});
  }
  if (dtype.is_half()) {
    routes.push_back({.weights = kFloat32});
    routes.push_back({.rows = true, .weights = kFloat32});
  }
  return routes;
}

// Hands out the routes in turn, where there are too many cases to try each on all.
class RouteCycle {
 public:
  explicit RouteCycle(DType dtype) : routes_(Routes(dtype)) {}
  Route Next() { return routes_[next_++ % routes_.size()]; }

 private:
  std::vector<Route> routes_;
  size_t next_ = 0;
};

// At width 1 the lanes span segments, so the mix of lengths within a vector matters.
void CheckWidthOne(FoldCases& cases) {
  std::vector<int64_t> ragged(41);
  std::iota(ragged.begin(), ragged.end(), 0);
  ragged.insert(ragged.end(), {63, 64, 65, 255, 256, 257, 511, 512, 513, 0, 0, 4097});
  ragged.insert(ragged.end(), 70, 3);
  for (const Route& route : Routes(cases.dtype())) {
    cases.random().Shuffle(ragged);
    ASSERT_TRUE(MatchesReference(cases.Make({.lengths = ragged, .route = route})));
  }

  // A short segment at the end of the data tempts a whole-vector load.
  const std::vector<int64_t> endings[] = {{1}, {2, 0}, {256, 1}, {9, 17, 33, 0, 5, 1, 1, 2, 3}};
  for (const std::vector<int64_t>& lengths : endings) {
    ASSERT_TRUE(MatchesReference(cases.Make({.lengths = lengths})));
  }
}

// Entries are staged 4096 at a time, in at most 1024 segments.
void CheckBatches(FoldCases& cases) {
  std::vector<int64_t> lengths = UniformIndices(cases.random(), 2100, 3);
  lengths.insert(lengths.end(), 1030, 0);
  lengths.insert(lengths.end(), 17, 256);
  lengths.insert(lengths.end(), {4095, 1, 4096});
  RouteCycle routes(cases.dtype());
  for (const int64_t width : {1, 2, 3, 1}) {
    ASSERT_TRUE(
        MatchesReference(cases.Make({.lengths = lengths, .width = width, .route = routes.Next()})));
  }
}

// Accumulators may be wider than elements, but their lane counts are powers of two as well.
void CheckWidths(FoldCases& cases, int64_t lanes) {
  const int64_t tile = kVectorsPerTile * lanes;
  std::set<int64_t> widths = {2 * tile + 1, 3 * tile - 1};
  for (int64_t power = 2; power <= tile; power *= 2) {
    widths.insert({power - 1, power, power + 1, power + power / 2});
  }
  for (const int64_t vectors : {5, 7}) widths.insert(vectors * lanes);

  RouteCycle routes(cases.dtype());
  for (const int64_t width : widths) {
    ASSERT_TRUE(MatchesReference(
        cases.Make({.lengths = {1, 0, 2, 3, 9, 4, 0}, .width = width, .route = routes.Next()})));
  }
  // Each class of width, in short and long segments, meets each route.
  for (int64_t power = 2; power <= tile; power *= 2) {
    const int64_t width = power + power / 2 - (power > 2 ? 1 : 0);
    for (const Route& route : Routes(cases.dtype())) {
      const int64_t length = width < 2 * lanes || route.rows ? 258 : 5;
      ASSERT_TRUE(
          MatchesReference(cases.Make({.lengths = {2, length}, .width = width, .route = route})));
    }
  }
}

void CheckRowsWiderThanAPanel(FoldCases& cases) {
  const int64_t panel = kPanelBytes / cases.dtype().bytes;
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {3, 0, 1}, .width = 2 * panel + 1})));
  ASSERT_TRUE(MatchesReference(
      cases.Make({.lengths = {2, 5}, .width = panel + 5, .route = Routes(cases.dtype()).back()})));
}

// Around one block of 256, two blocks, and the block of blocks. These are shared among threads.
void CheckLongSegments(FoldCases& cases, int64_t lanes) {
  const Route indirect = Routes(cases.dtype()).back();
  const std::vector<int64_t> blocks = {255, 256, 257, 0, 511, 512, 513, 1, 1300};
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = blocks, .width = lanes + 1})));
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = blocks, .width = 5, .route = indirect})));

  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {65535, 65536, 2, 65537}})));
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {3, 66100}, .route = indirect})));
  ASSERT_TRUE(MatchesReference(cases.Make({.lengths = {66100, 3}, .width = 2})));
}

void CheckSpecialValues(FoldCases& cases, int64_t lanes) {
  const std::vector<int64_t> few = UniformIndices(cases.random(), 150, 7);
  const std::vector<int64_t> many = {300, 257, 600, 520};
  RouteCycle routes(cases.dtype());
  for (const int64_t width : {int64_t{1}, lanes + 3}) {
    const FoldCase specs[] = {
        {.lengths = few, .width = width, .special_one_in = 3},
        {.lengths = few, .width = width, .values = Values::kMixed},
        {.lengths = few, .width = width, .values = Values::kTiny},
        {.lengths = few,
         .width = width,
         .route = Routes(cases.dtype()).back(),
         .special_one_in = 3},
        {.lengths = many, .width = width, .route = routes.Next(), .special_one_in = 200},
    };
    for (const FoldCase& spec : specs) ASSERT_TRUE(MatchesReference(cases.Make(spec)));
  }
}

SegmentArgs EqualSegments(const FoldCases& cases, const Array& data, int64_t length) {
  SegmentArgs args = cases.Options();
  args.data = data;
  args.offsets = Indices(OffsetsOf(std::vector<int64_t>(data.shape()[0] / length, length)));
  return args;
}

// Values that a kernel might start from or pad with, each beside one that is easily taken for it.
std::vector<std::pair<Number, Number>> ExtremePairs(DType dtype) {
  if (dtype == kBool) return {{0, 1}, {1, 0}};
  if (!dtype.is_integer()) return {{-0.0, 0.0}, {0.0, -0.0}, {-kInf, 1}, {kInf, kNaN}, {kNaN, 1}};
  const Number range = std::ldexp(Number{1}, static_cast<int>(8 * dtype.bytes));
  const Number lowest = dtype.code == kDLInt ? -range / 2 : 0;
  const Number highest = lowest + range - 1;
  return {{lowest, lowest + 1}, {highest, highest - 1}};
}

// In a constant segment, padding must neither show nor win a tie. One odd value at its end has a
// position that strains 8-bit lanes, and puts an integer mean as near a whole number as it can be.
void CheckAlmostConstantSegments(FoldCases& cases) {
  const int64_t parts = cases.dtype().is_complex() ? 2 : 1;
  std::vector<int64_t> lengths;
  std::vector<Number> column;
  for (const auto& [common, odd] : ExtremePairs(cases.dtype())) {
    for (const int64_t length : {1, 3, 129, 255, 256, 257, 600}) {
      for (const Number last : {common, odd}) {
        lengths.push_back(length);
        column.insert(column.end(), (length - 1) * parts, common);
        column.insert(column.end(), parts, last);
      }
    }
  }
  SegmentArgs args = cases.Options();
  args.offsets = Indices(OffsetsOf(lengths));
  const Array values = Vector(cases.dtype(), column);
  for (const int64_t width : {1, 3}) {
    args.data = values.View({values.size(), width}, {1, 0}).WithStrides({});
    ASSERT_TRUE(MatchesReference(args));
  }
}

// Every 16-bit pattern is widened and, as the result of a segment of one, rounded back.
void CheckEveryHalf(FoldCases& cases) {
  const Array all(cases.dtype(), {1 << 16});
  std::iota(all.origin<uint16_t>(), all.origin<uint16_t>() + all.size(), uint16_t{0});
  ASSERT_TRUE(MatchesReference(EqualSegments(cases, all.View({1 << 10, 1 << 6}), 1)));
}

// 1 times a float32 weight is the weight, so any float32 can be put to the rounding. These are the
// midpoints of all neighbouring 16-bit values, and the float32 values on either side of them.
void CheckEveryRoundingTie(FoldCases& cases) {
  const int64_t count = cases.dtype() == kFloat16 ? Float16::kInfinity : BFloat16::kInfinity;
  const Array finite(cases.dtype(), {count});
  std::iota(finite.origin<uint16_t>(), finite.origin<uint16_t>() + count, uint16_t{0});
  std::vector<Number> values = ToNumbers(finite);
  values.push_back(2 * values[count - 1] - values[count - 2]);  // Where infinity takes over.

  std::vector<Number> weights;
  for (int64_t i = 0; i < count; ++i) {
    const auto tie = static_cast<float>((values[i] + values[i + 1]) / 2);
    weights.insert(weights.end(), {std::nextafter(tie, 0.0F), tie,
                                   std::nextafter(tie, std::numeric_limits<float>::infinity())});
  }
  const Array signs = Vector(cases.dtype(), {1, -1});
  for (const int64_t width : {1, 2}) {
    SegmentArgs args =
        EqualSegments(cases, signs.View({std::ssize(weights), width}, {0, 1}).WithStrides({}), 1);
    args.weights = Vector(kFloat32, weights);
    ASSERT_TRUE(MatchesReference(args));
  }
}

// Rounding to 16 bits hides the order of a float32 sum, unless its large terms cancel.
void CheckCancellingHalves(FoldCases& cases) {
  constexpr int64_t kLength = 700;
  for (const int64_t width : {1, 19}) {
    std::vector<Number> values(4 * kLength * width);
    for (Number& value : values) value = cases.random().Uniform(-0.01, 0.01);
    for (auto segment = values.begin(); segment != values.end(); segment += kLength * width) {
      std::fill_n(segment, width, 32768);
      std::fill_n(segment + (kLength - 1) * width, width, -32768);
    }
    const Array data = Tensor(cases.dtype(), {4 * kLength, width}, values);
    ASSERT_TRUE(MatchesReference(EqualSegments(cases, data, kLength)));
  }
}

}  // namespace

void CheckFold(const Variant& variant) {
  const Isa isa = IsaNamed(variant.isa);
  SelectIsaOrSkip(isa);
  if (testing::Test::IsSkipped()) return;
  if (variant.op == "sub") return CheckFoldSub(variant);

  FoldCases cases(variant);
  const int64_t lanes = VectorBytes(isa) / PartOf(cases.dtype()).bytes;
  CheckWidthOne(cases);
  CheckBatches(cases);
  CheckWidths(cases, lanes);
  CheckRowsWiderThanAPanel(cases);
  CheckLongSegments(cases, lanes);
  CheckSpecialValues(cases, lanes);
  CheckAlmostConstantSegments(cases);
  if (!cases.dtype().is_half()) return;

  CheckEveryHalf(cases);
  if (cases.reduce() == SKATTER_REDUCE_SUM) CheckEveryRoundingTie(cases);
  if (cases.reduce() == SKATTER_REDUCE_SUM || cases.reduce() == SKATTER_REDUCE_MEAN) {
    CheckCancellingHalves(cases);
  }
}

}  // namespace skatter::test
