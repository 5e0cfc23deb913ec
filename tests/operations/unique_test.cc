#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "runtime/cpu/unique/shared_hash.h"
#include "skatter.hpp"
#include "tests/support/compare.h"
#include "tests/support/effort.h"
#include "tests/support/isa.h"
#include "tests/support/plan.h"
#include "tests/support/trace.h"
#include "tests/support/unique_call.h"
#include "tests/support/values.h"

namespace skatter::test {
namespace {

constexpr skatter_unique_order kSorted = SKATTER_UNIQUE_ORDER_SORTED;
constexpr skatter_unique_order kFirst = SKATTER_UNIQUE_ORDER_FIRST;

using Int64s = std::vector<int64_t>;

UniqueResult RunUnique(const UniqueArgs& args) {
  const UniqueCall call(args);
  EXPECT_TRUE(IsOk(call.RunGuarded()));
  return call.out;
}

Array Generate(const Dims& shape, const std::function<uint64_t(int64_t)>& value) {
  std::vector<uint64_t> values(Product(shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = value(i);
  Array array(kInt64, shape);
  array.Write(values.data());
  return array;
}

// ---- Worked cases -------------------------------------------------------------------------------

TEST(Unique, FirstSeenWithInverse) {
  const UniqueResult out = RunUnique({Vector(kInt32, {0, 1, 0}), kFirst});
  EXPECT_TRUE(SameBits(out.values, Vector(kInt32, {0, 1, -1})));
  EXPECT_EQ(ToIndices(out.index), (Int64s{0, 1, -1}));
  EXPECT_EQ(ToIndices(out.inverse), (Int64s{0, 1, 0}));
  EXPECT_EQ(ToIndices(out.counts), (Int64s{2, 1, 0}));
  EXPECT_EQ(ToIndices(out.count), Int64s{2});
}

TEST(Unique, NaNsAreOneValueAndZerosAnother) {
  for (const DType dtype : kFloatDTypes) {
    const UniqueResult out = RunUnique({Vector(dtype, {-kNaN, -0.0L, kInf, 0, kNaN, -kInf})});
    EXPECT_TRUE(SameBits(out.values, Vector(dtype, {-kInf, -0.0L, kInf, kNaN, 0, 0})));
    EXPECT_EQ(ToIndices(out.index), (Int64s{5, 1, 2, 0, -1, -1}));
    EXPECT_EQ(ToIndices(out.counts), (Int64s{1, 2, 1, 2, 0, 0}));
  }
}

TEST(Unique, ColumnsWithAFillValue) {
  const UniqueResult out =
      RunUnique({Tensor(kUint8, {2, 3}, {5, 5, 5, 2, 1, 2}), kSorted, -1, Vector(kUint8, {9})});
  EXPECT_TRUE(SameBits(out.values, Tensor(kUint8, {2, 3}, {5, 5, 9, 1, 2, 9})));
  EXPECT_EQ(ToIndices(out.inverse), (Int64s{1, 0, 1}));
}

TEST(Unique, EmptySlicesAreAllEqual) {
  EXPECT_EQ(ToIndices(RunUnique({Array(kFloat32, {3, 0}), kSorted, 0}).counts), (Int64s{3, 0, 0}));
  EXPECT_EQ(ToIndices(RunUnique({Array(kFloat32, {3, 0}), kSorted, 1}).count), Int64s{0});
}

TEST(Unique, CanLeaveThePaddingUnwritten) {
  UniqueCall call({Vector(kInt16, {4, 4, 2, 4})});
  call.options.skip_padding = 1;
  ASSERT_TRUE(IsOk(call.RunGuarded()));
  EXPECT_TRUE(SameBits(call.out.values.View({2}), Vector(kInt16, {2, 4})));
  for (const Array& array : {call.out.values, call.out.index, call.out.counts}) {
    EXPECT_TRUE(IsPoisoned(array.View({2}, {}, 2).ToVector<std::byte>()));
  }
}

TEST(Unique, WithoutPaddingOutputsNeedRoomOnlyForTheValuesOfTheDtype) {
  std::vector<Number> values(1000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 255 - i % 256;
  const UniqueArgs args = {Vector(kUint8, values)};
  const UniqueResult padded = RunUnique(args);
  UniqueCall call(args);
  call.out.values = Array(kUint8, {256});
  call.out.index = Array(kInt64, {256});
  call.out.counts = Array(kInt64, {300});
  EXPECT_TRUE(IsError(call.Run(), SKATTER_INVALID_ARGUMENT, {"values", "(256,)", "(1000,)"}));

  call.options.skip_padding = 1;
  ASSERT_TRUE(IsOk(call.RunGuarded()));
  EXPECT_TRUE(SameBits(call.out.values, padded.values.View({256})));
  EXPECT_TRUE(SameBits(call.out.index, padded.index.View({256})));
  EXPECT_TRUE(SameBits(call.out.counts.View({256}), padded.counts.View({256})));
  call.out.index = Array(kInt64, {255});
  EXPECT_TRUE(IsError(call.Run(), SKATTER_INVALID_ARGUMENT, {"index", "(255,)", "(256,)"}));
}

// ---- Properties ---------------------------------------------------------------------------------

using UniqueProperty = IsaTest;
SKATTER_TEST_ON_EACH_ISA(UniqueProperty);

TEST_P(UniqueProperty, AnyShapeDtypeAndStrides) {
  const Recorder recorder;
  for (int seed = 0; seed < Seeds(300); ++seed) {
    Random random(1000 * GetParam() + seed);
    const DType dtype = kAllDTypes[random.Below(std::ssize(kAllDTypes) - 2)];  // Not complex.
    Dims shape(random.Between(0, 4));
    for (int64_t& extent : shape) extent = random.OneIn(20) ? 0 : random.Between(1, 4);
    const auto rank = static_cast<int32_t>(shape.size());
    UniqueArgs args = {.order = random.Pick({kSorted, kFirst})};
    if (rank > 0) {
      const auto axis = static_cast<int32_t>(random.Below(rank));
      shape[axis] *= random.Pick({1, 10, 200});
      if (random.OneIn(2)) args.axis = random.OneIn(2) ? axis : axis - rank;
    }
    const Values values = random.Pick({Values::kTies, Values::kTiny, Values::kMixed});
    args.data = RandomArray(random, dtype, shape, values, random.Pick({0, 2, 50}));
    if (random.OneIn(2)) args.data = args.data.WithStrides(RandomInputStrides(random, shape));
    if (random.OneIn(2)) args.fill_value = RandomArray(random, dtype, {}, Values::kMixed);
    ASSERT_TRUE(OnEachMethod([&] { return UniqueMatchesReference(args, &random); }))
        << "seed " << seed;
  }
  if (!effort.forces_methods) return;
  EXPECT_TRUE(recorder.RanEach("unique."));
}

// Each is large enough for 7 threads, and reaches another method or another corner of one.
TEST(Unique, EachRangeOrderAndVariety) {
  const MustRun direct("unique.direct"), hash("unique.hash"), sort("unique.sort");
  constexpr int64_t kCount = 120'000;
  Random random(1);
  const Int64s skewed = SkewedIndices(random, kCount, kCount);
  const auto spread = [](int64_t value) { return value * uint64_t{0xD1342543DE82EF95}; };
  const std::function<uint64_t(int64_t)> kinds[] = {
      [](int64_t) { return 7; },
      [&](int64_t) { return random.Between(-3, 3); },
      [&](int64_t) { return random.Below(2 * kCount); },
      [](int64_t i) { return kCount - i; },
      [](int64_t i) { return i / 3 * 1000; },
      [](int64_t i) { return i % (kCount / 2) * 1000; },  // In order but for a seam between parts.
      [&](int64_t) { return spread(random.Below(5)); },
      [&](int64_t) { return spread(random.Below(kCount / 4)); },
      [&](int64_t i) { return spread(skewed[i]); },
      [&](int64_t) { return random.Bits(); },
      [&](int64_t) { return random.Bits() >> 32; },
      [&](int64_t) { return random.Bits() >> random.Below(64); },
      [&](int64_t i) { return i == 5 ? INT64_MIN : random.Below(kCount); },
      [&](int64_t) { return random.OneIn(2) ? 0 : random.Bits(); },
  };
  for (const auto& kind : kinds) {
    const Array data = Generate({kCount}, kind);
    for (const skatter_unique_order order : {kSorted, kFirst}) {
      ASSERT_TRUE(UniqueMatchesReference({data, order})) << "kind " << &kind - kinds;
    }
  }
}

// The hash table outgrows the cache, so the keys are partitioned first.
TEST(Unique, ManyDistinctKeysThatRepeat) {
  const MustRun method("unique.partitioned_hash");
  Random random(4);
  const Array data = Generate({800'000}, [&](int64_t) { return random.Below(130'000) << 40; });
  for (const skatter_unique_order order : {kSorted, kFirst}) {
    ASSERT_TRUE(UniqueMatchesReference({data, order}));
  }
}

// One bucket would have most of them, so the threads share one table instead.
TEST(Unique, ManyDistinctKeysBesideAHotOne) {
  const MustRun first("unique.partitioned_hash"), then("unique.hash");
  Random random(5);
  const Array data =
      Generate({600'000}, [&](int64_t i) { return i % 3 != 0 ? 7 : random.Below(200'000) << 40; });
  ASSERT_TRUE(UniqueMatchesReference({data, kFirst}));
}

TEST(Unique, MoreElementsThanTheDtypeHasValues) {
  Random random(2);
  for (const DType dtype : {kBool, kInt8, kUint8, kInt16, kUint16, kFloat16, kBFloat16}) {
    const Array data = RandomArray(random, dtype, {70'000}, Values::kMixed, 10);
    ASSERT_TRUE(UniqueMatchesReference({data, random.Pick({kSorted, kFirst})}));
  }
}

// Such rows go to a table even if they are in order, since the workspace has room for no more.
TEST(Unique, MoreRowsThanTheyHaveValues) {
  const MustRun method("unique.direct");
  std::vector<uint8_t> bytes;
  for (int row = 0; row < 80'000; ++row) {
    const int key = row * 4 / 5;
    bytes.insert(bytes.end(), {static_cast<uint8_t>(key >> 8), static_cast<uint8_t>(key)});
  }
  const Array data(kUint8, {80'000, 2});
  data.Write(bytes.data());
  ASSERT_TRUE(UniqueMatchesReference({data, kFirst, 0}));
}

// Rows that differ from zeros in one place take many rounds, and cut columns between them.
TEST(Unique, RowsThatAreNearlyEqual) {
  Random random(3);
  for (const Dims& shape : {Dims{30'000, 3}, Dims{300, 100}, Dims{5, 20'000}}) {
    const Array data = Generate(shape, [&](int64_t) -> uint64_t {
      return random.OneIn(shape[1]) ? uint64_t{1} << random.Pick({0, 1, 40, 63}) : 0;
    });
    for (const skatter_unique_order order : {kSorted, kFirst}) {
      ASSERT_TRUE(UniqueMatchesReference({data, order, 0}));
    }
  }
}

// Each round tells only two of these from the rest, so a comparison sort ends the work. Zeros of
// either sign are equal to it too.
TEST(Unique, OneHotRows) {
  constexpr int64_t kWidth = 200;
  Random random(4);
  std::vector<Number> values(500 * kWidth);
  for (Number& value : values) value = random.OneIn(300) ? -0.0 : 0.0;
  for (int64_t row = 0; row < 500; ++row)
    values[row * kWidth + random.Below(kWidth)] = random.Pick<Number>({1, -1, kNaN});
  for (const skatter_unique_order order : {kSorted, kFirst}) {
    const MustRun ranks("unique.direct");  // Only the sort's ranks lie this close together.
    ASSERT_TRUE(UniqueMatchesReference({Tensor(kFloat32, {500, kWidth}, values), order, 0}));
  }
}

// Half of the distinct keys are at home in the first slot of the hash table. The others are spread
// evenly, and the table is sized by them. Probing on would take 10^11 steps, and time the test out.
TEST(Unique, KeysChosenToCollide) {
  const MustRun first("unique.hash"), then("unique.sort");
  constexpr uint64_t kInverse = 0xF1DE83E19937733D;  // Of the hash's multiplier.
  const auto unhash = [](uint64_t hash) {
    const uint64_t mixed = hash * kInverse;
    return static_cast<int64_t>((mixed ^ mixed >> 32) * kInverse);
  };
  ASSERT_EQ(internal::cpu::Hash(unhash(12345)), 12345);
  constexpr int64_t kCount = 2'000'000;
  constexpr int64_t kDistinct = 500'000;
  const Array data = Generate(
      {kCount}, [&](int64_t i) { return i % 2 == 0 ? unhash(i % kDistinct) : i % kDistinct; });
  const UniqueResult out = RunUnique({data, kFirst});
  EXPECT_EQ(ToIndices(out.count), Int64s{kDistinct});
  EXPECT_TRUE(SameBits(out.inverse, Generate({kCount}, [](int64_t i) { return i % kDistinct; })));
}

TEST(Unique, AWorkspaceServesSmallerExtents) {
  for (const int32_t has_axis : {0, 1}) {
    const skatter_context context = {.struct_size = sizeof(context), .num_threads = 7};
    const skatter_unique_options options = {.has_axis = has_axis, .return_inverse = 1};
    const auto bytes_for = [&](int64_t rows, int64_t width) {
      size_t bytes = 0;
      const Array data = Broadcast(kInt16, {rows, width}, 0);
      EXPECT_TRUE(IsOk(skatter_unique_workspace(&context, data.tensor(), &options, &bytes)));
      return bytes;
    };
    for (int64_t rows = 0; rows < 1 << 22; rows += rows / 5 + 1) {
      for (const int64_t width : {0, 1, 2}) {
        ASSERT_LE(bytes_for(rows, width), bytes_for(rows, width + 1)) << rows;
        ASSERT_LE(bytes_for(rows, width), bytes_for(rows + rows / 5 + 1, width)) << rows;
      }
    }
  }
}

// ---- Bad input ----------------------------------------------------------------------------------

void ExpectRefused(const std::function<void(UniqueCall&)>& spoil, skatter_code code,
                   const std::vector<std::string>& phrases) {
  UniqueCall call({Tensor(kInt64, {2, 2}, {1, 2, 2, 3})});
  const UniqueResult out = call.out;
  spoil(call);
  EXPECT_TRUE(IsError(call.Run(), code, phrases));
  for (const Array& array : {out.values, out.index, out.inverse, out.counts, out.count}) {
    EXPECT_TRUE(array.IsUntouched()) << phrases[0];
  }
}

TEST(Unique, RefusesBadInputs) {
  constexpr skatter_code kInvalid = SKATTER_INVALID_ARGUMENT;
  ExpectRefused([](UniqueCall& c) { c.args.data = Array(kComplex64, {2, 2}); },
                SKATTER_INVALID_DTYPE, {"data", "complex64"});
  ExpectRefused([](UniqueCall& c) { c.args.data = Broadcast(kInt64, {1 << 16, 1 << 15}, 0); },
                kInvalid, {"data", "2147483648", "2147483647"});
  ExpectRefused([](UniqueCall& c) { c.options.order = 2; }, kInvalid, {"order", "2"});
  ExpectRefused([](UniqueCall& c) { c.options.axis = 1; }, kInvalid, {"axis", "has_axis"});
  ExpectRefused([](UniqueCall& c) { c.options.has_axis = c.options.axis = 2; }, kInvalid,
                {"axis", "2", "rank"});
  ExpectRefused([](UniqueCall& c) { c.options.reserved = 1; }, kInvalid, {"reserved"});
}

TEST(Unique, RefusesBadOutputs) {
  constexpr skatter_code kInvalid = SKATTER_INVALID_ARGUMENT;
  ExpectRefused([](UniqueCall& c) { c.out.values = Array(kInt64, {3}); }, kInvalid,
                {"values", "(3,)", "(4,)"});
  ExpectRefused([](UniqueCall& c) { c.out.inverse = Array(kInt64, {4}); }, kInvalid,
                {"inverse", "(2, 2)"});
  ExpectRefused([](UniqueCall& c) { c.out.index = Array(kInt32, {4}); }, SKATTER_INVALID_DTYPE,
                {"index", "int64"});
  ExpectRefused([](UniqueCall& c) { c.out.counts = {}; }, kInvalid, {"counts", "null"});
  ExpectRefused([](UniqueCall& c) { c.out.count = {}; }, kInvalid, {"count", "null"});
  ExpectRefused([](UniqueCall& c) { c.out.count = Array(kInt64, {2}); }, kInvalid, {"count"});
  ExpectRefused([](UniqueCall& c) { c.options.return_index = 0; }, kInvalid, {"return_index"});
  ExpectRefused([](UniqueCall& c) { c.out.inverse = c.args.data; }, kInvalid,
                {"inverse", "overlaps", "data"});
  ExpectRefused([](UniqueCall& c) { c.out.counts = c.out.index; }, kInvalid,
                {"counts", "overlaps", "index"});
  const auto workspace = MakeWorkspace(256);
  ExpectRefused(
      [&](UniqueCall& c) {
        c.context.workspace = workspace->data();
        c.context.workspace_bytes = workspace->size();
      },
      kInvalid, {"workspace", "256"});
}

// ---- The C++ API --------------------------------------------------------------------------------

TEST(Unique, FromCpp) {
  const std::vector<float> rows = {3, 4, 1, 2, 3, 4};
  const TensorView data(rows, {3, 2});
  const UniqueOptions options = {
      .order = UniqueOrder::kFirst, .axis = 0, .return_inverse = true, .fill_value = 9.0f};
  const absl::StatusOr<UniqueShapes> shapes = UniqueShape(data, options);
  const absl::StatusOr<size_t> bytes = UniqueWorkspace(data, options);
  ASSERT_TRUE(shapes.ok() && bytes.ok());
  EXPECT_EQ(shapes->inverse, Shape{3});

  const auto workspace = MakeWorkspace(*bytes);
  std::vector<float> values(6);
  Int64s inverse(3);
  int64_t count = 0;
  const UniqueOutputs outputs = {
      .values = {values, shapes->values}, .inverse = inverse, .count = absl::MakeSpan(&count, 1)};
  EXPECT_EQ(Unique(data, options, outputs, {.workspace = {workspace->data(), *bytes}}),
            absl::OkStatus());
  EXPECT_EQ(values, (std::vector<float>{3, 4, 1, 2, 9, 9}));
  EXPECT_EQ(inverse, (Int64s{0, 1, 0}));
  EXPECT_EQ(count, 2);
  EXPECT_EQ(Unique(data, {.fill_value = 9}, outputs).message(),
            "fill_value must have the dtype of data");
}

}  // namespace
}  // namespace skatter::test
