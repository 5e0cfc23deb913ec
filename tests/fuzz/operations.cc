#include "tests/fuzz/operations.h"

#include "runtime/cpu/platform/isa.h"
#include "tests/support/effort.h"

namespace skatter::test::fuzz {

void AnyOperation(std::span<const uint8_t> bytes, Mode mode) {
  Draw draw(bytes, mode);
  const int64_t isas = static_cast<int64_t>(internal::cpu::BestIsa()) + 1;
  internal::cpu::SetIsaForTesting(static_cast<internal::Isa>(draw.Below(isas)));
  static constexpr int64_t kThreadCounts[] = {1, 2, 3, 7, 40};
  effort.thread_counts = std::span(kThreadCounts).subspan(draw.Below(std::size(kThreadCounts)), 1);
  draw.Pick({Gather, GatherBackward, Scatter, Scatter, ScatterBackward, SegmentReduce,
             SegmentReduce, SegmentReduceBackward, SegmentSoftmax, SparseSoftmax, Transpose, Unique,
             GatherDot})(draw);
}

}  // namespace skatter::test::fuzz
