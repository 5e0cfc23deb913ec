// The arithmetic of each reduction, and nothing of how terms are found.
//
//   Value                      the type in memory
//   Result                     optional: the type of the terms and of the result, if it is wider
//   State                      what stands for one or more terms, as a partial too
//   Lift(term, position)       the state of one term
//   Combine(a, b)              the state of a's terms, and then b's
//   Finish(state, terms)       the result
//   Position(state)            optional: that of the term which is the result
//
// A fold starts from its first term, so none needs a neutral one. What costs nothing at run time,
// such as a sign or a direction, is a field, so that several rows share one set of kernels.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_REDUCTIONS_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_REDUCTIONS_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "templates/common/logsumexp.h"
#include "templates/common/moments.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

// An element as it is in a register. Narrow integers get a whole one, where they wrap alike.
template <typename T>
using Term =
    std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4,
                       std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>, Accumulator<T>>;

template <typename T>
SKATTER_DEVICE Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}

template <typename T>
SKATTER_DEVICE Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// The reductions whose state is their result so far.
template <typename T>
struct Running {
  using Value = T;
  using State = Term<T>;

  SKATTER_DEVICE State Lift(Term<T> term, int64_t /*position*/) const { return term; }
  SKATTER_DEVICE T Finish(State state, int64_t /*terms*/) const {
    return Narrow<T>(static_cast<Accumulator<T>>(state));
  }
};

template <typename T>
struct Sum : Running<T> {
  SKATTER_DEVICE Term<T> Combine(Term<T> a, Term<T> b) const { return a + b; }

  bool negates_entries = false;
};

template <typename T>
struct Prod : Running<T> {
  SKATTER_DEVICE Term<T> Combine(Term<T> a, Term<T> b) const { return a * b; }
};

// It has no partials, so its runs are of any length.
template <typename T>
struct Quotient : Running<T> {
  static constexpr bool kSequential = true;

  SKATTER_DEVICE Term<T> Combine(Term<T> a, Term<T> b) const {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      if (b == -1) return static_cast<T>(0 - static_cast<std::make_unsigned_t<Term<T>>>(a));
    }
    return a / b;
  }
};

template <typename T>
struct Mean : Running<T> {
  SKATTER_DEVICE Term<T> Combine(Term<T> a, Term<T> b) const { return a + b; }
  SKATTER_DEVICE T Finish(Term<T> sum, int64_t terms) const {
    if constexpr (IsReal<T>) {
      return Narrow<T>(sum / static_cast<Term<T>>(terms));
    } else {
      const auto count = static_cast<decltype(sum.real)>(terms);
      return {sum.real / count, sum.imaginary / count};
    }
  }
};

// Signed values are summed exactly as unsigned ones, from a zero that lies in the middle.
template <typename Unsigned>
struct IntegerMean {
  using Value = Unsigned;
  using State = std::conditional_t<sizeof(Unsigned) <= 2, uint64_t, unsigned __int128>;

  SKATTER_DEVICE State Lift(Term<Unsigned> term, int64_t /*position*/) const { return term ^ zero; }
  SKATTER_DEVICE State Combine(State a, State b) const { return a + b; }
  SKATTER_DEVICE Unsigned Finish(State sum, int64_t terms) const {
    const State zeros = State{zero} * static_cast<uint64_t>(terms);
    const bool negative = sum < zeros;
    const uint64_t magnitude = Divide(negative ? zeros - sum : sum - zeros, terms);
    return static_cast<Unsigned>(negative ? 0 - magnitude : magnitude);
  }

  // A mean fits in 64 bits, so the high half of its sum is already a remainder.
  static SKATTER_DEVICE uint64_t Divide(unsigned __int128 sum, uint64_t count) {
    auto remainder = static_cast<uint64_t>(sum >> 64);
    auto bits = static_cast<uint64_t>(sum);
    if (remainder == 0) return bits / count;
#pragma unroll 1
    for (int i = 0; i < 64; ++i) {
      remainder = 2 * remainder + (bits >> 63);
      bits = 2 * bits + (remainder >= count ? 1 : 0);
      if (remainder >= count) remainder -= count;
    }
    return bits;
  }

  Unsigned zero;
};

// The least of unsigned keys. Flipping a key's bits serves signed types and the maximum. A float's
// key puts -0 below +0, and is 0 for any NaN, which decodes to a NaN whichever way it is flipped.
template <typename T>
struct Extremum {
  using Value = T;
  using Key = Word<sizeof(Term<T>)>;
  using State = Key;
  static constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);

  SKATTER_DEVICE Key Lift(Term<T> term, int64_t /*position*/) const {
    const auto bits = BitCast<Key>(term);
    if constexpr (IsReal<T>) {
      return std::isnan(term) ? 0 : bits ^ ((bits & kSign) != 0 ? ~flip : flip ^ kSign);
    } else {
      return bits ^ flip;
    }
  }
  SKATTER_DEVICE Key Combine(Key a, Key b) const { return b < a ? b : a; }
  SKATTER_DEVICE T Finish(Key key, int64_t /*terms*/) const {
    const Key ordered = key ^ flip;
    if constexpr (IsReal<T>) {
      return Narrow<T>(BitCast<Term<T>>((ordered & kSign) != 0 ? ordered ^ kSign : ~ordered));
    } else {
      return static_cast<T>(ordered);
    }
  }

  Key flip;
};

template <typename T>
struct ArgExtremum {
  using Value = T;
  // The position is in halves, so that a 32-bit key needs no padding.
  struct State {
    typename Extremum<T>::Key key;
    uint32_t low;
    uint32_t high;
  };

  SKATTER_DEVICE State Lift(Term<T> term, int64_t position) const {
    return {extremum.Lift(term, position), static_cast<uint32_t>(position),
            static_cast<uint32_t>(position >> 32)};
  }
  SKATTER_DEVICE State Combine(State a, State b) const { return b.key < a.key ? b : a; }
  SKATTER_DEVICE T Finish(State state, int64_t terms) const {
    return extremum.Finish(state.key, terms);
  }
  SKATTER_DEVICE int64_t Position(State state) const {
    return int64_t{state.high} << 32 | state.low;
  }

  Extremum<T> extremum;
};

template <typename T>
struct Logsumexp {
  using Value = T;
  using State = Exponentials<Term<T>>;

  SKATTER_DEVICE State Lift(Term<T> term, int64_t /*position*/) const { return {term, 0}; }
  SKATTER_DEVICE State Combine(State a, State b) const { return a.Then(b); }
  SKATTER_DEVICE T Finish(State state, int64_t /*terms*/) const {
    return Narrow<T>(state.Logarithm());
  }
};

// Var and std.
template <typename T>
struct Variance {
  using Value = T;
  using State = Moments<Term<T>>;

  SKATTER_DEVICE State Lift(Term<T> term, int64_t /*position*/) const { return State::Of(term); }
  SKATTER_DEVICE State Combine(State a, State b) const { return a.Then(b); }
  SKATTER_DEVICE T Finish(State state, int64_t /*terms*/) const {
    return state.HasFreedom(how.correction) ? Narrow<T>(state.Result(how)) : empty;
  }

  Dispersion<Term<T>, SquareRoot> how;
  T empty;
};

// A sum or mean that gives float32 from narrower data.
template <typename T>
struct Wide {
  using Value = T;
  using Result = float;
  using State = float;

  SKATTER_DEVICE float Lift(float term, int64_t /*position*/) const { return term; }
  SKATTER_DEVICE float Combine(float a, float b) const { return a + b; }
  SKATTER_DEVICE float Finish(float sum, int64_t terms) const {
    return averages ? sum / static_cast<float>(terms) : sum;
  }

  bool averages;
};

template <typename Reduction>
concept HasMoments = requires { &Reduction::State::squares; };

template <typename Reduction>
concept Widens = requires { typename Reduction::Result; };

template <typename Reduction>
concept Sequential = Reduction::kSequential;

template <typename Reduction>
concept HasPosition = requires { &Reduction::Position; };

template <typename Reduction>
concept MayNegate = requires { &Reduction::negates_entries; };

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_REDUCTIONS_H_
