// The reductions, spelt out once for all the tests, and apart from the library's own list.
#ifndef SKATTER_TESTS_SUPPORT_REDUCTIONS_H_
#define SKATTER_TESTS_SUPPORT_REDUCTIONS_H_

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "skatter.h"
#include "tests/support/dtype.h"
#include "tests/support/random.h"

namespace skatter::test {

struct Reduction {
  enum Use : uint8_t { kScatter = 1, kSegments = 2, kBoth = 3 };

  std::string_view name;
  skatter_reduce value;
  Use use;
  bool (*takes)(DType);
  Values values;  // Those that show the most faults in it.
};

constexpr bool IsAny(DType /*dtype*/) { return true; }
constexpr bool IsNumber(DType dtype) { return dtype != kBool; }
constexpr bool IsOrdered(DType dtype) { return !dtype.is_complex(); }
constexpr bool IsRealNumber(DType dtype) { return IsNumber(dtype) && IsOrdered(dtype); }
constexpr bool IsFloat(DType dtype) { return dtype.is_float(); }

inline constexpr Reduction kReductions[] = {
    {"assign", SKATTER_REDUCE_ASSIGN, Reduction::kScatter, IsAny, Values::kMixed},
    {"sum", SKATTER_REDUCE_SUM, Reduction::kBoth, IsAny, Values::kMixed},
    {"prod", SKATTER_REDUCE_PROD, Reduction::kBoth, IsAny, Values::kFactors},
    {"sub", SKATTER_REDUCE_SUB, Reduction::kScatter, IsNumber, Values::kMixed},
    {"mean", SKATTER_REDUCE_MEAN, Reduction::kBoth, IsNumber, Values::kMixed},
    {"logsumexp", SKATTER_REDUCE_LOGSUMEXP, Reduction::kSegments, IsFloat, Values::kLogits},
    {"var", SKATTER_REDUCE_VAR, Reduction::kSegments, IsFloat, Values::kLogits},
    {"std", SKATTER_REDUCE_STD, Reduction::kSegments, IsFloat, Values::kLogits},
    {"min", SKATTER_REDUCE_MIN, Reduction::kBoth, IsOrdered, Values::kTies},
    {"max", SKATTER_REDUCE_MAX, Reduction::kBoth, IsOrdered, Values::kTies},
    {"div", SKATTER_REDUCE_DIV, Reduction::kScatter, IsRealNumber, Values::kFactors},
};

// The ops argmin and argmax count as min and max, and wide_sum as sum.
inline const Reduction& ReductionNamed(std::string_view op) {
  if (op.starts_with("arg")) op.remove_prefix(3);
  if (op.starts_with("wide_")) op.remove_prefix(5);
  for (const Reduction& reduction : kReductions) {
    if (reduction.name == op) return reduction;
  }
  throw std::invalid_argument("the tests know no reduction " + std::string(op));
}

constexpr bool TakesCorrection(skatter_reduce reduce) {
  return reduce == SKATTER_REDUCE_VAR || reduce == SKATTER_REDUCE_STD;
}

// Whether the result may be float32 although the data is not.
constexpr bool MayWiden(skatter_reduce reduce, DType dtype) {
  return (reduce == SKATTER_REDUCE_SUM || reduce == SKATTER_REDUCE_MEAN) &&
         (dtype.is_half() || dtype == kInt8 || dtype == kUint8);
}

inline std::vector<skatter_reduce> ReductionsOf(Reduction::Use use, DType dtype) {
  std::vector<skatter_reduce> found;
  for (const Reduction& reduction : kReductions) {
    if ((reduction.use & use) != 0 && reduction.takes(dtype)) found.push_back(reduction.value);
  }
  return found;
}

inline Values ValuesFor(skatter_reduce reduce, DType dtype) {
  if (reduce == SKATTER_REDUCE_MIN && dtype == kBool) return Values::kFactors;
  for (const Reduction& reduction : kReductions) {
    if (reduction.value == reduce) return reduction.values;
  }
  return Values::kMixed;
}

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_REDUCTIONS_H_
