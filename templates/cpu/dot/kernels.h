// The dot family.
//
// A dot product's partial sums lie side by side in vectors, so the first levels of its tree add
// whole vectors, until one is left. The other levels add lanes to each other. They are done for as
// many dot products at once as a vector has lanes, so that no lane is idle.
#ifndef SKATTER_TEMPLATES_CPU_DOT_KERNELS_H_
#define SKATTER_TEMPLATES_CPU_DOT_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "templates/cpu/dot/interface.h"
#include "templates/cpu/reductions.h"
#include "templates/cpu/vector.h"

namespace skatter::internal {
namespace {

// Collects dot products that are down to one vector each, finishes them and writes them out.
template <typename T, class D>
class DotWriter {
 public:
  static constexpr int kCapacity = 64;
  using Vectors = hn::TFromD<D>[kCapacity * kLanes<D>];

  // `vectors` is apart from the writer, so that the writer's own fields can stay in registers.
  DotWriter(const DotArgs& args, Vectors& vectors) : args_(args), vectors_(vectors) {}

  HWY_INLINE void Add(hn::Vec<D> sums) {
    hn::Store(sums, D(), vectors_ + count_ * kLanes<D>);
    if (++count_ == kCapacity) Flush();
  }

  HWY_INLINE void Flush() {
    Write(args_, vectors_, written_, count_);
    written_ += count_;
    count_ = 0;
  }

 private:
  // Reduces the vectors kFirst, kFirst + kStep and so on. If those are n, lane j * n + i of the
  // result is partial sum j of the i-th. So the upper half of the lanes is always the upper half of
  // the sums.
  template <int kFirst = 0, int kStep = 1>
  HWY_INLINE static hn::Vec<D> AddHalves(const hn::TFromD<D>* vectors) {
    const D d;
    if constexpr (kStep == kLanes<D>) {
      return hn::Load(d, vectors + kFirst * kLanes<D>);
    } else {
      const auto even = AddHalves<kFirst, 2 * kStep>(vectors);
      const auto odd = AddHalves<kFirst + kStep, 2 * kStep>(vectors);
      return hn::Add(hn::InterleaveWholeLower(d, even, odd),
                     hn::InterleaveWholeUpper(d, even, odd));
    }
  }

  // `first` counts the heads of all entries before these.
  HWY_NOINLINE HWY_FLATTEN static void Write(const DotArgs& args, hn::TFromD<D>* vectors,
                                             int64_t first, int64_t count) {
    const D d;
    for (int64_t i = count; i % kLanes<D> != 0; ++i) {
      hn::Store(hn::Zero(d), d, vectors + i * kLanes<D>);
    }
    if (args.divisors != nullptr || args.out_in_lanes)
      return WriteLanes(args, vectors, first, count);
    T results[kCapacity];
    for (int64_t i = 0; i < count; i += kLanes<D>) {
      StoreNarrowed(AddHalves(vectors + i * kLanes<D>), results + i);
    }
    Copy(args, results, first, count);
  }

  // For the gradients of weights, which a mean divides, and which may be wider than the tables.
  HWY_INLINE static void WriteLanes(const DotArgs& args, const hn::TFromD<D>* vectors,
                                    int64_t first, int64_t count) {
    using Lane = hn::TFromD<D>;
    Lane divisors[kCapacity];
    for (Lane& divisor : divisors) divisor = 1;
    int64_t entry = first / args.heads;
    for (int64_t i = 0, head = first % args.heads; i < count && args.divisors != nullptr; ++i) {
      divisors[i] = static_cast<Lane>(args.divisors[entry]);
      if (++head == args.heads) {
        head = 0;
        ++entry;
      }
    }
    Lane lanes[kCapacity];
    T results[kCapacity];
    for (int64_t i = 0; i < count; i += kLanes<D>) {
      const auto dots = hn::Div(AddHalves(vectors + i * kLanes<D>), hn::LoadU(D(), divisors + i));
      hn::StoreU(dots, D(), lanes + i);
      StoreNarrowed(dots, results + i);
    }
    args.out_in_lanes ? Copy(args, lanes, first, count) : Copy(args, results, first, count);
  }

  template <typename Out>
  HWY_INLINE static void Copy(const DotArgs& args, const Out* results, int64_t first,
                              int64_t count) {
    constexpr int64_t kSize = sizeof(Out);
    if (args.out_entry_stride == args.heads * kSize &&
        (args.heads == 1 || args.out_head_stride == kSize)) {
      std::memcpy(args.out + first * kSize, results, count * kSize);
      return;
    }
    int64_t entry = first / args.heads;
    int64_t head = first % args.heads;
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(args.out + entry * args.out_entry_stride + head * args.out_head_stride,
                  results + i, kSize);
      if (++head == args.heads) {
        head = 0;
        ++entry;
      }
    }
  }

  const DotArgs& args_;
  hn::TFromD<D>* vectors_;
  int64_t count_ = 0;
  int64_t written_ = 0;
};

template <typename T>
struct Dots {
  using Lane = Accumulator<T>;
  using Bits = hwy::MakeUnsigned<T>;

  static constexpr int64_t kSize = sizeof(T);

  // How far ahead the rows of each table are prefetched: enough to hide the latency of memory.
  // Longer rows than this are left to the hardware prefetcher.
  static constexpr int64_t kAheadBytes = 4096;

  // One head of one row.
  template <bool kAdjacent>
  struct Head {
    // Loads `count` columns, or a whole vector if that has fewer. The other lanes are 0.
    template <class D>
    HWY_INLINE hn::Vec<D> Load(D d, int64_t column, int64_t count) const {
      const hn::Rebind<Bits, D> bits;
      if constexpr (kAdjacent) {
        const Bits* from = reinterpret_cast<const Bits*>(data) + column;
        return Widen<T>(d,
                        count >= kLanes<D> ? hn::LoadU(bits, from) : hn::LoadN(bits, from, count));
      } else {
        // A load of lanes that were stored one by one would wait for them to reach the cache.
        if (count >= kLanes<D>) {
          return Widen<T>(d, Assemble<1>(bits, [&](auto one, int lane) SKATTER_INLINE_LAMBDA {
                            return hn::LoadU(one, reinterpret_cast<const Bits*>(
                                                      data + (column + lane) * column_stride));
                          }));
        }
        Bits packed[kLanes<D>] = {};
        for (int64_t i = 0; i < HWY_MIN(count, kLanes<D>); ++i) {
          std::memcpy(packed + i, data + (column + i) * column_stride, kSize);
        }
        return Widen<T>(d, hn::LoadU(bits, packed));
      }
    }

    // Asks for the next kDotSums columns of a later entry.
    HWY_INLINE void Prefetch(int64_t column) const {
      if constexpr (kAdjacent) {
        __builtin_prefetch(later + column * kSize);
        if constexpr (kDotSums * kSize > kLine) __builtin_prefetch(later + column * kSize + kLine);
      }
    }

    HWY_INLINE Head Plus(int64_t bytes) const {
      return {data + bytes, later + bytes, column_stride};
    }

    const std::byte* data;
    const std::byte* later;
    int64_t column_stride;
  };

  template <bool kAdjacent>
  HWY_INLINE static Head<kAdjacent> FirstHead(const DotTable& table, int64_t entry, int64_t ahead) {
    return {table.data + table.rows[entry] * table.row_stride,
            table.data + table.rows[entry + ahead] * table.row_stride, table.column_stride};
  }

  // The partial sums start from +0, and so are never -0. That is why a column past the end may
  // count as a product of zeros, and why sums that no column reaches may be left out.
  template <int kSums, class D, bool kAdjacent>
  HWY_INLINE static hn::Vec<D> SumProducts(D d, Head<kAdjacent> a, Head<kAdjacent> b,
                                           int64_t width) {
    constexpr int kVectors = kSums / kLanes<D>;
    auto sums = Repeat<kVectors>(hn::Zero(d));
    const auto add = [&](int64_t column, int64_t count) SKATTER_INLINE_LAMBDA {
      a.Prefetch(column);
      b.Prefetch(column);
      Unroll<kVectors>([&](auto i) SKATTER_INLINE_LAMBDA {
        const int64_t at = column + i * kLanes<D>;
        const int64_t left = count - i * kLanes<D>;
        if (left > 0) sums[i] = hn::Add(sums[i], hn::Mul(a.Load(d, at, left), b.Load(d, at, left)));
      });
    };
    int64_t column = 0;
    for (; column + kSums <= width; column += kSums) add(column, kSums);
    if (column < width) add(column, width - column);

    Unroll<hwy::CeilLog2(kVectors)>([&](auto level) SKATTER_INLINE_LAMBDA {
      constexpr int kHalf = kVectors >> (level + 1);
      Unroll<kHalf>([&](auto i) { sums[i] = hn::Add(sums[i], sums[i + kHalf]); });
    });
    return sums[0];
  }

  // Fewer sums than kDotSums serve heads that have no more columns than that. With `kExact`
  // they have just that many, which spares the loop over them.
  template <int kSums, bool kAdjacent, bool kExact>
  HWY_NOINLINE HWY_FLATTEN static void RunWith(const DotArgs& given) {
    using D = hn::CappedTag<Lane, kSums>;
    const DotArgs args = given;
    const int64_t width = kExact ? kSums : args.width;
    HWY_ALIGN typename DotWriter<T, D>::Vectors vectors;
    DotWriter<T, D> writer(given, vectors);
    const int64_t row_bytes = HWY_MAX(args.heads * width * kSize, 1);
    const int64_t ahead = HWY_MIN(kAheadBytes / row_bytes, kDotLookahead);
    const int64_t last_column = HWY_MAX(width - 1, 0) * kSize;
    const int64_t a_last = (args.heads - 1) * args.a.head_stride + last_column;
    const int64_t b_last = (args.heads - 1) * args.b.head_stride + last_column;

    for (int64_t entry = 0; entry < args.entries; ++entry) {
      if (args.a.rows[entry] == args.a.num_rows || args.b.rows[entry] == args.b.num_rows) {
        for (int64_t head = 0; head < args.heads; ++head) writer.Add(hn::Zero(D()));
        continue;
      }
      const Head<kAdjacent> a = FirstHead<kAdjacent>(args.a, entry, ahead);
      const Head<kAdjacent> b = FirstHead<kAdjacent>(args.b, entry, ahead);
      // A row that does not start on a cache line ends on one more.
      __builtin_prefetch(a.later + a_last);
      __builtin_prefetch(b.later + b_last);
      for (int64_t head = 0; head < args.heads; ++head) {
        writer.Add(SumProducts<kSums>(D(), a.Plus(head * args.a.head_stride),
                                      b.Plus(head * args.b.head_stride), width));
      }
    }
    writer.Flush();
  }

  template <int kSums>
  static void RunAdjacent(const DotArgs& args) {
    args.width == kSums ? RunWith<kSums, true, true>(args) : RunWith<kSums, true, false>(args);
  }

  // One product for each entry, which needs neither prefetching nor a tree of sums.
  HWY_NOINLINE HWY_FLATTEN static void RunScalars(const DotArgs& given) {
    using D = hn::CappedTag<Lane, 1>;
    const DotArgs args = given;
    HWY_ALIGN typename DotWriter<T, D>::Vectors vectors;
    DotWriter<T, D> writer(given, vectors);
    for (int64_t entry = 0; entry < args.entries; ++entry) {
      const auto load = [&](const DotTable& table) {
        return FirstHead<true>(table, entry, 0).Load(D(), 0, 1);
      };
      auto sum = hn::Zero(D());
      if (args.a.rows[entry] != args.a.num_rows && args.b.rows[entry] != args.b.num_rows)
        sum = hn::Add(sum, hn::Mul(load(args.a), load(args.b)));
      writer.Add(sum);
    }
    writer.Flush();
  }

  static void Run(const DotArgs& args) {
    if (args.width == 1 && args.heads == 1) return RunScalars(args);
    const bool adjacent = args.a.column_stride == kSize && args.b.column_stride == kSize;
    if (!adjacent && args.width > 1) return RunWith<kDotSums, false, false>(args);
    if (args.width <= kDotSums / 4) return RunAdjacent<kDotSums / 4>(args);
    if (args.width <= kDotSums / 2) return RunAdjacent<kDotSums / 2>(args);
    RunAdjacent<kDotSums>(args);
  }
};

template <template <class> class Reduction, typename T>
constexpr DotKernel MakeDot() {
  return {Dots<T>::Run};
}

}  // namespace
}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_DOT_KERNELS_H_
