#include "tests/fuzz/operations.h"

#include <string_view>
#include <vector>

#include "runtime/cpu/platform/isa.h"
#include "tests/support/effort.h"
#include "tests/support/trace.h"

namespace skatter::test::fuzz {

void AnyOperation(std::span<const uint8_t> bytes, Mode mode) {
  Draw draw(bytes, mode);
  const int64_t isas = static_cast<int64_t>(internal::cpu::BestIsa()) + 1;
  internal::cpu::SetIsaForTesting(static_cast<internal::Isa>(draw.Below(isas)));
  static constexpr int64_t kThreadCounts[] = {1, 2, 3, 7, 40};
  effort.thread_counts = std::span(kThreadCounts).subspan(draw.Below(std::size(kThreadCounts)), 1);
  // Each step is left to choose, or has one of its methods forced.
  std::vector<std::string_view> methods;
  for (const char* step :
       {"scatter.", "group.", "gather.", "fold.", "gradient.", "softmax.", "unique."}) {
    const std::vector<std::string_view> all = MethodsOf(step);
    if (const int64_t i = draw.Below(std::ssize(all) + 2); i < std::ssize(all))
      methods.push_back(all[i]);
  }
  const Forced forced(methods);
  draw.Pick({Gather, GatherBackward, Scatter, Scatter, ScatterBackward, SegmentReduce,
             SegmentReduce, SegmentReduceBackward, SegmentSoftmax, SparseSoftmax, Transpose, Unique,
             GatherDot})(draw);
}

}  // namespace skatter::test::fuzz
