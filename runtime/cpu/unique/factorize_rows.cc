// This is partition refinement: all rows start in one set, which is split from the left. In each
// round a row's key is its set so far, followed by as many bits of its next columns as fit. Columns
// that split no set are only compared, so wide rows mostly take one round and one comparison with
// their duplicates. Where each round splits off only a few rows, as of one-hot vectors, the rounds
// would outnumber the levels of a comparison sort, which then takes over.
#include "runtime/cpu/unique/factorize_rows.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <span>

#include "runtime/core/sizes.h"
#include "runtime/cpu/unique/keys.h"

namespace skatter::internal::cpu {
namespace {

void MakeAllEqual(const Threads& threads, int64_t count, const Factorization& outputs) {
  outputs.first_index[0] = 0;
  if (outputs.sizes) outputs.sizes[0] = count;
  outputs.inverse.Fill(threads, {0, count}, 0);
}

class Refiner {
 public:
  Refiner(const Env& env, const Items& rows, int32_t* first_index)
      : env_(env),
        rows_(rows),
        first_index_(first_index),
        inverse_(env.arena.Take<int64_t>(rows.count)) {}

  int64_t Run(bool by_value, Column inverse, Column sizes) {
    const Keys keys(inverse_, DType::kInt64, sizeof(int64_t), rows_.count, env_.kernels);
    const Factorization outputs = {first_index_, {inverse_}, sizes};
    const int64_t patterns = NumPatterns(rows_.dtype, rows_.width);
    if (env_.dry()) return FactorizeKeys(env_, keys, patterns, by_value, outputs);

    MakeAllEqual(env_.threads, rows_.count, outputs);
    int64_t uniques = 1;
    for (int round = 0; uniques < rows_.count && SkipToADifference(); ++round) {
      round < BitWidth(rows_.count) ? AppendBits(63 - BitWidth(uniques - 1)) : SortByComparing();
      uniques = FactorizeKeys(env_, keys, patterns, by_value, outputs);
    }
    if (inverse)
      keys.ForEach(env_.threads, [inverse](int64_t i, int64_t label) { inverse[i] = label; });
    return uniques;
  }

 private:
  // Moves to the first column in which a row's bits are not those of the first row of its set.
  // The window grows, so that the search costs in proportion to the columns that it skips.
  bool SkipToADifference() {
    const int64_t size = SizeOf(rows_.dtype);
    for (int64_t window = 256; column_ < rows_.width; window *= 4) {
      const Range bytes = {column_ * size, std::min(column_ * size + window, rows_.width * size)};
      const int64_t difference = FirstDifference(bytes);
      if (difference / size > column_) bits_taken_ = 0;
      column_ = difference / size;
      if (difference < bytes.end) return true;
    }
    return false;
  }

  // The first of these bytes in which any row differs, or one in the same column, or else the end.
  int64_t FirstDifference(Range bytes) const {
    const int64_t near = bytes.begin + SizeOf(rows_.dtype);
    std::atomic<int64_t> first = bytes.end;
    env_.threads.ForRanges(rows_.count, bytes.size(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t limit = first;
        if (limit < near) return;
        const std::byte* row = rows_.data + i * rows_.stride;
        const std::byte* model = rows_.data + first_index_[inverse_[i]] * rows_.stride;
        if (row == model ||
            std::memcmp(row + bytes.begin, model + bytes.begin, limit - bytes.begin) == 0) {
          continue;
        }
        const int64_t at =
            std::mismatch(row + bytes.begin, row + limit, model + bytes.begin).first - row;
        AtomicMin(first, at);
      }
    });
    return first;
  }

  // A column has only the bits that its own range needs, and may be cut between two rounds.
  void AppendBits(int room) {
    while (room > 0 && column_ < rows_.width) {
      const Keys column(rows_.data + column_ * SizeOf(rows_.dtype), rows_.dtype, rows_.stride,
                        rows_.count, env_.kernels);
      const IndexRange bounds = column.RangeOf(env_.threads, env_.arena);
      const int left =
          std::max(BitWidth(UnsignedDifference(bounds.min, bounds.max)) - bits_taken_, 1);
      const int bits = std::min(room, left);
      const uint64_t mask = (uint64_t{1} << bits) - 1;
      column.ForEach(env_.threads, [=, inverse = inverse_](int64_t i, int64_t key) {
        const uint64_t next = UnsignedDifference(bounds.min, key) >> (left - bits) & mask;
        inverse[i] = inverse[i] << bits | static_cast<int64_t>(next);
      });
      room -= bits;
      bits_taken_ = bits < left ? bits_taken_ + bits : 0;
      if (bits == left) ++column_;
    }
  }

  // Negative, zero or positive, for two rows of one set.
  int Compare(int64_t a, int64_t b) const {
    constexpr int64_t kStep = 256;
    const int64_t size = SizeOf(rows_.dtype);
    const std::byte* left = rows_.data + a * rows_.stride;
    const std::byte* right = rows_.data + b * rows_.stride;
    for (int64_t at = column_ * size, end = rows_.width * size; at < end;) {
      const int64_t stop = std::min(at + kStep, end);
      if (std::memcmp(left + at, right + at, stop - at) == 0) {
        at = stop;
        continue;
      }
      at = (std::mismatch(left + at, left + stop - 1, right + at).first - left) / size * size;
      // Different bits may be equal values.
      int64_t keys[2];
      env_.Find<SortKeyKernel>(Op::kSortKey, rows_.dtype)->run(left + at, right - left, 2, keys);
      if (keys[0] != keys[1]) return keys[0] < keys[1] ? -1 : 1;
      at += size;
    }
    return 0;
  }

  // Takes all the columns that are left. It is a heap sort, which stays within its array even if
  // another thread changes the rows.
  void SortByComparing() {
    const Arena::Scope scope(env_.arena);
    const std::span order(env_.arena.Take<int32_t>(rows_.count), rows_.count);
    const auto is_less = [&](int32_t a, int32_t b) {
      return inverse_[a] != inverse_[b] ? inverse_[a] < inverse_[b] : Compare(a, b) < 0;
    };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::make_heap(order, is_less);
    std::ranges::sort_heap(order, is_less);
    for (int64_t i = 0, rank = 0; i < rows_.count; ++i) {
      const bool ends_a_set = i + 1 < rows_.count && is_less(order[i], order[i + 1]);
      inverse_[order[i]] = rank;
      rank += ends_a_set ? 1 : 0;
    }
    column_ = rows_.width;
  }

  const Env& env_;
  Items rows_;
  int32_t* first_index_;
  int64_t* inverse_;  // Between rounds each row's set, and during one its key.
  int64_t column_ = 0;
  int bits_taken_ = 0;  // From the top of that column.
};

}  // namespace

int64_t FactorizeRows(const Env& env, const Items& rows, bool by_value,
                      const Factorization& outputs) {
  if (rows.width == 0) {
    if (env.dry()) return 0;
    MakeAllEqual(env.threads, rows.count, outputs);
    return 1;
  }
  if (rows.width == 1) {
    const Keys keys(rows.data, rows.dtype, rows.stride, rows.count, env.kernels);
    return FactorizeKeys(env, keys, NumPatterns(rows.dtype, 1), by_value, outputs);
  }
  const Arena::Scope scope(env.arena);
  return Refiner(env, rows, outputs.first_index).Run(by_value, outputs.inverse, outputs.sizes);
}

}  // namespace skatter::internal::cpu
