// Quotas, pinned threads, and ranks that share a host.

#include <atomic>
#include <thread>

#include "runtime/job/host_share.h"
#include "runtime/threads/thread_pool.h"
#include "tests/runtime/child.h"
#include "tests/runtime/fake_machine.h"
#include "tests/runtime/support.h"

namespace lithe::core {
namespace {

TEST(Quotas, ComeFromTheLowestAncestorInVersion2) {
  FakeMachine machine;
  machine.Write("/proc/self/cgroup", "0::/jobs/a:b/step");
  machine.Write("/proc/self/mountinfo",
                "1 0 8:1 / / rw - ext4 /dev/sda rw\n"
                "2 1 0:2 / /c\\040g rw shared:9 - cgroup2 cgroup2 rw");
  machine.Write("/c g/jobs/a:b/step/cpu.max", "max 100000");
  machine.Write("/c g/jobs/a:b/step/memory.max", "max");
  machine.Write("/c g/jobs/other/memory.max", "1000");
  EXPECT_EQ(ReadCpuQuota().cpus, 0);
  EXPECT_GT(MemoryLimit(), 100'000'000);

  machine.Write("/c g/jobs/a:b/cpu.max", "150000 100000");
  machine.Write("/c g/jobs/cpu.max", "400000 100000");
  machine.Write("/c g/jobs/a:b/step/memory.max", "90000000");
  machine.Write("/c g/jobs/memory.max", "80000000");
  machine.Write("/c g/jobs/memory.stat",
                "anon 30000000\nfile 40000000\nshmem 5000000\nanon_thp 7");
  EXPECT_EQ(ReadCpuQuota().cpus, 1.5);
  EXPECT_EQ(ThreadCount(), 1);
  EXPECT_EQ(MemoryLimit(), 80'000'000);
  EXPECT_EQ(ReadFreeMemory(), 45'000'000);
}

TEST(Quotas, ComeFromEachControllersOwnPathInVersion1) {
  FakeMachine machine;
  machine.Write("/proc/self/cgroup",
                "5:cpuset:/wrong\n4:memory:/pod/box/job\n"
                "3:cpu,cpuacct:/slice/job\n0::/");
  // The mount for memory shows only a container's part of the hierarchy.
  machine.Write("/proc/self/mountinfo",
                "2 1 0:2 / /g/cpuset rw - cgroup cgroup rw,cpuset\n"
                "3 1 0:3 / /g/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                "4 1 0:4 /pod/box /g/memory rw - cgroup cgroup rw,memory");
  machine.Write("/g/cpu/slice/job/cpu.cfs_quota_us", "-1");
  machine.Write("/g/cpu/slice/cpu.cfs_quota_us", "25000");
  machine.Write("/g/cpu/slice/cpu.cfs_period_us", "50000");
  machine.Write("/g/memory/memory.limit_in_bytes", "9223372036854771712");
  machine.Write("/g/memory/job/memory.limit_in_bytes", "70000000");
  machine.Write("/g/memory/job/memory.stat", "rss 1\ntotal_rss 20000000");
  EXPECT_EQ(ReadCpuQuota().cpus, 0.5);
  EXPECT_EQ(ThreadCount(), 1);
  EXPECT_EQ(MemoryLimit(), 70'000'000);
  EXPECT_EQ(ReadFreeMemory(), 50'000'000);
}

TEST(Quotas, ACgroupOutsideTheMountGetsThoseOfTheMount) {
  FakeMachine machine;
  machine.Write("/sys/fs/cgroup/memory.max", "60000000");
  machine.Write("/sys/fs/other/memory.max", "1000");
  for (const char* line : {"0::/../other", "0::", "0::relative", "junk"}) {
    machine.Write("/proc/self/cgroup", line);
    EXPECT_EQ(MemoryLimit(), 60'000'000) << line;
  }
}

cpu_set_t OwnCpus() {
  cpu_set_t cpus;
  EXPECT_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
  return cpus;
}

void RunOn(const cpu_set_t& cpus) {
  EXPECT_EQ(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
}

void PinThisThread() {
  cpu_set_t one = {};
  CPU_SET(sched_getcpu(), &one);
  RunOn(one);
}

int CpusOfAWorker() {
  std::atomic<int> count = 0;
  ThreadPool::Shared().Run(2, 2, [&](int64_t, int worker) {
    const cpu_set_t cpus = OwnCpus();
    if (worker == 1) count = CPU_COUNT(&cpus);
    while (count == 0) std::this_thread::yield();
  });
  return count;
}

TEST(Affinity, APinnedThreadThatComesFirstNarrowsNothing) {
  const cpu_set_t all = OwnCpus();
  const int threads = ThreadCount();
  ExpectInChild([&] {
    std::jthread([&] {
      PinThisThread();
      EXPECT_EQ(ThreadCount(), threads);
      EXPECT_EQ(CpusOfAWorker(), CPU_COUNT(&all));
    }).join();
  });
}

TEST(Affinity, APinnedProcessHasOneThreadForAsLongAsItIsPinned) {
  const cpu_set_t all = OwnCpus();
  const int threads = ThreadCount();
  ExpectInChild([&] {
    PinThisThread();
    EXPECT_EQ(ThreadCount(), 1);
    EXPECT_EQ(AllowedCpus(), CPU_COUNT(&all));
    RunOn(all);
    EXPECT_EQ(ThreadCount(), threads);
    PinThisThread();
    EXPECT_EQ(CpusOfAWorker(), CPU_COUNT(&all));
  });
}

TEST(AffinityDeathTest, AProgramThatStartsOnOneCpuStaysThere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const cpu_set_t all = OwnCpus();
  PinThisThread();
  EXPECT_EXIT(std::exit(ThreadCount() + AllowedCpus() + CpusOfAWorker()),
              testing::ExitedWithCode(3), "");
  RunOn(all);
}

Seat SeatOn(uint64_t host, uint64_t process, int first_cpu, int cpus,
            CpuQuota quota = {}) {
  Seat seat = {host, process, quota};
  for (int i = 0; i < cpus; ++i) CPU_SET(first_cpu + i, &seat.cpus);
  return seat;
}

TEST(HostShare, DividesOnlyWhatRanksHaveInCommon) {
  const auto first = [](std::vector<Seat> seats) {
    return CpuShareOf(seats[0], seats);
  };
  const Seat own = SeatOn(1, 1, 0, 12);
  EXPECT_EQ(first({own, SeatOn(1, 2, 0, 12), SeatOn(1, 3, 0, 12)}), 4);
  EXPECT_EQ(first({own, SeatOn(1, 2, 12, 12)}), 12);
  EXPECT_EQ(first({own, SeatOn(1, 2, 6, 12)}), 9);
  EXPECT_EQ(first({own, SeatOn(2, 2, 0, 12), own}), 12);
  EXPECT_EQ(first({SeatOn(1, 1, 0, 1), SeatOn(1, 2, 0, 1)}), 1);
  const Seat rationed = SeatOn(1, 1, 0, 64, {8, 5});
  EXPECT_EQ(first({rationed, SeatOn(1, 2, 0, 64, {8, 5})}), 4);
  EXPECT_EQ(first({rationed, SeatOn(1, 2, 0, 64, {8, 6})}), 8);
}

}  // namespace
}  // namespace lithe::core
