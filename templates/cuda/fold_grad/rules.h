// The derivative of each reduction, and nothing of how terms are found. A is the accumulator type.
//
//   Neutral()                 the *state* of no terms
//   Weigh(value, weight)      the term that they make
//   Single(term, entry)       the state of this term alone
//   Combine(a, b)             the state of both sets of terms. It commutes, unless kInOrder.
//   Conclude(state, grad)     the note on a segment
//   Slope(note, term, entry)  see interface.h
//   Times(slope, factor)      their product
//
// What tells one op from another is a field, so that they share their kernels.
#ifndef SKATTER_TEMPLATES_CUDA_FOLD_GRAD_RULES_H_
#define SKATTER_TEMPLATES_CUDA_FOLD_GRAD_RULES_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "templates/common/logsumexp.h"
#include "templates/common/moments.h"
#include "templates/cuda/fold_grad/scaled.h"
#include "templates/cuda/simt.h"
#include "templates/cuda/values.h"

namespace skatter::internal::cuda {
namespace {

// The entry number of a scatter's target, which comes before all updates.
constexpr int64_t kTargetEntry = -1;

// What a rule's notes are on.
enum class Notes { kNone, kSegments, kEntries };

// It is aligned so that the widest accesses move it.
template <typename Key, typename A>
struct alignas(std::min<int>(2 * sizeof(A), kPackBytes)) Keyed {
  Key key;
  A mass;
};

template <typename A>
struct Smooth {
  static SKATTER_DEVICE A Weigh(A value, A weight) { return value * weight; }
  static SKATTER_DEVICE A Times(A slope, A factor) { return slope * factor; }
};

// A term whose slope is 0 has no effect, even if its value or its weight is infinite.
template <typename A>
struct Selective {
  static constexpr Notes kNotes = Notes::kSegments;

  static SKATTER_DEVICE A Weigh(A value, A weight) { return value * weight; }
  static SKATTER_DEVICE A Times(A slope, A factor) { return slope == 0 ? 0 : slope * factor; }
};

// Sum, sub and mean. Every slope is `grad`, but for a factor that all of a slice shares.
template <typename A>
struct Linear : Smooth<A> {
  static constexpr Notes kNotes = Notes::kNone;
  using Note = A;

  static SKATTER_DEVICE A Slope(A grad, A /*term*/, int64_t /*entry*/) { return grad; }

  bool negates;
  bool averages;
};

// Min and max. Terms become integers, in whose order the winner is least, so that neither NaN nor
// the sign of zero needs a thought after that.
//
// A state has the least of them, and the number of ties or else the bits of the first one's tag. A
// note has the key or the tag that wins, and what a winner gets.
template <typename A>
struct Extremum : Selective<A> {
  static constexpr bool kInOrder = false;  // Within a piece, a count of ties is exact.
  using Key = Word<sizeof(A)>;
  using State = Keyed<Key, A>;
  using Note = State;

  // Only NaN's bits could give this key, or 0.
  static SKATTER_DEVICE State Neutral() { return {~Key{0}, 0}; }

  SKATTER_DEVICE State Single(A term, int64_t entry) const {
    return {KeyOf(term), first_takes_all ? BitCast<A>(TagOf(entry)) : 1};
  }

  SKATTER_DEVICE State Combine(State a, State b) const {
    const Key first = std::min(BitCast<Key>(a.mass), BitCast<Key>(b.mass));
    const A both = first_takes_all ? BitCast<A>(first) : a.mass + b.mass;
    const A either = a.key < b.key ? a.mass : b.mass;
    return {std::min(a.key, b.key), a.key == b.key ? both : either};
  }

  SKATTER_DEVICE Note Conclude(State state, A grad) const {
    if (first_takes_all) return {BitCast<Key>(state.mass), grad};
    return {state.key, grad / state.mass};
  }

  SKATTER_DEVICE A Slope(Note note, A term, int64_t entry) const {
    const Key key = KeyOf(term);
    return (first_takes_all ? TagOf(entry) : key) == note.key ? note.mass : 0;
  }

  static SKATTER_DEVICE Key TagOf(int64_t entry) { return static_cast<Key>(entry - kTargetEntry); }

  SKATTER_DEVICE Key KeyOf(A term) const {
    constexpr int kSignBit = 8 * sizeof(A) - 1;
    const auto negative = static_cast<Key>(BitCast<std::make_signed_t<Key>>(term) >> kSignBit);
    const Key key = BitCast<Key>(term) ^ (negative | Key{1} << kSignBit) ^ reversal;
    return std::isnan(term) ? 0 : key;
  }

  Key reversal;  // All ones for a maximum.
  bool first_takes_all;
};

template <typename A>
struct Logsumexp : Selective<A> {
  static constexpr bool kInOrder = true;
  using State = Exponentials<A>;
  using Note = Keyed<A, A>;

  static SKATTER_DEVICE State Neutral() { return State::OfNoTerms(); }
  static SKATTER_DEVICE State Single(A term, int64_t /*entry*/) { return {term, 0}; }
  static SKATTER_DEVICE State Combine(State a, State b) { return a.Then(b); }
  static SKATTER_DEVICE Note Conclude(State state, A grad) {
    return {state.Shift(), state.Factor(grad)};
  }
  static SKATTER_DEVICE A Slope(Note note, A term, int64_t /*entry*/) {
    return note.mass * Exp(term - note.key);
  }
};

// Var and std.
template <typename A>
struct Variance : Selective<A> {
  static constexpr bool kInOrder = true;
  using State = Moments<A>;
  struct alignas(kPackBytes) Note {
    A origin;
    A mean;
    A factor;
    A unused;
  };

  static SKATTER_DEVICE State Neutral() { return {}; }
  static SKATTER_DEVICE State Single(A term, int64_t /*entry*/) { return State::Of(term); }
  static SKATTER_DEVICE State Combine(State a, State b) { return a.OrNoneThen(b); }
  SKATTER_DEVICE Note Conclude(State state, A grad) const {
    return {state.origin, state.mean, state.Factor(grad, how), 0};
  }
  static SKATTER_DEVICE A Slope(Note note, A term, int64_t /*entry*/) {
    return DeviationTimes(term, note.origin, note.mean, note.factor);
  }

  Dispersion<A, SquareRoot> how;
};

// The state is the quotient so far. It starts from the target, and is never cut into pieces. The
// target's own gradient is the quotient in a step whose target is `grad`.
template <typename A>
struct Quotient : Smooth<A> {
  static constexpr Notes kNotes = Notes::kSegments;
  static constexpr bool kInOrder = true;
  using State = Scaled<A>;
  using Note = Keyed<State, State>;

  static SKATTER_DEVICE State Neutral() { return State::Of(1); }
  static SKATTER_DEVICE State Single(A term, int64_t /*entry*/) { return State::Of(term); }
  static SKATTER_DEVICE State Combine(State a, State b) { return a / b; }
  static SKATTER_DEVICE Note Conclude(State quotient, A grad) {
    return {quotient, State::Of(-grad)};
  }
  static SKATTER_DEVICE A Slope(Note note, A term, int64_t entry) {
    return (entry == kTargetEntry ? note.key : note.mass * (note.key / State::Of(term))).Rounded();
  }
};

// Nothing is divided, so zeros need no care, but no summary of a segment gives its slopes. They are
// the notes, which jobs.h writes. The key is the product of the terms.
template <typename A>
struct Product {
  static constexpr Notes kNotes = Notes::kEntries;
  static constexpr bool kInOrder = true;
  using Factor = Scaled<A>;
  using State = Keyed<Factor, Factor>;
  using Note = Factor;

  static SKATTER_DEVICE Factor One() { return {0.5, 1}; }

  // A zero stays one beside an infinity.
  static SKATTER_DEVICE Factor Multiply(Factor a, Factor b) {
    const Factor product = a * b;
    const bool invalid =
        std::isnan(product.mantissa) && !std::isnan(a.mantissa) && !std::isnan(b.mantissa);
    return {invalid ? 0 : product.mantissa, product.exponent};
  }

  static SKATTER_DEVICE Factor Weigh(A value, A weight) {
    return Factor::Of(value) * Factor::Of(weight);
  }
  static SKATTER_DEVICE State Neutral() { return {One(), One()}; }
  static SKATTER_DEVICE State Single(Factor term, int64_t /*entry*/) { return {term, One()}; }
  static SKATTER_DEVICE State Combine(State a, State b) { return {Multiply(a.key, b.key), One()}; }
  static SKATTER_DEVICE Factor Slope(Factor slope, A /*term*/, int64_t /*entry*/) { return slope; }
  static SKATTER_DEVICE A Times(Factor slope, A factor) {
    return slope.RoundedTimes(Factor::Of(factor));
  }

  // Takes all the pieces of a segment. Each one's mass becomes the product of those before it,
  // times that of those after it.
  static SKATTER_DEVICE void Join(State* states, int64_t stride, int count) {
    Factor before = One();
    for (int i = 0; i < count; ++i) {
      states[i * stride].mass = before;
      before = Multiply(before, states[i * stride].key);
    }
    Factor after = One();
    for (int i = count - 1; i >= 0; --i) {
      states[i * stride].mass = Multiply(states[i * stride].mass, after);
      after = Multiply(after, states[i * stride].key);
    }
  }
};

// Not a derivative: it adds up the gradients that a row gets from its readers.
template <typename A>
struct Total {
  static constexpr bool kInOrder = true;
  using State = A;

  static SKATTER_DEVICE A Combine(A a, A b) { return a + b; }
};

}  // namespace
}  // namespace skatter::internal::cuda

#endif  // SKATTER_TEMPLATES_CUDA_FOLD_GRAD_RULES_H_
