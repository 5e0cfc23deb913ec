// The accumulate family folds scalars or narrow rows as they come, into an accumulator for each
// slot.
#ifndef SKATTER_TEMPLATES_CPU_ACCUMULATE_INTERFACE_H_
#define SKATTER_TEMPLATES_CPU_ACCUMULATE_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace skatter::internal {

// The longest row of accumulators.
inline constexpr int64_t kAccumulatorRowBytes = 64;

// With more bytes of accumulators, the processor does not overlap enough of their misses by itself.
inline constexpr int64_t kCachedAccumulatorBytes = 4 << 20;

// What a slot has beside its accumulators, once it has filled a block of the fold.
struct SlotCarries {
  static constexpr int kLevels = 3;  // Of 256, 256^2 and 256^3 terms.

  SlotCarries* previous;  // Of the same accumulators.
  int32_t slot;
  int32_t blocks;
  std::byte partials[kLevels][kAccumulatorRowBytes];
};

// Accumulators on several threads may share one pool.
struct CarryPool {
  SlotCarries* carries;  // Room for one for each 255 updates, or for each slot.
  int32_t taken = 0;
};

struct Accumulators {
  // The counts that updates advance, or null.
  [[gnu::always_inline]] uint8_t* running_counts() const {
    return counts_are_final ? nullptr : counts;
  }

  int64_t slots;
  int64_t width;
  std::byte* results;  // [slots][width], in the kernel's dtype.
  // The same, in the accumulator type. They may be `results` if those include themselves, and are
  // neither narrower nor divided.
  std::byte* accumulators;

  bool includes_self;
  bool divides;  // By the number of terms.
  // Null, or one value that stands for all of `results`, which are then never read. A slot without
  // updates gets it.
  const std::byte* empty_value;
  // Whether the caller opens and closes the slots that have updates, and no other is touched.
  bool is_sparse;
  int64_t* args;  // For add_with_args, as `results` lie. They start as -1.

  // Each slot's terms, modulo 256. If no result depends on where blocks begin, it only tells which
  // slots have updates, and may be null where `accumulators` could be `results`.
  uint8_t* counts;
  bool counts_are_final;   // Left by an earlier job on the same slots, none of which carried.
  int32_t* carry_numbers;  // Room for one for each slot, or null if none can carry.
  CarryPool* pool;
  SlotCarries* last_carries;
  bool met_a_fault;  // Set when an update is skipped, since its slot is out of range.
};

// An array that the caller reads in order.
struct PrefetchStream {
  const std::byte* next = nullptr;
  int64_t entry_bytes = 0;
};

// Update i is the `width` adjacent elements at updates + places[i], and goes to slots[i].
struct AccumulateArgs {
  // They are in range, and in memory that the caller of the library cannot change. But `add` checks
  // those of adjacent updates, which may therefore be the caller's own index, of either type.
  const int32_t* slots;
  const int64_t* wide_slots = nullptr;
  // Null means that they are adjacent. That is only for scalars, and pairs if the kernel takes
  // them.
  const int32_t* places;
  int64_t count;
  const std::byte* updates;
  int64_t first_entry = 0;  // The arg of update 0.

  // What the caller will read next. Memory would otherwise idle meanwhile. It is a list of cache
  // lines, or for scalars `pace` entries of each stream for each update.
  const std::byte* const* upcoming = nullptr;
  int64_t num_upcoming = 0;
  PrefetchStream streams[2] = {};  // The index and the updates.
  int64_t pace = 0;
};

// Multiplies updates, which lie as above, by their weights.
struct WeighArgs {
  const std::byte* updates;
  const int32_t* places;
  int64_t count;
  int64_t width;
  const std::byte* weights;
  int64_t weight_stride;
  bool weights_are_narrow;
  std::byte* terms;  // [count][width], in the accumulator type.
};

struct AccumulateKernel {
  using Pass = void (*)(Accumulators&, AccumulateArgs);

  // These run in this order. Only sparse accumulators are opened and closed.
  void (*begin)(Accumulators&);
  Pass open;
  Pass add;
  Pass close;
  void (*finish)(Accumulators&);

  Pass add_with_args;               // For min and max, in place of `add`.
  void (*weigh)(const WeighArgs&);  // For floats.
  // Adds the accumulators of `other`, from slot `first` on. Null where the order of terms matters.
  void (*merge)(Accumulators&, const Accumulators& other, int64_t first);
  int64_t accumulator_bytes;
  bool takes_pairs;  // Such as the parts of complex numbers.
};

}  // namespace skatter::internal

#endif  // SKATTER_TEMPLATES_CPU_ACCUMULATE_INTERFACE_H_
