// Reads the limits that a container puts on this process, from Linux's control groups (v1 or v2).
//
// The limits of the process's own group and of all its visible ancestors apply. Nothing here
// allocates. A limit that is not set, or cannot be read, is kTooLarge. Tests pass as `root` a
// folder with their own proc/self/cgroup and sys/fs/cgroup.
#ifndef SKATTER_RUNTIME_CPU_PLATFORM_CGROUP_H_
#define SKATTER_RUNTIME_CPU_PLATFORM_CGROUP_H_

#include <cstdint>

namespace skatter::internal::cpu {

// How many CPUs' worth of time the process may use, rounded up.
int64_t CgroupCpuQuota(const char* root = "");

// In bytes. Both include the swap that the process may use.
struct CgroupMemory {
  int64_t limit;
  int64_t room;  // What is left of the limit, if the kernel drops all its cached files.
};

// Reading the limits takes tens of microseconds, which is 1% of the time to fill a block of this
// size. Smaller blocks are not checked against them.
inline constexpr int64_t kLargeBlockBytes = 32 << 20;

int64_t FreeSwapBytes();

CgroupMemory ReadCgroupMemory(int64_t free_swap = FreeSwapBytes(), const char* root = "");

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_PLATFORM_CGROUP_H_
