#include "tests/variants/fold_cases.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "tests/support/segment_call.h"
#include "tests/support/values.h"

namespace skatter::test {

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

FoldCases::FoldCases(const Variant& variant)
    : dtype_(DTypeNamed(variant.dtype)),
      reduce_(ReductionNamed(variant.op).value),
      return_arg_(variant.op.starts_with("arg")),
      to_float32_(variant.op.starts_with("wide")) {}

SegmentArgs FoldCases::Make(const FoldCase& spec) {
  SegmentArgs args = Options();
  const std::vector<int64_t> offsets = OffsetsOf(spec.lengths);
  const int64_t n = offsets.back();

  if (spec.route.shuffled_ids) {
    std::vector<int64_t> ids = SortedIdsOf(spec.lengths);
    random_.Shuffle(ids);
    args.ids = Indices(ids, random_.Pick(kIndexDTypes));
    args.num_segments = std::ssize(spec.lengths);
  } else {
    args.offsets = Indices(offsets, random_.Pick(kIndexDTypes));
  }

  const int64_t num_rows = spec.route.rows ? n / 4 + 2 : n;
  if (spec.route.rows) {
    // The first and last rows are the ones beside the guard pages.
    std::vector<int64_t> rows = UniformIndices(random_, n, num_rows);
    rows.front() = num_rows - 1;
    rows.back() = 0;
    args.rows = Indices(rows, random_.Pick(kIndexDTypes));
  }

  if (spec.route.weights) {
    args.weights =
        RandomArray(random_, *spec.route.weights, {n}, Values::kFactors, 4 * spec.special_one_in);
  }

  if (TakesCorrection(reduce_)) {
    args.correction = random_.Pick({0.0, 1.0, 2.5});
    if (random_.OneIn(2)) args.empty_value = Vector(dtype_, {-7});
  }
  if (to_float32_ && dtype_.is_integer()) {
    for (Array* own : {&args.scale, &args.bias}) {
      if (random_.OneIn(4)) continue;
      *own = RandomArray(random_, kFloat32, {num_rows}, Values::kFactors)
                 .WithStrides({random_.Pick<int64_t>({1, 3, -1})});
    }
    if (random_.OneIn(2)) args.weights = RandomArray(random_, kFloat32, {n}, Values::kFactors);
  }

  // About one bool in the longest segment differs from the rest: more would make every result the
  // same.
  const int64_t special_one_in = dtype_ == kBool && spec.special_one_in == 0
                                     ? *std::max_element(spec.lengths.begin(), spec.lengths.end())
                                     : spec.special_one_in;
  args.data = RandomArray(random_, dtype_, {num_rows, spec.width},
                          spec.values.value_or(ValuesFor(reduce_, dtype_)), special_one_in);
  return args;
}

}  // namespace skatter::test
