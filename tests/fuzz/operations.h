// Each of these draws a call of the C ABI, and has it judged.
#ifndef SKATTER_TESTS_FUZZ_OPERATIONS_H_
#define SKATTER_TESTS_FUZZ_OPERATIONS_H_

#include <cstdint>
#include <span>

#include "tests/fuzz/draw.h"

namespace skatter::test::fuzz {

void Gather(Draw& draw);
void GatherBackward(Draw& draw);
void GatherDot(Draw& draw);
void Scatter(Draw& draw);
void ScatterBackward(Draw& draw);
void SegmentReduce(Draw& draw);
void SegmentReduceBackward(Draw& draw);
void SegmentSoftmax(Draw& draw);
void SparseSoftmax(Draw& draw);
void Transpose(Draw& draw);
void Unique(Draw& draw);

// Any one of them, on any instruction set and number of threads.
void AnyOperation(std::span<const uint8_t> bytes, Mode mode);

}  // namespace skatter::test::fuzz

#endif  // SKATTER_TESTS_FUZZ_OPERATIONS_H_
