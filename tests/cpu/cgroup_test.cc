// Reads a container's limits from folders that are laid out as Linux lays out its control groups.
#include "runtime/cpu/platform/cgroup.h"

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "runtime/core/sizes.h"

namespace skatter::internal::cpu {
namespace {

class Cgroup : public testing::Test {
 protected:
  ~Cgroup() override { std::filesystem::remove_all(root_); }

  void Join(const std::string& groups) const { Write(root_ / "proc/self/cgroup", groups); }
  void Set(const std::string& file, const std::string& text) const {
    Write(root_ / "sys/fs/cgroup" / file, text + "\n");
  }

  int64_t Cpus() const { return CgroupCpuQuota(root_.c_str()); }

  using LimitAndRoom = std::pair<int64_t, int64_t>;
  LimitAndRoom Memory(int64_t free_swap = 0) const {
    const CgroupMemory memory = ReadCgroupMemory(free_swap, root_.c_str());
    return {memory.limit, memory.room};
  }

 private:
  static void Write(const std::filesystem::path& file, const std::string& text) {
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }

  const std::filesystem::path root_ =
      testing::TempDir() + "cgroup_test_" + std::to_string(getpid());
};

TEST_F(Cgroup, HasNoLimitsWhereThereAreNoFiles) {
  EXPECT_EQ(Cpus(), kTooLarge);
  EXPECT_EQ(Memory(100), LimitAndRoom(kTooLarge, kTooLarge));
}

TEST_F(Cgroup, RoundsAQuotaUpToWholeCpus) {
  Join("0::/\n");
  for (const auto& [text, cpus] : {std::pair<const char*, int64_t>{"200000 100000", 2},
                                   {"150000 100000", 2},
                                   {"1000 100000", 1},
                                   {"200000 50000", 4},
                                   {"max 100000", kTooLarge},
                                   {"200000", kTooLarge},
                                   {"200000 0", kTooLarge},
                                   {"0 100000", kTooLarge},
                                   {"", kTooLarge}}) {
    Set("cpu.max", text);
    EXPECT_EQ(Cpus(), cpus) << text;
  }
}

TEST_F(Cgroup, TakesTheLeastQuotaOfTheGroupAndItsAncestors) {
  Join("0::/pods/a pod:1/app\n");
  Set("pods/cpu.max", "800000 100000");
  Set("pods/a pod:1/cpu.max", "300000 100000");
  Set("pods/a pod:1/app/cpu.max", "max 100000");
  Set("pods/a pod:1/app/child/cpu.max", "100000 100000");
  Set("pods/another/cpu.max", "100000 100000");
  EXPECT_EQ(Cpus(), 3);
}

TEST_F(Cgroup, FindsEachControllerOfV1) {
  Join("5:cpuset:/other\n4:memory:/m\n3:cpuacct,cpu:/c/d\n1:name=systemd:/other\n0::/other\n");
  Set("cpu/other/cpu.cfs_quota_us", "100000");
  Set("cpu/other/cpu.cfs_period_us", "100000");
  Set("cpu/c/cpu.cfs_quota_us", "250000");
  Set("cpu/c/cpu.cfs_period_us", "50000");
  Set("cpu/c/d/cpu.cfs_quota_us", "-1");
  Set("cpu/c/d/cpu.cfs_period_us", "100000");
  EXPECT_EQ(Cpus(), 5);

  Set("memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(Memory(), LimitAndRoom(kTooLarge, kTooLarge));
  Set("memory/m/memory.limit_in_bytes", "1000");
  Set("memory/m/memory.stat",
      "cache 1\nactive_anon 7\ntotal_cache 600\ntotal_inactive_anon 200\ntotal_active_anon 100");
  EXPECT_EQ(Memory(), LimitAndRoom(1000, 700));
  Set("memory/m/memory.memsw.limit_in_bytes", "1050");
  EXPECT_EQ(Memory(500), LimitAndRoom(1050, 750));
}

// As in Docker without a cgroup namespace.
TEST_F(Cgroup, FindsAGroupWhoseAncestorIsMountedAsTheTop) {
  Set("cpu/cpu.cfs_quota_us", "400000");
  Set("cpu/cpu.cfs_period_us", "100000");
  Set("cpu/job/cpu.cfs_quota_us", "200000");
  Set("cpu/job/cpu.cfs_period_us", "100000");
  Join("3:cpu,cpuacct:/docker/abc\n");
  EXPECT_EQ(Cpus(), 4);
  Join("3:cpu,cpuacct:/docker/abc/job\n");
  EXPECT_EQ(Cpus(), 2);
}

TEST_F(Cgroup, LeavesRoomForAllThatTheKernelCanDropOrSwap) {
  Join("0::/pod/app\n");
  Set("pod/memory.max", "2000");
  Set("pod/memory.stat",
      "anon 1500\nfile 500\ninactive_anon 1000\nactive_anon 400\nunevictable 100");
  Set("pod/app/memory.max", "1000");
  Set("pod/app/memory.stat", "anon 100\nfile 900\ninactive_anon 100\nactive_anon 0");
  EXPECT_EQ(Memory(), LimitAndRoom(1000, 500));
  EXPECT_EQ(Memory(300), LimitAndRoom(1300, 800));
  Set("pod/memory.swap.max", "40");
  EXPECT_EQ(Memory(300), LimitAndRoom(1040, 540));
  Set("pod/memory.max", "1200");
  EXPECT_EQ(Memory(), LimitAndRoom(1000, 0));
}

TEST_F(Cgroup, FallsBackOnTheTopIfThePathMakesNoSense) {
  Set("cpu.max", "200000 100000");
  for (const std::string& groups : {std::string(), std::string("junk\n:\n"), std::string("0::"),
                                    "0::/" + std::string(20'000, 'a') + "\n"}) {
    Join(groups);
    EXPECT_EQ(Cpus(), 2) << groups.substr(0, 20);
  }
}

}  // namespace
}  // namespace skatter::internal::cpu
