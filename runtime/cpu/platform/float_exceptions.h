#ifndef SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_EXCEPTIONS_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_EXCEPTIONS_H_

#include <xmmintrin.h>

#include <cstdint>

namespace skatter::internal::cpu {

// Tells whether this thread has raised any of some IEEE 754 exceptions since the object was made.
// The processor keeps these flags anyway, so watching them costs a kernel nothing. Their earlier
// state comes back at the end.
class FloatExceptions {
 public:
  // An underflow counts only if it loses digits.
  static constexpr uint32_t kOutOfRange = _MM_EXCEPT_OVERFLOW | _MM_EXCEPT_UNDERFLOW;
  static constexpr uint32_t kInvalid = _MM_EXCEPT_INVALID;

  explicit FloatExceptions(uint32_t watched) : watched_(watched), before_(Flags()) { SetFlags(0); }
  FloatExceptions(const FloatExceptions&) = delete;
  ~FloatExceptions() { SetFlags(before_); }

  bool raised() const { return Flags() != 0; }

 private:
  uint32_t Flags() const { return watched_ != 0 ? _mm_getcsr() & watched_ : 0; }
  void SetFlags(uint32_t flags) const {
    if (Flags() != flags) _mm_setcsr((_mm_getcsr() & ~watched_) | flags);
  }

  uint32_t watched_;
  uint32_t before_;
};

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_FLOAT_EXCEPTIONS_H_
