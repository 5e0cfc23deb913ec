// Memory in which a stray access is a crash or leaves a trace, with no need of a sanitizer.
#ifndef SKATTER_TESTS_SUPPORT_GUARDED_BUFFER_H_
#define SKATTER_TESTS_SUPPORT_GUARDED_BUFFER_H_

#include <cstddef>
#include <span>

namespace skatter::test {

// The end of a buffer that touches an inaccessible page. Unless the buffer fills its pages, only
// one end can, so tests try both.
enum class Edge { kEnd, kStart };

// Repeated, it is a large number in every dtype, and never one of the defaults 0, 1 and -1.
inline constexpr std::byte kPoison{0x7B};

bool IsPoisoned(std::span<const std::byte> bytes);

class GuardedBuffer {
 public:
  // Zero-filled. Pages cost nothing until they are touched.
  GuardedBuffer(size_t bytes, Edge edge, size_t alignment = 1);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  std::byte* data() const { return buffer_.data(); }
  size_t size() const { return buffer_.size(); }
  // All that lies between the two guard pages: the buffer and its slack.
  std::span<std::byte> pages() const { return pages_; }

  void Poison();
  bool SlackIsPoisoned() const;
  void MakeReadOnly();

 private:
  std::span<std::byte> pages_;
  std::span<std::byte> buffer_;
};

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_GUARDED_BUFFER_H_
