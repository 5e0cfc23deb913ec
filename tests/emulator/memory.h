// A device's memory, and a stamp for each of its bytes. Only the pages in use cost anything.
#ifndef SKATTER_TESTS_EMULATOR_MEMORY_H_
#define SKATTER_TESTS_EMULATOR_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <map>

#include "tests/emulator/order.h"

namespace skatter::emulator {

inline constexpr int kDevices = 2;

// What unwritten memory holds, wherever it can be seen.
inline constexpr std::byte kPoison{0xA5};

class Memory {
 public:
  static constexpr size_t kCapacity = size_t{256} << 30;

  static Memory& Of(int device);

  // Returns the device whose addresses include this one, or -1.
  static int DeviceOf(const void* address);

  // Returns null if there is no room.
  void* Allocate(size_t bytes);
  void Free(void* allocation);
  size_t FreeBytes() const;
  bool IsAllocation(const void* address) const { return allocations_.contains(Offset(address)); }

  // Lets the host's processor at the memory, or stops it.
  void SetAccessible(bool accessible);

  // Returns null unless one allocation has all of the bytes.
  Stamp* Find(const void* address, size_t bytes) const {
    const size_t offset = Offset(address);
    const bool inside = offset < kCapacity && offset + bytes <= ends_[offset / kGranule];
    return inside ? stamps_ + offset : nullptr;
  }

  // The same for the emulator's own work, which reports bytes that are not there.
  Stamp* Require(const void* address, size_t bytes) const;

  // Reports an access that Find() refused.
  [[noreturn]] void ReportOutside(const char* access, const void* address, size_t bytes) const;

 private:
  // An allocation has whole granules, and an empty one on each side.
  static constexpr size_t kGranule = 64 << 10;

  static size_t Footprint(size_t bytes) { return (bytes + kGranule - 1) / kGranule * kGranule; }

  Memory();

  size_t Offset(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(data_);
  }

  std::byte* data_;
  Stamp* stamps_;
  size_t* ends_;                          // For each granule, the end of its allocation, or 0.
  std::map<size_t, size_t> allocations_;  // From offsets to sizes.
  size_t accessible_bytes_ = 0;
};

// Host memory that kernels may use too. It has no stamps, so only its bounds are checked.
void* AllocateMapped(size_t bytes);
bool IsMapped(const void* address, size_t bytes);

// Either side may be on the host. A byte that is unwritten stays so, or arrives as poison.
void Copy(void* to, const void* from, size_t bytes);

}  // namespace skatter::emulator

#endif  // SKATTER_TESTS_EMULATOR_MEMORY_H_
