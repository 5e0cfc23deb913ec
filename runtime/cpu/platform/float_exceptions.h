#ifndef SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_EXCEPTIONS_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_EXCEPTIONS_H_

#include <cstdint>

#include "runtime/cpu/platform/processor.h"

namespace skatter::internal::cpu {

// Tells whether this thread has raised any of some IEEE 754 exceptions since the object was made.
// The processor keeps these flags anyway, so watching them costs a kernel nothing. Their earlier
// state comes back at the end.
class FloatExceptions {
 public:
  // An underflow counts only if it loses digits.
  static constexpr uint32_t kOutOfRange = kOverflowFlag | kUnderflowFlag;
  static constexpr uint32_t kInvalid = kInvalidFlag;

  explicit FloatExceptions(uint32_t watched) : watched_(watched), before_(Flags()) { SetFlags(0); }
  FloatExceptions(const FloatExceptions&) = delete;
  ~FloatExceptions() { SetFlags(before_); }

  bool raised() const { return Flags() != 0; }

 private:
  uint32_t Flags() const { return watched_ != 0 ? FloatFlags() & watched_ : 0; }
  void SetFlags(uint32_t flags) const {
    if (Flags() != flags) SetFloatFlags((FloatFlags() & ~watched_) | flags);
  }

  uint32_t watched_;
  uint32_t before_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_EXCEPTIONS_H_
