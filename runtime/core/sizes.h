// Integer arithmetic on sizes.
#ifndef SKATTER_RUNTIME_CORE_SIZES_H_
#define SKATTER_RUNTIME_CORE_SIZES_H_

#include <bit>
#include <cstdint>

namespace skatter::internal {

// More bytes than any machine has, yet so far below 2^63 that sums of a few cannot overflow.
inline constexpr int64_t kTooLarge = int64_t{1} << 58;

inline constexpr int64_t kLineBytes = 64;

constexpr int BitWidth(uint64_t value) { return 64 - std::countl_zero(value); }

// a * b for non-negative numbers, but at most kTooLarge.
constexpr int64_t SaturatingMul(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kTooLarge ? kTooLarge : product;
}

// a / b for non-negative numbers. Intel's cores before Ice Lake take up to 90 cycles to divide 64
// bits, and a small call has dozens of sizes to divide, nearly all of them in one of these cases.
constexpr int64_t Quotient(int64_t a, int64_t b) {
  if (__builtin_constant_p(b)) return a / b;
  if (a < b) return 0;
  if ((b & (b - 1)) == 0) return a >> std::countr_zero(static_cast<uint64_t>(b));
  return a <= UINT32_MAX ? static_cast<uint32_t>(a) / static_cast<uint32_t>(b) : a / b;
}

constexpr int64_t Remainder(int64_t a, int64_t b) { return a - Quotient(a, b) * b; }

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return Quotient(a + b - 1, b); }

struct Range {
  constexpr int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// Where part `i` starts, when [0, total) is cut into `parts` that differ by at most one.
constexpr int64_t PartStart(int64_t total, int64_t parts, int64_t i) {
  const int64_t longer = Remainder(total, parts);
  return Quotient(total, parts) * i + (i < longer ? i : longer);
}

constexpr Range Part(int64_t total, int64_t parts, int64_t i) {
  return {PartStart(total, parts, i), PartStart(total, parts, i + 1)};
}

constexpr Range Part(Range range, int64_t parts, int64_t i) {
  const Range part = Part(range.size(), parts, i);
  return {range.begin + part.begin, range.begin + part.end};
}

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_SIZES_H_
