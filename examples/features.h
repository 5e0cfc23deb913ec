// A row of features for each node of a graph.
#ifndef SKATTER_EXAMPLES_FEATURES_H_
#define SKATTER_EXAMPLES_FEATURES_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

#include "examples/random.h"

namespace examples {

inline constexpr int64_t kNumFeatures = 64;

// skatter takes any alignment, but a row that starts on a cache line spans four of them, not five.
template <typename T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  T* allocate(size_t n) { return static_cast<T*>(::operator new(n * sizeof(T), kAlignment)); }
  void deallocate(T* memory, size_t /*n*/) { ::operator delete(memory, kAlignment); }
  bool operator==(const CacheLineAllocator&) const = default;
};

// Row-major, nodes x kNumFeatures.
using Features = std::vector<float, CacheLineAllocator<float>>;

inline Features RandomFeatures(int64_t num_nodes) {
  Random random(/*seed=*/2);
  Features features(num_nodes * kNumFeatures);
  for (float& feature : features) feature = random.Signed();
  return features;
}

// FNV-1a, a float at a time, over the bits of all that is added.
class Checksum {
 public:
  void Add(const Features& features) {
    for (const float feature : features) {
      value_ = (value_ ^ std::bit_cast<uint32_t>(feature)) * 0x100000001b3;
    }
  }

  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace examples

#endif  // SKATTER_EXAMPLES_FEATURES_H_
