// The fold family reduces runs of rows. Strides are in bytes.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_FOLD_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// The most terms that are combined in sequence. It is part of the definition of every result.
inline constexpr int64_t kFoldBlock = 256;

// How far past their ends the kernels read `rows`, to prefetch, and `bounds`, to fill a vector.
inline constexpr int64_t kFoldLookahead = 64;

// How far past the last term the kernels read a single column.
inline constexpr int64_t kFoldOverread = kFoldBlock + 16;

// The scratch for a call with this many terms: their weights, their values, and those widened.
constexpr int64_t FoldScratchBytes(int64_t terms) { return 3 * (terms + kFoldOverread) * 8; }

// Rows of results, or of partials: unfinished results, in the accumulator type.
struct FoldRows {
  // Where run r's values start.
  std::byte* Row(int64_t r) const {
    return values + (indices != nullptr ? indices[r] : r) * stride;
  }

  std::byte* values;
  int64_t stride;
  std::byte* args;  // For argmin and argmax: the int64 entry that each value came from.
  int64_t arg_stride;
  bool partial;
  // If not null, run r's values go to row indices[r], which may be one of its own terms.
  const int64_t* indices = nullptr;
  // Whether results may bypass the cache. Each row must then be a whole number of cache lines.
  bool streaming = false;
};

// Where data stays between its reads. Near data comes at nearly the rate of L2.
enum class Residence : uint8_t { kL2, kNear, kFar };

// What becomes of a run that is empty, and of the squares of var and std.
struct Finishing {
  double correction = 0;
  bool takes_root = false;
  const std::byte* empty_value = nullptr;  // Also of a run with no more terms than the correction.
};

// Term t of an 8-bit table is its row times the float at scales + rows[t] * scale_stride, plus a
// bias that is found likewise.
struct Quantization {
  const int64_t* rows;  // With the lookahead.
  const std::byte* scales;
  int64_t scale_stride;
  const std::byte* biases;
  int64_t bias_stride;
};

struct FoldArgs {
  // Run r is the terms from bounds[r] to bounds[r + 1], at most kFoldBlock of them. The lookahead
  // repeats the last bound. An empty run's output row is unspecified, but see FoldKernel.
  // For sub a run may have one term more, so that a block can be subtracted from a row of -0.
  const int32_t* bounds;
  int64_t runs;

  // Term t is the `width` adjacent elements at data + rows[t] * stride.
  const std::byte* data;
  const int64_t* rows;
  int64_t stride;
  int64_t width;
  // If not 0, rows[t] is t, and `data` has this many rows.
  int64_t dense_rows;
  Residence residence;  // Of all the rows that terms may name.
  // Null, or the part of a long index that the next call's `rows` will be copied from. The kernel
  // prefetches it a little at a time, so that the copy does not wait for memory.
  const int64_t* next_rows = nullptr;

  // Null, or a factor for each term.
  const void* weights;
  bool weights_are_narrow;

  // For argmin and argmax: term t is the entry first_entry + entries[t].
  const int64_t* entries;
  int64_t first_entry;

  FoldRows out;  // One row for each run.
  Finishing finishing;
  Quantization quantization;  // For a wide sum or mean of integers.
  std::byte* scratch;
};

struct MergeArgs {
  FoldRows partials;
  int64_t count;  // Of partials: from 1 to kFoldBlock.
  int64_t terms;  // That they stand for, which is what a mean divides by.
  int64_t width;
  FoldRows out;  // One row.
  Finishing finishing;
};

struct FoldKernel {
  void (*run)(const FoldArgs&);
  void (*merge)(const MergeArgs&);
  int64_t partial_bytes;  // Of one element.
  // Whether, at a width of 1, empty runs get the empty value, and adjacent terms need no `rows`.
  bool has_plain_column = false;
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_INTERFACE_H_
