// The gradients of prod and div, in either kind of number from factors.h.
//
// A state is two numbers. Its key is the product or quotient of the terms so far. For prod, its
// mass is the product of the terms to come and of the segment's other pieces. A term's slope is
// then a prefix product times a suffix product. Nothing is divided, so zeros need no care.
#ifndef SKATTER_TEMPLATES_CPU_FOLD_GRAD_PRODUCTS_H_
#define SKATTER_TEMPLATES_CPU_FOLD_GRAD_PRODUCTS_H_

#include <cstddef>
#include <cstdint>

#include "templates/cpu/fold/interface.h"
#include "templates/cpu/fold_grad/factors.h"
#include "templates/cpu/fold_grad/interface.h"
#include "templates/cpu/fold_grad/terms.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

template <template <class> class Number>
struct Factors {
  static constexpr int kLanes = Number<hn::ScalableTag<float>>::kLanes;

  // The rules for Spread(), Collect() and Dot().

  struct OfProduct {
    template <class D>
    static Number<D> Slope(D /*d*/, const auto& term, int64_t column) {
      return Number<D>::Load(term.others + column, term.width);
    }
  };

  struct OfQuotient {
    template <class D>
    static Number<D> Slope(D d, const auto& term, int64_t column) {
      const auto divisor = Number<D>::Of(LoadWidened(d, term.values + column));
      return Number<D>::Of(hn::Neg(term.Grad(d, column))).Times(Key(d, term, column).Over(divisor));
    }
  };

  template <typename Lane>
  HWY_FLATTEN static void Open(std::byte* states, int64_t count, int64_t width) {
    auto* row = reinterpret_cast<Lane*>(states);
    for (int64_t i = 0; i < 2 * count; ++i, row += kLanes * width) {
      ForEachColumn<Lane>(width, [&](auto d, int64_t c) { One(d).Store(row + c, width); });
    }
  }

  template <typename T>
  HWY_FLATTEN static void Start(const FoldGradArgs& given) {
    const FoldGradArgs args = given;
    ForEachTerm<T>(args, 1, [](const Term<T> term) SKATTER_INLINE_LAMBDA {
      ForEachColumn<Accumulator<T>>(term.width, [&]<class D>(D d, int64_t c) SKATTER_INLINE_LAMBDA {
        Number<D>::Of(LoadWidened(d, term.values + c)).Store(term.state + c, term.width);
        One(d).Store(term.state + kLanes * term.width + c, term.width);
      });
    });
  }

  // Leaves each term's prefix product in `others`.
  template <typename T>
  HWY_FLATTEN static void Multiply(const FoldGradArgs& given) {
    const FoldGradArgs args = given;
    ForEachTerm<T>(args, 1, [](const Term<T> term) SKATTER_INLINE_LAMBDA {
      ForEachColumn<Accumulator<T>>(term.width, [&](auto d, int64_t c) SKATTER_INLINE_LAMBDA {
        const auto before = Key(d, term, c);
        before.Store(term.others + c, term.width);
        before.TimesFactor(Weighted(d, term, c)).Store(term.state + c, term.width);
      });
    });
  }

  template <typename T>
  HWY_FLATTEN static void Divide(const FoldGradArgs& given) {
    const FoldGradArgs args = given;
    ForEachTerm<T>(args, 1, [](const Term<T> term) SKATTER_INLINE_LAMBDA {
      ForEachColumn<Accumulator<T>>(term.width, [&]<class D>(D d, int64_t c) SKATTER_INLINE_LAMBDA {
        const auto divisor = Number<D>::Of(LoadWidened(d, term.values + c));
        Key(d, term, c).Over(divisor).Store(term.state + c, term.width);
      });
    });
  }

  // Multiplies each piece's mass by the keys of the pieces before it, and of those after it. It
  // takes all the pieces of a segment at once.
  template <typename Lane>
  HWY_FLATTEN static void Join(const PiecesArgs& args) {
    const int64_t width = args.width;
    const auto row_of = [&](int64_t i) {
      return i == 0 ? reinterpret_cast<Lane*>(args.first)
                    : reinterpret_cast<Lane*>(args.rest) + 2 * kLanes * width * (i - 1);
    };
    ForEachColumn<Lane>(width, [&]<class D>(D d, int64_t c) {
      for (const bool forwards : {true, false}) {
        auto passed = One(d);
        for (int64_t step = 0; step <= args.count; ++step) {
          Lane* key = row_of(forwards ? step : args.count - step) + c;
          Lane* mass = key + kLanes * width;
          Number<D>::Load(mass, width).TimesFactor(passed).Store(mass, width);
          passed = passed.TimesFactor(Number<D>::Load(key, width));
        }
      }
    });
  }

  // Turns each prefix product in `others` into the term's slope.
  template <typename T>
  HWY_FLATTEN static void Revisit(const FoldGradArgs& given) {
    const FoldGradArgs args = given;
    ForEachTerm<T>(args, 1, [](const Term<T> term) SKATTER_INLINE_LAMBDA {
      ForEachColumn<Accumulator<T>>(term.width, [&]<class D>(D d, int64_t c) SKATTER_INLINE_LAMBDA {
        Accumulator<T>* mass = term.state + kLanes * term.width + c;
        const auto after = Number<D>::Load(mass, term.width);
        const auto others = Number<D>::Load(term.others + c, term.width).TimesFactor(after);
        Number<D>::Of(term.Grad(d, c)).Times(others).Store(term.others + c, term.width);
        after.TimesFactor(Weighted(d, term, c)).Store(mass, term.width);
      });
    });
  }

 private:
  template <class D>
  static Number<D> One(D d) {
    return Number<D>::Of(hn::Set(d, 1));
  }

  template <class D>
  static Number<D> Key(D /*d*/, const auto& term, int64_t column) {
    return Number<D>::Load(term.state + column, term.width);
  }

  template <class D>
  static Number<D> Weighted(D d, const auto& term, int64_t column) {
    const auto value = Number<D>::Of(LoadWidened(d, term.values + column));
    if (kLanes > 1 && term.weight == 1) return value;  // A scaled product costs more than a branch.
    return value.Times(Number<D>::Of(hn::Set(d, term.weight)));
  }
};

// The gradient of a scatter's target is `grad`, multiplied or divided by the updates. These kernels
// do that in scaled numbers and in the very order of the scatter, so they give its bits wherever it
// stays in range. A state has the open block's product for each level of the fold. div has no
// blocks, and so uses only the first.
struct TargetFold {
  static constexpr int kLevels = 4;  // Enough for 2^32 terms.
  static constexpr int kStateLanes = kLevels * Factors<Scaled>::kLanes;

  template <typename T>
  HWY_FLATTEN static void Start(const FoldGradArgs& given) {
    const FoldGradArgs args = given;
    ForEachTerm<T>(args, 1, [](const Term<T> term) SKATTER_INLINE_LAMBDA {
      ForEachColumn<Accumulator<T>>(term.width, [&]<class D>(D d, int64_t c) SKATTER_INLINE_LAMBDA {
        Store(Scaled<D>::Of(LoadWidened(d, term.values + c)), term, 0, c);
        for (int level = 1; level < kLevels; ++level)
          Store(Scaled<D>::Of(hn::Set(d, 1)), term, level, c);
      });
    });
  }

  template <typename T>
  HWY_FLATTEN static void Multiply(const FoldGradArgs& given) {
    const FoldGradArgs args = given;
    ForEachTerm<T>(args, 1, [](const Term<T> term) SKATTER_INLINE_LAMBDA {
      ForEachColumn<Accumulator<T>>(term.width, [&]<class D>(D d, int64_t c) SKATTER_INLINE_LAMBDA {
        // A term that begins a block first closes the one before, on each level where that is full.
        for (int64_t level = 0, place = term.place; place % kFoldBlock == 0;
             ++level, place /= kFoldBlock) {
          Store(Load(d, term, level + 1, c).TimesFactor(Load(d, term, level, c)), term, level + 1,
                c);
          Store(Scaled<D>::Of(hn::Set(d, 1)), term, level, c);
        }
        const auto factor = Scaled<D>::Of(LoadWidened(d, term.values + c));
        Store(Load(d, term, 0, c).TimesFactor(factor), term, 0, c);
      });
    });
  }

  static auto Slope(auto d, const auto& term, int64_t column) {
    auto product = Load(d, term, 0, column);
    for (int level = 1; level < kLevels; ++level)
      product = Load(d, term, level, column).TimesFactor(product);
    return product;
  }

 private:
  template <class D>
  static Scaled<D> Load(D /*d*/, const auto& term, int64_t level, int64_t column) {
    return Scaled<D>::Load(term.state + level * Scaled<D>::kLanes * term.width + column,
                           term.width);
  }

  template <class D>
  static void Store(Scaled<D> number, const auto& term, int64_t level, int64_t column) {
    number.Store(term.state + level * Scaled<D>::kLanes * term.width + column, term.width);
  }
};

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_FOLD_GRAD_PRODUCTS_H_
