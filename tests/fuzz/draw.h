// Turns a fuzzer's bytes into the parts of a call. Each choice takes a byte or three, so that a
// small change to the input is a small change to the call. The arrays' values come from a seed.
//
// A part is nearly always what the call needs. Where it strays from that, the call may be refused.
#ifndef SKATTER_TESTS_FUZZ_DRAW_H_
#define SKATTER_TESTS_FUZZ_DRAW_H_

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>

#include "skatter.h"
#include "tests/support/array.h"
#include "tests/support/random.h"

namespace skatter::test::fuzz {

struct IndexRules {
  bool wrap_negative = false;
  skatter_out_of_range out_of_range = SKATTER_OUT_OF_RANGE_ERROR;
  bool sorted = false;
};

// What happens to a call once it has been accepted.
enum class Mode : uint8_t {
  kSpoilArguments,  // It is held to the reference, and repeated with its arguments spoilt.
  kChangeIndex,     // It is repeated while its index changes.
};

class Draw {
 public:
  Draw(std::span<const uint8_t> bytes, Mode mode)
      : bytes_(bytes), mode_(mode), random_(Below(256)) {}

  Mode mode() const { return mode_; }
  Random& random() { return random_; }
  bool strayed() const { return strayed_; }

  // Past the end of the bytes, these give 0, the first choice, or false.
  int64_t Below(int64_t end);
  int64_t Between(int64_t first, int64_t last) { return first + Below(last - first + 1); }
  bool OneIn(int64_t n) { return Below(n) == n - 1; }
  template <typename Range>
  auto Pick(const Range& choices) {
    return std::begin(choices)[Below(std::ssize(choices))];
  }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  bool Strays();
  int64_t Stray(int64_t right);
  int32_t Stray(int32_t right);
  Dims Stray(Dims right);
  DType Stray(DType right);

  // A length of an index, mostly small.
  int64_t Entries(int64_t most = 150'000);
  // A number of places for that many entries to go to.
  int64_t Slots(int64_t entries);
  // Leaves room for one extent to be replaced by `length`.
  Dims Shape(int64_t length);
  // The same axis, perhaps counted from the end.
  int32_t Axis(int64_t axis, const Dims& shape);
  IndexRules Rules();

  // These stray by themselves.
  Array Input(DType dtype, const Dims& shape, Values values, bool may_be_special = true);
  // Element i is an index into extents[i % extents.size()].
  Array Index(const Dims& shape, const Dims& extents, const IndexRules& rules);
  Array Offsets(int64_t segments, int64_t entries);

  // A copy of an input in some layout, and a poisoned output in some layout.
  Array Restride(const Array& dense, bool may_broadcast = true);
  Array Output(DType dtype, const Dims& shape);

 private:
  Array IndexOf(const std::vector<int64_t>& values, const Dims& shape, bool may_broadcast);

  std::span<const uint8_t> bytes_;
  Mode mode_;
  Random random_;
  bool strayed_ = false;
  // Axes and shapes then stay right: along another axis, it could ask for too large a result.
  bool has_long_index_ = false;
};

}  // namespace skatter::test::fuzz

#endif  // SKATTER_TESTS_FUZZ_DRAW_H_
