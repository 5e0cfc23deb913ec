#include "tests/emulator/checker.h"

#include <device_functions.h>
#include <emulator_hooks.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "tests/emulator/report.h"

// Declared in simt.h. Blocks run one at a time, so they all have this one.
alignas(16) std::byte skatter_shared_memory[skatter::emulator::kMaxSharedBytes];

// The linker puts the program's code and constants between this and _DYNAMIC.
extern "C" const char __ehdr_start[];  // NOLINT(bugprone-reserved-identifier)

namespace skatter::emulator {
namespace {

enum class Access { kRead, kAtomic, kWrite };

const char* Name(Access access) {
  return access == Access::kRead ? "read" : access == Access::kWrite ? "write" : "atomic update";
}

uintptr_t Number(const void* address) { return reinterpret_cast<uintptr_t>(address); }

constinit Order order;
Stamp now;  // The running thread's.

// A write that its thread has followed by a fence is visible to a thread that has passed a fence
// since. It is left to the results to show that an atomic update puts the two fences in that order.
class Fences {
 public:
  void BeginLaunch() { published_.clear(); }

  void Pass() {
    const Stamp time = order.next();
    Stamp& last = passed_[running.thread];
    order.ForEachOfThread(running.thread, last, [&](Stamp stamp) { published_[stamp] = time; });
    last = acquired_[running.thread] = time;
  }

  // A fence before an atomic update does not cover what that update may tell of.
  void NoteAtomic() { acquired_[running.thread] = kUnwritten; }

  // Whether fences put this stamp's writes before what the running thread does now.
  bool Order(Stamp stamp) const {
    const auto found = published_.find(stamp);
    const Stamp last = acquired_[running.thread];
    return found != published_.end() && order.InBlock(last) && found->second <= last;
  }

 private:
  std::unordered_map<Stamp, Stamp> published_;    // The time of the fence after each stamp.
  std::array<Stamp, kMaxThreads> passed_ = {};    // The time of each thread's last fence.
  std::array<Stamp, kMaxThreads> acquired_ = {};  // The same, unless an atomic update has followed.
};

// Never destroyed, since work may run after the program's destructors.
Fences& TheFences() {
  static auto* const instance = new Fences;
  return *instance;
}

// A read that may be of a struct, whose padding nobody writes. Padding never starts a word of 8
// bytes, so those are the bytes that must be written. The others hold poison.
enum class Padding { kNone, kPossible };

bool MayBeUnwritten(Padding padding, const std::byte* address, size_t i) {
  return padding == Padding::kPossible && i > 0 && Number(address + i) % 8 != 0;
}

// A race is found only if the write runs first, which the shuffled order makes as likely as not.
class GlobalMemory {
 public:
  void BeginLaunch(const Memory& memory) { memory_ = &memory; }

  [[gnu::always_inline]] void Check(Access access, std::byte* address, size_t bytes,
                                    Padding padding) {
    if (access != Access::kRead) Settle();
    Stamp* stamps = memory_->Find(address, bytes);
    if (stamps == nullptr) return CheckConstant(access, address, bytes);
    unsigned suspect = 0;
    for (size_t i = 0; i < bytes; ++i) {
      suspect |= order.InLaunch(stamps[i]) | (access != Access::kWrite && stamps[i] == kUnwritten);
    }
    if (suspect != 0) Examine(access, address, bytes, padding, stamps);
    if (access == Access::kWrite) std::fill_n(stamps, bytes, now);
  }

  // Threads may race to store the same value, so a store over another's is judged once it is done.
  void Settle() {
    if (contested_ == nullptr) return;
    if (std::memcmp(contested_, before_.data(), before_.size()) != 0 && !stores_may_race) {
      Report("race in global memory: two threads write different values to %p", contested_);
    }
    contested_ = nullptr;
  }

 private:
  // nvcc would have put a kernel's literals on the device.
  [[gnu::noinline]] void CheckConstant(Access access, const void* address, size_t bytes) const {
    if (IsMapped(address, bytes)) return;
    const bool constant =
        Number(address) >= Number(__ehdr_start) && Number(address) < Number(_DYNAMIC);
    if (!constant || access != Access::kRead) memory_->ReportOutside(Name(access), address, bytes);
  }

  [[gnu::noinline]] void Examine(Access access, std::byte* address, size_t bytes, Padding padding,
                                 const Stamp* stamps) {
    for (size_t i = 0; i < bytes; ++i) {
      if (stamps[i] == now) continue;
      if (stamps[i] == kUnwritten && access != Access::kWrite) {
        if (!MayBeUnwritten(padding, address, i)) {
          Report("%s of unwritten device memory: byte %zu of %zu at %p", Name(access), i, bytes,
                 static_cast<void*>(address));
        }
        address[i] = kPoison;
      } else if (access != Access::kAtomic && order.Races(stamps[i], running.thread) &&
                 !TheFences().Order(stamps[i])) {
        if (access == Access::kRead) {
          Report("race in global memory: read of %p, which another thread of the launch writes",
                 static_cast<void*>(address + i));
        }
        contested_ = address;
        before_.assign(address, address + bytes);
        return;
      }
    }
  }

  const Memory* memory_ = nullptr;
  const void* contested_ = nullptr;
  std::vector<std::byte> before_;
};

// Every access of a phase is remembered, so a race is found in any order.
class SharedMemory {
 public:
  // An access that misses by less than this was meant for shared memory.
  static bool IsNear(const void* address) {
    return Number(address) - Number(skatter_shared_memory) + kMargin <
           kMaxSharedBytes + 2 * kMargin;
  }

  void BeginLaunch(size_t bytes) { size_ = bytes; }
  void BeginBlock() const { std::fill_n(skatter_shared_memory, size_, kPoison); }
  void ForgetWriters() { writers_ = {}; }

  void BeginPhase() {
    for (const Visit& visit : visits_) words_[visit.word] = {};
    visits_.clear();
  }

  [[gnu::noinline]] void Check(Access access, const std::byte* address, size_t bytes,
                               Padding padding) {
    const size_t offset = Number(address) - Number(skatter_shared_memory);
    if (offset >= size_ || bytes > size_ - offset) {
      Report("%s of %zu bytes out of the bounds of shared memory, at offset %td of %zu",
             Name(access), bytes, static_cast<ptrdiff_t>(offset), size_);
    }
    Stamp cleared = now;
    for (size_t i = 0; i < bytes; ++i) {
      const Stamp writer = writers_[offset + i];
      if (writer == cleared) continue;
      if (order.InBlock(writer)) {
        CheckOrdered(access, Access::kWrite, writer, offset + i);
        cleared = writer;
      } else if (access != Access::kWrite && !MayBeUnwritten(padding, address, i)) {
        Report("%s of unwritten shared memory at offset %zu; is a barrier missing?", Name(access),
               offset + i);
      }
    }
    if (access == Access::kWrite) std::fill_n(&writers_[offset], bytes, now);
    for (size_t at = offset, end = offset + bytes; at < end;) {
      const size_t count = std::min(end - at, kWordBytes - at % kWordBytes);
      VisitWord(access, at / kWordBytes, ((1U << count) - 1) << at % kWordBytes);
      at += count;
    }
  }

 private:
  static constexpr size_t kMargin = 4096;
  static constexpr size_t kWordBytes = 4;

  // A word has a list of its reads, and one of its atomic updates. A link is an index plus 1.
  struct Visit {
    Stamp stamp;
    uint32_t next;
    uint16_t word;
    uint8_t bytes;  // A bit for each that has not been written since.
  };
  struct Lists {
    uint32_t reads;
    uint32_t atomics;
  };

  static void CheckOrdered(Access access, Access earlier, Stamp stamp, size_t offset) {
    if (!order.Races(stamp, running.thread)) return;
    Report(
        "race in shared memory at offset %zu: no barrier between this %s and the %s of thread %d",
        offset, Name(access), Name(earlier), order.ThreadOf(stamp));
  }

  void VisitWord(Access access, size_t word, unsigned bytes) {
    Lists& lists = words_[word];
    if (access != Access::kRead) CheckList(access, Access::kRead, lists.reads, bytes);
    if (access != Access::kAtomic) CheckList(access, Access::kAtomic, lists.atomics, bytes);
    if (access == Access::kWrite) return;
    uint32_t& head = access == Access::kRead ? lists.reads : lists.atomics;
    if (head != 0 && visits_[head - 1].stamp == now) {
      visits_[head - 1].bytes |= bytes;
    } else {
      visits_.push_back({now, head, static_cast<uint16_t>(word), static_cast<uint8_t>(bytes)});
      head = static_cast<uint32_t>(visits_.size());
    }
  }

  // What comes after a write comes after all that the write did, so a write replaces those visits.
  void CheckList(Access access, Access earlier, uint32_t& head, unsigned bytes) {
    for (uint32_t* link = &head; *link != 0;) {
      Visit& visit = visits_[*link - 1];
      if ((visit.bytes & bytes) != 0) {
        CheckOrdered(access, earlier, visit.stamp, visit.word * kWordBytes);
      }
      if (access == Access::kWrite) visit.bytes &= ~bytes;
      if (visit.bytes == 0) {
        *link = visit.next;
      } else {
        link = &visit.next;
      }
    }
  }

  size_t size_ = 0;
  std::array<Stamp, kMaxSharedBytes> writers_ = {};
  std::array<Lists, kMaxSharedBytes / kWordBytes> words_ = {};
  std::vector<Visit> visits_;
};

constinit GlobalMemory global;
constinit SharedMemory shared;

[[gnu::always_inline]] inline void Check(Access access, const void* address, size_t bytes,
                                         Padding padding = Padding::kNone) {
  const uintptr_t stack = running.stack.load(std::memory_order_relaxed);
  const bool in_kernel = Number(__builtin_frame_address(0)) - stack < kStackBytes;
  if (!in_kernel || Number(address) - stack < kStackBytes || bytes == 0) return;
  auto* data = static_cast<std::byte*>(const_cast<void*>(address));
  if (SharedMemory::IsNear(address)) {
    shared.Check(access, data, bytes, padding);
  } else {
    global.Check(access, data, bytes, padding);
  }
}

}  // namespace

namespace checker {

void BeginLaunch(const Memory& memory, size_t shared_bytes) {
  if (order.BeginLaunch()) shared.ForgetWriters();
  TheFences().BeginLaunch();
  global.BeginLaunch(memory);
  shared.BeginLaunch(shared_bytes);
}

void BeginBlock() {
  order.BeginBlock();
  shared.BeginBlock();
  SyncBlock();
}

void SyncBlock() {
  order.BeginPhase();
  shared.BeginPhase();
}

void SyncWarp(int warp, uint32_t mask) { order.SyncWarp(warp, mask); }

void Enter() { now = order.Issue(running.thread); }
void Fence() {
  global.Settle();
  TheFences().Pass();
  Enter();
}

void Reenter(Stamp stamp) { now = stamp; }

Stamp Leave() {
  global.Settle();
  return now;
}

}  // namespace checker

void CheckRead(const void* from, size_t bytes) {
  Check(Access::kRead, from, bytes, Padding::kPossible);
}

void CheckWrite(void* to, size_t bytes) { Check(Access::kWrite, to, bytes); }

void CheckAtomic(const void* address, size_t bytes) {
  if (Number(address) % bytes != 0) Report("misaligned atomic update at %p", address);
  if (!SharedMemory::IsNear(address)) TheFences().NoteAtomic();
  Check(Access::kAtomic, address, bytes);
}

// What -fsanitize=thread calls before each access. AddressSanitizer's hooks would miss a store that
// follows a load of the same address.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void __tsan_init() {}
void __tsan_read1(void* from) { Check(Access::kRead, from, 1); }
void __tsan_read2(void* from) { Check(Access::kRead, from, 2); }
void __tsan_read4(void* from) { Check(Access::kRead, from, 4); }
void __tsan_read8(void* from) { Check(Access::kRead, from, 8); }
void __tsan_read16(void* from) { Check(Access::kRead, from, 16, Padding::kPossible); }
void __tsan_read_range(void* from, size_t bytes) { CheckRead(from, bytes); }
void __tsan_write1(void* to) { Check(Access::kWrite, to, 1); }
void __tsan_write2(void* to) { Check(Access::kWrite, to, 2); }
void __tsan_write4(void* to) { Check(Access::kWrite, to, 4); }
void __tsan_write8(void* to) { Check(Access::kWrite, to, 8); }
void __tsan_write16(void* to) { Check(Access::kWrite, to, 16); }
void __tsan_write_range(void* to, size_t bytes) { CheckWrite(to, bytes); }
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace skatter::emulator
