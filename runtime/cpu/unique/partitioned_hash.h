// The method unique.partitioned_hash, as in a radix hash join. It wins where the keys have more
// distinct values than a cache holds.
//
// The keys are partitioned, stably, by the top bits of their hashes. Equal keys then share a
// bucket, whose uniques one thread finds with a table that is its own, and stays in L2.
#ifndef SKATTER_RUNTIME_CPU_UNIQUE_PARTITIONED_HASH_H_
#define SKATTER_RUNTIME_CPU_UNIQUE_PARTITIONED_HASH_H_

#include <cstdint>

#include "runtime/core/arena.h"
#include "runtime/core/sizes.h"
#include "runtime/cpu/parallel/partition.h"
#include "runtime/cpu/unique/column.h"
#include "runtime/cpu/unique/keys.h"

namespace skatter::internal::cpu {

class PartitionedHash {
 public:
  // Takes its memory, and reads nothing. `distinct` is an estimate.
  PartitionedHash(const Threads& threads, Arena& arena, const Keys& keys, int64_t distinct);

  // Gives up, after time linear in the keys, if one bucket would hold up the other threads, or has
  // too many uniques or collisions.
  bool FindUniques();

  int64_t uniques() const { return uniques_before_[buckets_]; }

  // Writes each unique's first position, and its key unless `keys` is null.
  void List(int32_t* first_index, int64_t* keys) const;

  // Writes the outputs that are wanted, where unique c has the number ranks[c].
  void Invert(const int32_t* ranks, Column inverse, Column sizes);

 private:
  // The front of a bucket comes to hold its uniques, in the order that they are first seen.
  struct [[gnu::packed, gnu::aligned(4)]] Item {
    int64_t key;
    int32_t position;
  };

  static constexpr int kMaxBits = 11;

  template <typename F>
  void ForEachPart(F f) const;
  template <typename F>
  void ForEachBucket(F f) const;
  Partition AsPartition() const {
    return {threads_, {0, keys_.size()}, parts_, buckets_, starts_, buckets_};
  }
  Range Bucket(int64_t b) const {
    return {starts_[b], b + 1 < buckets_ ? starts_[b + 1] : keys_.size()};
  }
  int64_t Factorize(Range bucket, int32_t* table) const;

  const Threads& threads_;
  const Keys& keys_;
  int parts_;
  int bits_;
  int64_t buckets_;
  int table_bits_;
  int32_t* starts_;  // [parts][buckets]
  int32_t* uniques_before_;
  int32_t* tables_;      // [parts][2^table_bits]
  uint16_t* bucket_of_;  // Each key.
  Item* items_;
  int32_t* uniques_;  // Of each item, within its bucket.
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_UNIQUE_PARTITIONED_HASH_H_
