#include "tests/support/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

namespace skatter::test {
namespace {

size_t PageBytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

size_t RoundUp(size_t value, size_t step) { return (value + step - 1) / step * step; }

void Protect(std::span<std::byte> pages, int access) {
  if (mprotect(pages.data(), pages.size(), access) != 0) {
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
}

}  // namespace

bool IsPoisoned(std::span<const std::byte> bytes) {
  if (bytes.empty()) return true;
  return bytes[0] == kPoison && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

GuardedBuffer::GuardedBuffer(size_t bytes, Edge edge, size_t alignment) {
  const size_t page_bytes = RoundUp(bytes, PageBytes());
  void* mapping = mmap(nullptr, page_bytes + 2 * PageBytes(), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  pages_ = {static_cast<std::byte*>(mapping) + PageBytes(), page_bytes};
  Protect(pages_, PROT_READ | PROT_WRITE);
  buffer_ = pages_.subspan(edge == Edge::kEnd ? page_bytes - RoundUp(bytes, alignment) : 0, bytes);
}

GuardedBuffer::~GuardedBuffer() {
  munmap(pages_.data() - PageBytes(), pages_.size() + 2 * PageBytes());
}

void GuardedBuffer::Poison() {
  std::memset(pages_.data(), std::to_integer<int>(kPoison), pages_.size());
}

bool GuardedBuffer::SlackIsPoisoned() const {
  const size_t before = buffer_.data() - pages_.data();
  return IsPoisoned(pages_.first(before)) && IsPoisoned(pages_.subspan(before + buffer_.size()));
}

void GuardedBuffer::MakeReadOnly() { Protect(pages_, PROT_READ); }

}  // namespace skatter::test
