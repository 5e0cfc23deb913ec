// An MSD radix sort: it works from the most significant digit down. Each range is measured before
// it is distributed, and its digit is the top of what lies between its own least and greatest key,
// so a cluster costs one more pass wherever it sits. Passes go back and forth between a scratch
// array and the output.
#include "runtime/cpu/sort/radix_sort.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/partition.h"
#include "runtime/cpu/platform/read_ahead.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

namespace skatter::internal::cpu {
namespace {

// Up to this many items, insertion beats another pass.
constexpr int64_t kFewItems = 24;
// This many items fit in L2 twice over, with a table of bins. They get about one bin each.
constexpr int kCachedBits = 14;
// A larger range is distributed into buckets of about 2^12 items. Too many streams at once thrash
// the TLB, and too few make little headway against skew.
constexpr int kBucketBits = 12;
constexpr int kMinStreamBits = 8;
constexpr int kMaxStreamBits = 11;

template <typename T>
constexpr int64_t kPerLine = kLineBytes / sizeof(T);

bool FitsInCache(int64_t count) { return count <= int64_t{1} << kCachedBits; }

int CachedDigitBits(int64_t count) { return std::clamp(BitWidth(count), 1, kCachedBits); }

int StreamedDigitBits(int64_t count) {
  return std::clamp(BitWidth(count) - kBucketBits, kMinStreamBits, kMaxStreamBits);
}

template <typename Key>
class Sorter {
 public:
  Sorter(const Threads& threads, Arena& arena, int64_t count, Key* sorted, int32_t* positions)
      : threads_(threads),
        count_(count),
        workers_(WorkersFor(count)),
        table_size_(StackSize(CachedDigitBits(count))),
        output_{sorted, positions},
        scratch_{arena.Take<Item>(count)},
        tables_(arena.Take<int32_t>(workers_ * table_size_)),
        shared_table_(arena.Take<int32_t>(workers_ > 1 ? StackSize(kMaxStreamBits) : 0)),
        spans_(arena.Take<Span>(workers_)),
        between_size_(std::min<int64_t>(count, 1 << kCachedBits)),
        between_(arena.Take<Item>(workers_ * between_size_)) {}

  void Run(const Key* keys, const int32_t* order) {
    if (order == nullptr) return SortTogether(Input{keys}, {0, count_}, shared_table_);
    threads_.ForRanges(count_, 64, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) output_.Set(i, {keys[order[i]], order[i]});
    });
    SortTogether(output_, {0, count_}, shared_table_);
  }

 private:
  struct [[gnu::packed, gnu::aligned(4)]] Item {
    Key key;
    int32_t position;
  };

  // The three places where items can be.
  struct Input {
    Item operator[](int64_t i) const { return {keys[i], static_cast<int32_t>(i)}; }
    const Key* array() const { return keys; }

    const Key* keys;
  };

  struct Scratch {
    Item operator[](int64_t i) const { return items[i]; }
    void Set(int64_t i, Item item) const { items[i] = item; }
    const Item* array() const { return items; }
    void PrefetchAfter(int64_t i) const { __builtin_prefetch(items + i + kPerLine<Item>, 1); }

    Item* items;
  };

  struct Output {
    Item operator[](int64_t i) const { return {keys[i], positions[i]}; }
    void Set(int64_t i, Item item) const {
      keys[i] = item.key;
      positions[i] = item.position;
    }
    const Key* array() const { return keys; }
    void PrefetchAfter(int64_t i) const {
      __builtin_prefetch(keys + i + kPerLine<Key>, 1);
      __builtin_prefetch(positions + i + kPerLine<int32_t>, 1);
    }

    Key* keys;
    int32_t* positions;
  };

  struct Span {
    // Takes in the keys that come next.
    void Append(const Span& next) {
      in_order &= next.in_order & (next.least >= greatest);
      least = std::min(least, next.least);
      greatest = std::max(greatest, next.greatest);
    }

    Key least = std::numeric_limits<Key>::max();
    Key greatest = 0;
    bool in_order = true;
  };

  struct Digit {
    Digit(const Span& span, int bits)
        : least(span.least),
          shift(std::max(BitWidth(span.greatest - least) - bits, 0)),
          bins((*this)(span.greatest) + 1) {}

    int64_t operator()(Key key) const { return static_cast<int64_t>((key - least) >> shift); }

    // Its greatest key may wrap, and still be as far above its least.
    Span SpanOf(int64_t bin) const {
      const Key first = least + (static_cast<Key>(bin) << shift);
      return {first, first + ((Key{1} << shift) - 1), false};
    }

    Key least;
    int shift;
    int64_t bins;
  };

  // Room for the bins of nested passes, whose digits have no more bits in all than a key.
  static int64_t StackSize(int digit_bits) {
    return CeilDiv(std::numeric_limits<Key>::digits, digit_bits) << digit_bits;
  }

  int WorkersFor(int64_t count) const {
    return FitsInCache(count) ? 1 : threads_.WorkersFor(count * sizeof(Item));
  }

  Scratch Opposite(Input /*from*/) const { return scratch_; }
  Scratch Opposite(Output /*from*/) const { return scratch_; }
  Output Opposite(Scratch /*from*/) const { return output_; }

  template <typename From>
  static Span Measure(From from, Range range) {
    Span span;
    ForEachAhead(from.array(), range, [&](int64_t i) { span.Append({from[i].key, from[i].key}); });
    return span;
  }

  template <typename From>
  static void Count(From from, Range range, Digit digit, int32_t* counts) {
    ForEachAhead(from.array(), range, [=](int64_t i) { ++counts[digit(from[i].key)]; });
  }

  template <typename From>
  void Distribute(From from, Range range, Digit digit, int32_t* cursors) const {
    const auto to = Opposite(from);
    ForEachAhead(from.array(), range, [=](int64_t i) {
      const Item item = from[i];
      const int64_t place = cursors[digit(item.key)]++;
      to.PrefetchAfter(place);  // The hardware cannot follow this many streams.
      to.Set(place, item);
    });
  }

  // Sorts into the output, quickly if no item is far from its place.
  template <typename From>
  void Insert(From from, Range range) const {
    const Output output = output_;
    Key greatest = 0;
    for (int64_t i = range.begin; i < range.end; ++i) {
      const Item item = from[i];
      int64_t place = i;
      if (item.key >= greatest) {
        greatest = item.key;
      } else {
        do {
          output.Set(place, output[place - 1]);
          --place;
        } while (place > range.begin && output.keys[place - 1] > item.key);
      }
      output.Set(place, item);
    }
  }

  // Sorts a range that fits in the cache by two digits, the lower first. No branch depends on the
  // keys, and with about count^2 values between the digits, few neighbours still tie.
  template <typename From>
  void SortByTwoDigits(From from, Range range, const Span& span, int32_t* table,
                       int64_t worker) const {
    const int span_bits = BitWidth(span.greatest - span.least);
    const int bits = std::min({BitWidth(range.size()) - 1, kMaxStreamBits, (span_bits + 1) / 2});
    const int shift = std::max(span_bits - 2 * bits, 0);
    const uint32_t bins = uint32_t{1} << bits;
    const auto digits = [shift, least = span.least](Key key) {
      return static_cast<uint32_t>((key - least) >> shift);
    };
    int32_t* low = table;
    int32_t* high = table + bins;
    std::fill_n(table, 2 * bins, 0);
    ForEachAhead(from.array(), range, [=](int64_t i) {
      const uint32_t both = digits(from[i].key);
      ++low[both & (bins - 1)];
      ++high[both >> bits];
    });
    int32_t low_start = 0;
    auto high_start = static_cast<int32_t>(range.begin);
    for (uint32_t bin = 0; bin < bins; ++bin) {
      low_start += std::exchange(low[bin], low_start);
      high_start += std::exchange(high[bin], high_start);
    }
    Item* between = between_ + worker * between_size_;
    const Output output = output_;
    for (int64_t line = range.begin; line < range.end; line += kPerLine<Key>) {
      output.PrefetchAfter(line);
      for (int64_t i = line, end = std::min(line + kPerLine<Key>, range.end); i < end; ++i) {
        const Item item = from[i];
        between[low[digits(item.key) & (bins - 1)]++] = item;
      }
    }
    for (int64_t i = 0; i < range.size(); ++i) {
      const Item item = between[i];
      output.Set(high[digits(item.key) >> bits]++, item);
    }
    if (shift == 0) return;

    const Key* keys = output.keys;
    for (const Key* at = keys + range.begin;
         (at = std::is_sorted_until(at, keys + range.end)) < keys + range.end;) {
      Range tie = {at - keys - 1, at - keys + 1};
      const uint32_t shared = digits(*at);
      while (tie.begin > range.begin && digits(keys[tie.begin - 1]) == shared) --tie.begin;
      while (tie.end < range.end && digits(keys[tie.end]) == shared) ++tie.end;
      SortAlone(output, tie, table, worker);
      at = keys + tie.end;
    }
  }

  // Sorts into the output on one thread. `table` is the top of that thread's stack of bins.
  template <typename From>
  void SortAlone(From from, Range range, int32_t* table, int64_t worker) const {
    const int64_t count = range.size();
    if (count <= kFewItems) return Insert(from, range);
    const Span span = Measure(from, range);
    if (span.in_order) return Insert(from, range);

    if (FitsInCache(count) && BitWidth(span.greatest - span.least) > CachedDigitBits(count)) {
      return SortByTwoDigits(from, range, span, table, worker);
    }
    const Digit digit(span, FitsInCache(count) ? CachedDigitBits(count) : StreamedDigitBits(count));
    std::fill_n(table, digit.bins, 0);
    Count(from, range, digit, table);
    int32_t fullest = 0;
    for (int64_t bin = 0, start = range.begin; bin < digit.bins; ++bin) {
      fullest = std::max(fullest, table[bin]);
      start += std::exchange(table[bin], static_cast<int32_t>(start));
    }
    Distribute(from, range, digit, table);

    // The small bins between two large ones are finished in one sweep.
    const auto distributed = Opposite(from);
    int64_t done = range.begin;
    if (fullest > kFewItems && digit.shift > 0) {
      for (int64_t bin = 0, start = range.begin; bin < digit.bins; start = table[bin++]) {
        if (table[bin] - start <= kFewItems) continue;
        Insert(distributed, {done, start});
        done = table[bin];
        SortAlone(distributed, {start, done}, table + digit.bins, worker);
      }
    }
    Insert(distributed, {done, range.end});
  }

  // The same on all threads. `ends` is the top of the stack of bins that they share.
  template <typename From>
  void SortTogether(From from, Range range, int32_t* ends) const {
    const int parts = WorkersFor(range.size());
    if (parts == 1) return SortAlone(from, range, tables_, 0);
    const auto for_each_part = [&](auto f) {
      threads_.ForChunks(parts, parts, [&](int64_t part) { f(part, Part(range, parts, part)); });
    };

    for_each_part([&](int64_t part, Range own) { spans_[part] = Measure(from, own); });
    Span span;
    for (int part = 0; part < parts; ++part) span.Append(spans_[part]);
    if (span.in_order) return for_each_part([&](int64_t, Range own) { Insert(from, own); });

    const Digit digit(span, StreamedDigitBits(range.size()));
    const Partition partition = {threads_, range, parts, digit.bins, tables_, table_size_};
    partition.Count(range.begin,
                    [&](Range own, int32_t* counts) { Count(from, own, digit, counts); });
    partition.ForEachPart(
        [&](Range own, int32_t* cursors) { Distribute(from, own, digit, cursors); });
    std::copy_n(Table(parts - 1), digit.bins, ends);

    // A bucket that would hold up the other threads is sorted by all of them instead.
    const int64_t share = std::max<int64_t>(range.size() / (4 * parts), 4 << kCachedBits);
    const auto distributed = Opposite(from);
    const auto bucket = [&](int64_t bin) {
      return Range{bin == 0 ? range.begin : ends[bin - 1], ends[bin]};
    };
    ChunkQueue queue(parts, digit.bins);
    threads_.Run(parts, [&](int worker) {
      queue.Drain(worker, [&](int64_t bin) {
        const Range own = bucket(bin);
        // Two digits make short work of a cluster too, so it is not worth measuring the bucket.
        if (own.size() > kFewItems && FitsInCache(own.size()) && digit.shift > kCachedBits) {
          SortByTwoDigits(distributed, own, digit.SpanOf(bin), Table(worker), worker);
        } else if (own.size() <= share) {
          SortAlone(distributed, own, Table(worker), worker);
        }
      });
    });
    for (int64_t bin = 0; bin < digit.bins; ++bin) {
      if (bucket(bin).size() > share) SortTogether(distributed, bucket(bin), ends + digit.bins);
    }
  }

  int32_t* Table(int64_t worker) const { return tables_ + worker * table_size_; }

  const Threads& threads_;
  int64_t count_;
  int workers_;
  int64_t table_size_;
  Output output_;
  Scratch scratch_;
  int32_t* tables_;  // [workers][table_size]
  int32_t* shared_table_;
  Span* spans_;  // [workers]
  int64_t between_size_;
  Item* between_;  // [workers][between_size], for items that are sorted by one digit of two.
};

}  // namespace

template <typename Key>
void RadixSort(const Threads& threads, Arena& arena, const Key* keys, const int32_t* order,
               int64_t count, Key* sorted, int32_t* positions) {
  const Arena::Scope scope(arena);
  Sorter<Key> sorter(threads, arena, count, sorted, positions);
  if (!arena.dry()) sorter.Run(keys, order);
}

template void RadixSort(const Threads&, Arena&, const uint32_t*, const int32_t*, int64_t, uint32_t*,
                        int32_t*);
template void RadixSort(const Threads&, Arena&, const uint64_t*, const int32_t*, int64_t, uint64_t*,
                        int32_t*);

}  // namespace skatter::internal::cpu
