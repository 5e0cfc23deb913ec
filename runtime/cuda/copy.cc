// Chooses how a tensor is copied: word by word where that keeps both sides in order, else in tiles.
#include <algorithm>
#include <cstdint>
#include <iterator>

#include "runtime/cuda/executor.h"
#include "runtime/cuda/move.h"
#include "runtime/cuda/tiling.h"
#include "templates/cuda/copy/interface.h"

namespace skatter::internal::cuda {
namespace {

// Whether the innermost axis repeats one word through whole, aligned packs.
bool FillsPacks(const Move& move) {
  if (move.rank == 0 || move.axes[0].from != 0 || move.axes[0].to != move.word) return false;
  return (move.axes[0].extent * move.word | move.RunAddresses(&Move::Axis::to)) % kPackBytes == 0;
}

void CopyWords(Executor& executor, const Move& move, const Flips& flips) {
  const bool fills = FillsPacks(move);
  const int repeats = fills ? kPackBytes / move.word : 1;
  const bool has_time_to_divide =
      (move.rank - 1) * Tuning::Copy::kBytesPerDivision <= repeats * move.word;
  if (move.size() > Tuning::Copy::kMostUntiledWords &&
      !(has_time_to_divide && ReadsInOrder(move))) {
    TileArgs args = TilesOf(move);
    args.flips = flips;
    return executor.Find<CopyKernel>(Op::kTranspose, move.dtype())
        ->transpose(executor.queue(), args);
  }
  CopyArgs args = {move.from, move.to, flips, {}};
  for (int i = move.rank - 1; i >= 0; --i) {
    const Move::Axis& axis = move.axes[i];
    const int words = i == 0 ? repeats : 1;
    args.words.Append(axis.extent / words, {axis.from, axis.to * words});
  }
  executor.Find<CopyKernel>(fills ? Op::kFill : Op::kCopy, move.dtype())
      ->copy(executor.queue(), args);
}

// A long run whose length is all that keeps its words narrow leaves its end to a second launch.
void CopyBytes(Executor& executor, Move move, const Flips& flips = {}) {
  move.Widen();
  Move::Axis& run = move.axes[0];
  const bool is_dense =
      move.rank == 1 && run.to == move.word && (run.from == run.to || run.from == 0);
  if (is_dense && run.extent * run.to > Tuning::Copy::kRaggedBytes) {
    if (const int64_t ragged = run.extent % (kPackBytes / move.word); ragged != 0) {
      run.extent -= ragged;
      Move end = move;
      end.from += run.extent * run.from;
      end.to += run.extent * run.to;
      end.axes[0].extent = ragged;
      CopyWords(executor, end, flips);
      move.Widen();
    }
  }
  CopyWords(executor, move, flips);
}

// The last bit of each element, which is the sign of a float or of an imaginary part.
Flips SignsOf(DType dtype) {
  Flips flips = {};
  const int64_t parts = SizeOf(dtype) / 4;
  for (int64_t i = parts - 1; i < std::ssize(flips.bits); i += parts) flips.bits[i] = 1U << 31;
  return flips;
}

bool IsAligned(const Tensor& tensor) {
  return reinterpret_cast<intptr_t>(tensor.data) % SizeOf(tensor.dtype) == 0;
}

// The real parts of a complex tensor, or with `part` 1 the imaginary ones.
Tensor PartsOf(Tensor tensor, int part) {
  tensor.dtype = tensor.dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  tensor.data += part * SizeOf(tensor.dtype);
  return tensor;
}

}  // namespace

void Executor::Copy(const Tensor& from, const Tensor& to, bool conjugate) {
  if (dry() || to.size == 0) return;
  if (!conjugate) return CopyBytes(*this, Move(from, to));
  if (IsAligned(from) && IsAligned(to)) return CopyBytes(*this, Move(from, to), SignsOf(to.dtype));

  // No word would hold a whole element, and the kernels treat all words alike.
  const Tensor imaginary = PartsOf(to, 1);
  CopyBytes(*this, Move(PartsOf(from, 0), PartsOf(to, 0)));
  CopyBytes(*this, Move(PartsOf(from, 1), imaginary), SignsOf(imaginary.dtype));
}

Tensor Executor::ZerosLike(const Tensor& tensor) {
  Tensor zeros = tensor;
  zeros.data = arena_.Take(kPackBytes);
  std::fill_n(zeros.strides, zeros.rank, 0);
  if (!dry() && tensor.size > 0)
    Find<CopyKernel>(Op::kFill, DType::kUint8)->clear(queue_, zeros.data);
  return zeros;
}

}  // namespace skatter::internal::cuda
