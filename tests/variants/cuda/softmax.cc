// The softmax kernels have a path for short, medium and giant segments, each with and without
// packs. A tile holds 256 entries of one column, down to 32 of eight packs, and a piece is 8 tiles.
#include <cmath>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/compare.h"
#include "tests/support/random.h"
#include "tests/support/softmax_call.h"
#include "tests/support/values.h"
#include "tests/variants/cuda/checks.h"

namespace skatter::test {
namespace {

using Lengths = std::vector<int64_t>;

class Cases {
 public:
  explicit Cases(const Variant& variant)
      : dtype_(DTypeNamed(variant.dtype)),
        log_(variant.op.starts_with("log")),
        backward_(variant.op.ends_with("grad")) {}

  // Many segments share a round, and long ones and runs of empty ones come between them.
  void Batches() {
    Lengths lengths = {64, 65, 255, 256, 257};
    for (int64_t length = 1; length <= 33; ++length) lengths.push_back(length);
    lengths.resize(200, 0);
    random_.Shuffle(lengths);
    lengths.insert(lengths.end(), 70, 1);
    Check(ByOffsets(lengths, 1));
    Check(ByIds(lengths, 1));
  }

  void Widths() {
    for (const int64_t width : {2, 3, 4, 8, 9, 12, 36}) {
      const Lengths lengths = {1, 0, 17, 2, 33, 0, 0, 8, 9, 32};
      Check(width % 3 == 0 ? ByIds(lengths, width) : ByOffsets(lengths, width));
    }
  }

  void Pieces() {
    Check(ByOffsets({2048, 3, 2049}, 1));
    Check(ByIds({257, 2, 256, 700}, 5));
    Check(ByOffsets({1, 300, 40}, 20));
  }

  void EntriesInNoSegment() {
    for (const int64_t width : {1, 20}) {
      const int64_t tile = width == 1 ? 256 : 32;
      SoftmaxArgs args = ByOffsets({3 * tile}, width);
      args.offsets = Indices({tile + 1, tile + 9}, kInt64);
      Check(args);
    }
  }

  void Layouts() {
    SoftmaxArgs args = ByOffsets({3, 300, 12}, 1);
    args.axis = 1;
    for (const Dims& shape : {Dims{2, 315}, Dims{2, 315, 4}}) {
      args.values = RandomArray(random_, dtype_, shape, Values::kLogits);
      Check(args);
    }
    Check(args, {.out_strides = {1, -2, 640}});
  }

  // Sorted output reads or writes by position.
  void Coordinates() {
    std::vector<int64_t> rows = SortedIdsOf({5, 300, 1, 20});
    random_.Shuffle(rows);
    std::vector<int64_t> coordinates;
    for (const int64_t row : rows) coordinates.insert(coordinates.end(), {row, random_.Below(99)});
    for (const Dims& shape : {Dims{std::ssize(rows)}, Dims{std::ssize(rows), 4}}) {
      Check({.values = RandomArray(random_, dtype_, shape, Values::kLogits),
             .indices = Indices(coordinates).View({std::ssize(rows), 2}),
             .return_permutation = true,
             .log = log_});
    }
  }

  // Column 0 is all -inf, and the others are so up to the middle, where most have a special value.
  // In the last, that term dwarfs the rest, so that its logarithm is near 0.
  void Specials() {
    const Lengths lengths = {1, 20, 70, 600};
    const std::vector<Number> middles = {-kInf, 1, kNaN, kInf, 50};
    const int64_t width = std::ssize(middles);
    SoftmaxArgs args = ByOffsets(lengths, width);
    std::vector<Number> values = ToNumbers(args.values);
    auto row = values.begin();
    for (const int64_t length : lengths) {
      for (int64_t k = 0; k < length; ++k, row += width) {
        for (int64_t c = 0; c < width; ++c) {
          if (c == 0 || k <= length / 2) row[c] = k == length / 2 ? middles[c] : -kInf;
        }
      }
    }
    args.values = Tensor(dtype_, args.values.shape(), values);
    Check(args);
  }

  // An input that is one element off has no packs, and more segments make larger batches.
  void SameBitsEveryWay() {
    const Lengths lengths = {9, 0, 30, 100, 270};
    SoftmaxArgs args = ForRow(ByOffsets(lengths, 20));
    const Array expected = Softmax(args);

    std::vector<Number> padded = ToNumbers(args.values);
    padded.push_back(0);
    args.values = Vector(dtype_, padded).View(expected.shape());
    EXPECT_TRUE(SameBits(Softmax(args), expected));

    args.offsets = {};
    args.ids = Indices(SortedIdsOf(lengths));
    args.num_segments = std::ssize(lengths) + 300;
    EXPECT_TRUE(SameBits(Softmax(args, {.plan_ids = true}), expected));
  }

 private:
  SoftmaxArgs ByOffsets(const Lengths& lengths, int64_t width) {
    const std::vector<int64_t> offsets = OffsetsOf(lengths);
    return {.values = RandomArray(random_, dtype_, {offsets.back(), width}, Values::kLogits),
            .offsets = Indices(offsets),
            .log = log_};
  }

  SoftmaxArgs ByIds(const Lengths& lengths, int64_t width) {
    std::vector<int64_t> ids = SortedIdsOf(lengths);
    random_.Shuffle(ids);
    return {.values = RandomArray(random_, dtype_, {std::ssize(ids), width}, Values::kLogits),
            .ids = Indices(ids),
            .num_segments = std::ssize(lengths),
            .log = log_};
  }

  SoftmaxArgs ForRow(const SoftmaxArgs& forward) {
    return backward_ ? BackwardOf(forward, random_) : forward;
  }

  void Check(const SoftmaxArgs& forward, const Choices& choices = {}) {
    EXPECT_TRUE(MatchesReference(ForRow(forward), choices));
  }

  Random random_{1};
  DType dtype_;
  bool log_;
  bool backward_;
};

// Its pieces must grow to be few enough, and each has more tiles than the usual eight.
TEST(SoftmaxOnCuda, StaysAccurateOverMillionsOfRisingTerms) {
  constexpr int64_t kLength = 2'100'000;
  constexpr int64_t kWidth = 5;
  std::vector<Number> rising(kLength);
  for (int64_t k = 0; k < kLength; ++k) rising[k] = 2e-6L * k;
  SoftmaxArgs args = {.values = Vector(kFloat32, rising), .offsets = Indices({0, kLength})};
  const std::vector<Number> exact = reference::Softmax(args).exact;

  args.values = args.values.View({kLength, kWidth}, {1, 0});
  const Array out = Softmax(args);
  const float* actual = out.origin<float>();
  int64_t misses = 0;
  for (int64_t i = 0; i < out.size(); ++i) {
    misses += std::fabs(actual[i] / exact[i / kWidth] - 1) <= 1e-5L ? 0 : 1;
  }
  EXPECT_EQ(misses, 0);
}

TEST(SoftmaxOnCuda, WorkspaceDoesNotGrowAsEntriesTimesFeatures) {
  const auto bytes = [](int64_t width) {
    SoftmaxCall call({.values = Vector(kFloat32, {}), .offsets = Indices({0, 0})});
    call.args.values = Broadcast(kFloat32, {1 << 24, width}, 0);
    return call.WorkspaceBytes();
  };
  EXPECT_EQ(bytes(64), bytes(4096));
}

}  // namespace

void CheckSoftmaxOnCuda(const Variant& variant) {
  Cases cases(variant);
  cases.Batches();
  cases.Widths();
  cases.Pieces();
  cases.EntriesInNoSegment();
  cases.Layouts();
  cases.Coordinates();
  cases.Specials();
  cases.SameBitsEveryWay();
}

}  // namespace skatter::test
