// A fold kernel has a path for each class of width, length of segment and route to the entries.
// Hundreds of variants run these checks, so each boundary gets only a few small cases.
#include <cstdint>
#include <numeric>
#include <set>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/isa.h"
#include "tests/support/segment_call.h"
#include "tests/variants/checks.h"
#include "tests/variants/fold_cases.h"

namespace skatter::test {
namespace {

constexpr int64_t kVectorsPerTile = 8;
constexpr int64_t kPanelBytes = 4096;

int64_t VectorBytes(Isa isa) {
  const std::string_view name = Name(isa);
  return name == "avx512" ? 64 : name == "avx2" ? 32 : 16;
}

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
  // The blocks of neighbouring segments share vectors. An exact fold runs along each long one.
  const std::vector<int64_t> medium = {257, 1000, 512, 2049, 95, 0, 96, 3, 300, 700, 0};
  for (const Route& route : {Route{}, Route{.rows = true}}) {
    ASSERT_TRUE(
        MatchesReference(cases.Make({.lengths = medium, .route = route, .special_one_in = 900})));
  }
}

// Narrow rows go up to 8 segments at a time, unless those are lopsided or at the end of the data.
void CheckNarrowRows(FoldCases& cases) {
  std::vector<int64_t> lengths = UniformIndices(cases.random(), 24, 12);
  lengths.insert(lengths.end(), {0, 0, 0, 200, 0, 0, 0, 1});
  lengths.insert(lengths.end(), 8, 0);
  const std::vector<int64_t> endings[] = {
      std::vector<int64_t>(8, 3), {3, 3, 3, 3, 3, 3, 3, 2}, {5, 1, 1, 9, 2}};
  for (int64_t width = 2; width <= 9; ++width) {
    for (const std::vector<int64_t>& ending : endings) {
      std::vector<int64_t> all = lengths;
      all.insert(all.end(), ending.begin(), ending.end());
      for (const Route& route : {Route{}, Route{.rows = true}}) {
        ASSERT_TRUE(MatchesReference(
            cases.Make({.lengths = all, .width = width, .route = route, .special_one_in = 40})));
      }
    }
  }
  // The blocks of a long segment are side by side too, and leave partials.
  for (const int64_t width : {3, 6}) {
    for (const Route& route : {Route{}, Route{.rows = true}}) {
      ASSERT_TRUE(MatchesReference(cases.Make(
          {.lengths = {11 * 256 + 7, 300, 513, 0, 1025, 257}, .width = width, .route = route})));
    }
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

}  // namespace

void CheckFold(const Variant& variant) {
  const Isa isa = IsaNamed(variant.isa);
  SelectIsaOrSkip(isa);
  if (testing::Test::IsSkipped()) return;
  if (variant.op == "sub") return CheckFoldSub(variant);

  FoldCases cases(variant);
  const int64_t lanes = VectorBytes(isa) / PartOf(cases.dtype()).bytes;
  CheckWidthOne(cases);
  CheckNarrowRows(cases);
  CheckBatches(cases);
  CheckWidths(cases, lanes);
  CheckRowsWiderThanAPanel(cases);
  CheckLongSegments(cases, lanes);
  CheckArithmetic(cases, lanes + 3);
}

}  // namespace skatter::test
