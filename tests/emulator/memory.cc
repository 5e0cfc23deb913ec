#include "tests/emulator/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>
#include <vector>

#include "tests/emulator/report.h"

namespace skatter::emulator {
namespace {

// Gives fresh pages of zeros, in place of those at `address` unless that is null.
template <typename T>
T* Map(T* address, size_t count, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  void* pages = mmap(address, count * sizeof(T), protection, flags, -1, 0);
  if (pages == MAP_FAILED) Report("cannot reserve addresses: %s", std::strerror(errno));
  return static_cast<T*>(pages);
}

Stamp* StampsIfOnDevice(const void* address, size_t bytes) {
  const int device = Memory::DeviceOf(address);
  return device < 0 ? nullptr : Memory::Of(device).Require(address, bytes);
}

std::vector<std::span<std::byte>>& MappedBlocks() {
  static auto* const blocks = new std::vector<std::span<std::byte>>;
  return *blocks;
}

}  // namespace

void* AllocateMapped(size_t bytes) {
  std::byte* data = Map<std::byte>(nullptr, bytes, PROT_READ | PROT_WRITE);
  std::fill_n(data, bytes, kPoison);
  return MappedBlocks().emplace_back(data, bytes).data();
}

bool IsMapped(const void* address, size_t bytes) {
  const auto* begin = static_cast<const std::byte*>(address);
  return std::ranges::any_of(MappedBlocks(), [&](std::span<std::byte> block) {
    return begin >= block.data() && begin + bytes <= block.data() + block.size();
  });
}

Memory::Memory()
    : data_(Map<std::byte>(nullptr, kCapacity, PROT_NONE)),
      stamps_(Map<Stamp>(nullptr, kCapacity, PROT_READ | PROT_WRITE)),
      ends_(Map<size_t>(nullptr, kCapacity / kGranule, PROT_READ | PROT_WRITE)) {}

Memory& Memory::Of(int device) {
  static auto* const memories = new Memory[kDevices];
  return memories[device];
}

int Memory::DeviceOf(const void* address) {
  for (int device = 0; device < kDevices; ++device) {
    if (Of(device).Offset(address) < kCapacity) return device;
  }
  return -1;
}

void* Memory::Allocate(size_t bytes) {
  if (bytes > kCapacity) return nullptr;
  const size_t footprint = Footprint(bytes);
  size_t offset = kGranule;
  for (const auto& [begin, size] : allocations_) {
    if (offset + footprint < begin) break;
    offset = begin + Footprint(size) + kGranule;
  }
  if (offset + footprint >= kCapacity) return nullptr;
  allocations_[offset] = bytes;
  std::fill_n(ends_ + offset / kGranule, footprint / kGranule, offset + bytes);
  return data_ + offset;
}

void Memory::Free(void* allocation) {
  const size_t offset = Offset(allocation);
  const auto entry = allocations_.extract(offset);
  if (entry.empty()) Report("%p is freed twice", allocation);
  const size_t footprint = Footprint(entry.mapped());
  std::fill_n(ends_ + offset / kGranule, footprint / kGranule, 0);
  if (footprint == kGranule) {
    std::fill_n(stamps_ + offset, entry.mapped(), kUnwritten);
  } else {
    Map(stamps_ + offset, footprint, PROT_READ | PROT_WRITE);
    Map(data_ + offset, footprint, accessible_bytes_ > offset ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

size_t Memory::FreeBytes() const {
  size_t bytes = kCapacity;
  for (const auto& [begin, size] : allocations_) bytes -= Footprint(size);
  return bytes;
}

void Memory::SetAccessible(bool accessible) {
  if (accessible && !allocations_.empty()) {
    const auto& [begin, size] = *allocations_.rbegin();
    accessible_bytes_ = begin + Footprint(size);
  }
  if (accessible_bytes_ == 0) return;
  if (mprotect(data_, accessible_bytes_, accessible ? PROT_READ | PROT_WRITE : PROT_NONE) != 0) {
    Report("cannot protect device memory: %s", std::strerror(errno));
  }
  if (!accessible) accessible_bytes_ = 0;
}

Stamp* Memory::Require(const void* address, size_t bytes) const {
  Stamp* stamps = Find(address, bytes);
  if (stamps == nullptr) ReportOutside("use", address, bytes);
  return stamps;
}

void Memory::ReportOutside(const char* access, const void* address, size_t bytes) const {
  const size_t offset = Offset(address);
  if (offset >= kCapacity) {
    Report("%s of %zu bytes at %p, which is %s", access, bytes, address,
           DeviceOf(address) < 0 ? "a host pointer or a wild one" : "on another device");
  }
  auto nearest = allocations_.upper_bound(offset + kGranule / 2);
  if (nearest == allocations_.begin()) {
    Report("%s of %zu bytes outside any allocation", access, bytes);
  }
  --nearest;
  Report("%s of %zu bytes outside any allocation, at offset %td from one of %zu bytes", access,
         bytes, static_cast<ptrdiff_t>(offset - nearest->first), nearest->second);
}

void Copy(void* to, const void* from, size_t bytes) {
  const Stamp* from_stamps = StampsIfOnDevice(from, bytes);
  Stamp* to_stamps = StampsIfOnDevice(to, bytes);
  std::memmove(to, from, bytes);
  if (to_stamps != nullptr && from_stamps != nullptr) {
    std::memmove(to_stamps, from_stamps, bytes * sizeof(Stamp));
  } else if (to_stamps != nullptr) {
    std::fill_n(to_stamps, bytes, kSettled);
  } else if (from_stamps != nullptr) {
    auto* host = static_cast<std::byte*>(to);
    for (size_t i = 0; i < bytes; ++i) host[i] = from_stamps[i] == kUnwritten ? kPoison : host[i];
  }
}

}  // namespace skatter::emulator
