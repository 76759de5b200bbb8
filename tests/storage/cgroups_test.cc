#include "storage/base/cgroups.h"

#include <map>

#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr const char* kNoVersion1Limit = "9223372036854771712\n";

// `files` are /proc/self's and those of the hierarchies, by their paths.
CgroupLimits LimitsOf(const std::map<std::string, std::string>& files) {
  const TempFolder root;
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    WriteBytes(root / path, text);
  }
  return ReadCgroupLimits(root.path());
}

TEST(Cgroups, SlurmLimitsTheJobAboveTheTaskInVersion1) {
  const std::string job = "/slurm/uid_7/job_42";
  const std::string task = job + "/step_0/task_0";
  const CgroupLimits limits = LimitsOf({
      {"proc/self/cgroup",
       "5:cpuset:" + job + "/step_0\n4:memory:" + task + "\n3:cpu,cpuacct:" + task + "\n0::/\n"},
      {"proc/self/mountinfo",
       "30 25 0:26 / /cg/memory rw shared:9 - cgroup cgroup rw,memory\n"
       "31 25 0:27 / /cg/cpuset rw shared:10 - cgroup cgroup rw,cpuset\n"
       "32 25 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"},
      {"cg/memory/memory.limit_in_bytes", kNoVersion1Limit},
      {"cg/memory" + job + "/memory.limit_in_bytes", "1073741824\n"},
      {"cg/memory" + job + "/memory.stat",
       "rss 1\ntotal_cache 900000000\ntotal_rss_huge 5\ntotal_rss 104857600\n"
       "total_shmem 25165824\n"},
      {"cg/memory" + task + "/memory.limit_in_bytes", kNoVersion1Limit},
      {"cg/cpu,cpuacct" + task + "/cpu.cfs_quota_us", "-1\n"},
      {"cg/cpu,cpuacct" + task + "/cpu.cfs_period_us", "100000\n"},
      {"cg/cpuset/cpuset.cpus", "0-63\n"},
      {"cg/cpuset" + job + "/step_0/cpuset.cpus", "4-7,12,36-38\n"},
  });
  EXPECT_EQ(limits.free_memory, MiB(1024 - 100 - 24));
  EXPECT_EQ(limits.cores, 8);
}

TEST(Cgroups, AContainerSeesItsOwnGroupAsTheRootAndItsAncestorsInTheStatistics) {
  const CgroupLimits limits = LimitsOf({
      {"proc/self/cgroup", "4:memory:/pods/a/b\n3:cpuacct,cpu:/pods/a/b\n"},
      {"proc/self/mountinfo",
       "30 25 0:26 /pods/a/b /my\\040groups/memory ro - cgroup cgroup rw,memory\n"
       "31 25 0:26 /pods/other /elsewhere ro - cgroup cgroup rw,memory\n"
       "32 25 0:28 /pods/a/b /my\\040groups/cpu ro - cgroup cgroup rw,cpuacct,cpu\n"},
      {"my groups/memory/memory.limit_in_bytes", kNoVersion1Limit},
      {"my groups/memory/memory.stat", "hierarchical_memory_limit 536870912\ntotal_rss 0\n"},
      {"elsewhere/memory.limit_in_bytes", "4096\n"},
      {"my groups/cpu/cpu.cfs_quota_us", "250000\n"},
      {"my groups/cpu/cpu.cfs_period_us", "100000\n"},
  });
  EXPECT_EQ(limits.free_memory, MiB(512));
  EXPECT_EQ(limits.cores, 3);
}

TEST(Cgroups, TheTightestAncestorCountsInVersion2AndSoDoesMemoryHigh) {
  std::map<std::string, std::string> files = {
      {"proc/self/cgroup", "0::/user.slice/job:1/task\n"},
      {"proc/self/mountinfo", "30 25 0:26 / /cg rw - cgroup2 cgroup2 rw,nsdelegate\n"},
      {"cg/cpuset.cpus.effective", "0-15\n"},
      {"cg/user.slice/memory.max", "8589934592\n"},
      {"cg/user.slice/memory.stat", "anon 1073741824\nfile 5000000000\nshmem 0\nanon_thp 7\n"},
      {"cg/user.slice/cpu.max", "400000 100000\n"},
      {"cg/user.slice/job:1/task/memory.max", "max\n"},
      {"cg/user.slice/job:1/task/memory.high", "max\n"},
      {"cg/user.slice/job:1/task/cpu.max", "max 100000\n"},
  };
  EXPECT_EQ(LimitsOf(files).free_memory, GiB(7));
  EXPECT_EQ(LimitsOf(files).cores, 4);
  files["cg/user.slice/job:1/memory.high"] = "2147483648\n";
  files["cg/user.slice/job:1/cpuset.cpus.effective"] = "2,9\n";
  EXPECT_EQ(LimitsOf(files).free_memory, GiB(2));
  EXPECT_EQ(LimitsOf(files).cores, 2);
  files["cg/user.slice/job:1/memory.stat"] = "anon 3000000000\n";
  EXPECT_EQ(LimitsOf(files).free_memory, 0);
}

TEST(Cgroups, AMachineWithoutThemHasNoLimits) {
  const CgroupLimits limits = LimitsOf({});
  EXPECT_EQ(limits.free_memory, std::nullopt);
  EXPECT_EQ(limits.cores, std::nullopt);
}

}  // namespace
}  // namespace sluice::test
