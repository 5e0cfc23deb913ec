#include "runtime/cpu/platform/cgroup.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {
namespace {

// kTooLarge for "max" and -1, which stand for no limit, and for an empty file.
[[gnu::cold]] int64_t ParseLimit(const char* text) {
  char* end = nullptr;
  const int64_t value = std::strtoll(text, &end, 10);
  return end == text || value < 0 ? kTooLarge : std::min(value, kTooLarge);
}

// The count on the line "<prefix><key> <count>" of memory.stat, or 0. No key is on its first line.
[[gnu::cold]] int64_t ParseStatistic(const char* text, const char* prefix, const char* key) {
  char start[32];
  const int length = std::snprintf(start, sizeof(start), "\n%s%s ", prefix, key);
  const char* line = std::strstr(text, start);
  return line != nullptr ? std::strtoll(line + length, nullptr, 10) : 0;
}

[[gnu::cold]] bool ListHas(char* list, const char* wanted) {
  while (list != nullptr) {
    if (std::strcmp(strsep(&list, ","), wanted) == 0) return true;
  }
  return false;
}

// The folder of one controller's group, at first the process's own.
class Group {
 public:
  [[gnu::cold]] Group(const char* root, const char* controller) {
    std::snprintf(folder_, sizeof(folder_), "%s/proc/self", root);
    // Each line is "id:controllers:path". That of v2 names no controller, and serves those that v1
    // lacks.
    const char* path = "";
    for (char* rest = Read("cgroup"); rest != nullptr && !is_v1_;) {
      char* line = strsep(&rest, "\n");
      strsep(&line, ":");
      char* controllers = strsep(&line, ":");
      if (line == nullptr) continue;
      const bool is_v2 = *controllers == '\0';
      is_v1_ = ListHas(controllers, controller);
      if (is_v1_ || is_v2) path = line;
    }

    std::snprintf(folder_, sizeof(folder_), "%s/sys/fs/cgroup/%s", root, is_v1_ ? controller : ".");
    mount_length_ = std::strlen(folder_);
    // A container may mount an ancestor of the group as the top, and still be told the whole path.
    while (path != nullptr && *path != '\0') {
      std::snprintf(folder_ + mount_length_, sizeof(folder_) - mount_length_, "%s", path);
      if (std::strcmp(path, "/") != 0 && access(folder_, F_OK) == 0) return;
      path = std::strchr(path + 1, '/');
    }
    folder_[mount_length_] = '\0';
  }

  bool is_v1() const { return is_v1_; }

  // Returns false at the top.
  bool MoveToParent() {
    char* slash = std::strrchr(folder_ + mount_length_, '/');
    if (slash != nullptr) *slash = '\0';
    return slash != nullptr;
  }

  // The text of one of the group's files, until the next read. It is empty if there is no such
  // file.
  [[gnu::cold]] char* Read(const char* name) {
    size_t length = 0;
    std::snprintf(text_, sizeof(text_), "%s/%s", folder_, name);
    if (const int file = open(text_, O_RDONLY | O_CLOEXEC); file >= 0) {
      for (ssize_t got = 0; (got = read(file, text_ + length, sizeof(text_) - 1 - length)) > 0;) {
        length += got;
      }
      close(file);
    }
    text_[length] = '\0';
    return text_;
  }

 private:
  bool is_v1_ = false;
  size_t mount_length_ = 0;
  char folder_[PATH_MAX];
  char text_[2 * PATH_MAX];
};

}  // namespace

[[gnu::cold]] int64_t CgroupCpuQuota(const char* root) {
  int64_t cpus = kTooLarge;
  Group group(root, "cpu");
  do {
    // v2 has "<quota> <period>" in one file.
    const char* text = group.Read(group.is_v1() ? "cpu.cfs_quota_us" : "cpu.max");
    const int64_t quota = ParseLimit(text);
    if (quota == kTooLarge) continue;
    const int64_t period =
        ParseLimit(group.is_v1() ? group.Read("cpu.cfs_period_us") : strchrnul(text, ' '));
    if (quota > 0 && period > 0 && period < kTooLarge)
      cpus = std::min(cpus, CeilDiv(quota, period));
  } while (group.MoveToParent());
  return cpus;
}

int64_t FreeSwapBytes() {
  struct sysinfo info = {};
  sysinfo(&info);
  return static_cast<int64_t>(info.freeswap * info.mem_unit);
}

[[gnu::cold]] CgroupMemory ReadCgroupMemory(int64_t free_swap, const char* root) {
  CgroupMemory memory = {kTooLarge, kTooLarge};
  int64_t swap = free_swap;
  Group group(root, "memory");
  const bool is_v1 = group.is_v1();
  do {
    const int64_t limit = ParseLimit(group.Read(is_v1 ? "memory.limit_in_bytes" : "memory.max"));
    if (swap > 0 && !is_v1) swap = std::min(swap, ParseLimit(group.Read("memory.swap.max")));
    if (limit == kTooLarge) continue;
    if (swap > 0 && is_v1) {
      // v1 limits the sum of memory and swap.
      swap = std::min(swap, ParseLimit(group.Read("memory.memsw.limit_in_bytes")) - limit);
    }
    // The group's usage counts cached files too, and so nears the limit in any process that reads
    // many. These are the pages that the kernel cannot drop. In v1 only totals include children.
    const char* statistics = group.Read("memory.stat");
    int64_t room = limit;
    for (const char* key : {"active_anon", "inactive_anon", "unevictable"}) {
      room -= ParseStatistic(statistics, is_v1 ? "total_" : "", key);
    }
    memory = {std::min(memory.limit, limit), std::min(memory.room, room)};
  } while (group.MoveToParent());
  return {std::min(memory.limit + swap, kTooLarge),
          std::clamp<int64_t>(memory.room + swap, 0, kTooLarge)};
}

}  // namespace skatter::internal::cpu
