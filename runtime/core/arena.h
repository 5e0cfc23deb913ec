#ifndef SKATTER_RUNTIME_CORE_ARENA_H_
#define SKATTER_RUNTIME_CORE_ARENA_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/core/sizes.h"

namespace skatter::internal {

// Hands out a workspace, as a stack. With no memory behind it, it is dry: it hands out null, and
// only measures how much the same requests would need.
class Arena {
 public:
  // Gives back, when it ends, all that was taken since it began.
  class Scope {
   public:
    explicit Scope(Arena& arena) : arena_(arena), used_(arena.used_) {}
    Scope(const Scope&) = delete;
    ~Scope() { arena_.used_ = used_; }

   private:
    Arena& arena_;
    int64_t used_;
  };

  Arena() = default;
  explicit Arena(void* memory) : memory_(static_cast<std::byte*>(memory)) {}

  bool dry() const { return memory_ == nullptr; }

  // The most bytes that were in use at once, or kTooLarge.
  int64_t peak() const { return peak_; }

  // For a dry arena: makes sure that a step could take this much, and give it back.
  void Reserve(int64_t bytes) {
    const Scope scope(*this);
    Take(bytes);
  }

  // For a dry arena: takes at least as much as `other`, a copy that has measured another method.
  void Cover(const Arena& other) {
    used_ = std::max(used_, other.used_);
    peak_ = std::max(peak_, other.peak_);
  }

  // Uninitialised, and on cache lines of its own.
  template <typename T = std::byte>
  T* Take(int64_t count) {
    std::byte* taken = dry() ? nullptr : memory_ + used_;
    const int64_t bytes = CeilDiv(SaturatingMul(count, sizeof(T)), kLineBytes) * kLineBytes;
    used_ = std::min(used_ + bytes, kTooLarge);
    peak_ = std::max(peak_, used_);
    return reinterpret_cast<T*>(taken);
  }

 private:
  std::byte* memory_ = nullptr;
  int64_t used_ = 0;
  int64_t peak_ = 0;
};

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_ARENA_H_
