// Random calls of one reduction on one dtype.
#ifndef SKATTER_TESTS_VARIANTS_FOLD_CASES_H_
#define SKATTER_TESTS_VARIANTS_FOLD_CASES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "skatter.h"
#include "tests/reference/segment_reduce.h"
#include "tests/support/dtype.h"
#include "tests/support/random.h"
#include "tests/variants/checks.h"

namespace skatter::test {

// How a kernel finds its entries. The default is consecutive rows of data.
struct Route {
  bool rows = false;
  bool shuffled_ids = false;
  std::optional<DType> weights = {};
};

// The dense route comes first.
std::vector<Route> Routes(DType dtype);

// Hands out the routes in turn, where there are too many cases to try each on all.
class RouteCycle {
 public:
  explicit RouteCycle(DType dtype) : routes_(Routes(dtype)) {}
  Route Next() { return routes_[next_++ % routes_.size()]; }

 private:
  std::vector<Route> routes_;
  size_t next_ = 0;
};

struct FoldCase {
  std::vector<int64_t> lengths = {};  // Of the segments.
  int64_t width = 1;
  Route route = {};
  std::optional<Values> values = {};  // Default: those that suit the reduction.
  int64_t special_one_in = 0;
};

class FoldCases {
 public:
  explicit FoldCases(const Variant& variant);

  DType dtype() const { return dtype_; }
  skatter_reduce reduce() const { return reduce_; }
  Random& random() { return random_; }

  // Everything but the tensors.
  SegmentArgs Options() const {
    return {.reduce = reduce_, .return_arg = return_arg_, .to_float32 = to_float32_};
  }
  SegmentArgs Make(const FoldCase& spec);

 private:
  DType dtype_;
  skatter_reduce reduce_;
  bool return_arg_;
  bool to_float32_;
  Random random_{1};
};

// Special, extreme and 16-bit values, in one column and in rows of `row` elements.
void CheckArithmetic(FoldCases& cases, int64_t row);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_VARIANTS_FOLD_CASES_H_
