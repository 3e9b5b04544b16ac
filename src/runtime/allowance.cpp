#include "runtime/allowance.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#include "runtime/cgroup.h"

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <sys/resource.h>
#include <unistd.h>
#endif
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif
#ifdef __linux__
#include <sched.h>
#endif

namespace kernfit {
namespace {

int usable_cores() {
#if defined(_WIN32)
  // The mask is empty for a process that spans several groups of 64 processors.
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) != 0 && allowed != 0) {
    return static_cast<int>(std::bitset<64>(allowed).count());
  }
#elif defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

double physical_memory() {
#if defined(_WIN32)
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof(status);
  return GlobalMemoryStatusEx(&status) != 0 ? static_cast<double>(status.ullTotalPhys) : kInfinity;
#elif defined(__APPLE__)
  std::uint64_t bytes = 0;
  std::size_t size = sizeof(bytes);
  const bool known = sysctlbyname("hw.memsize", &bytes, &size, nullptr, 0) == 0;
  return known ? static_cast<double>(bytes) : kInfinity;
#else
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
#endif
}

double memory_limit() {
  double bytes = kInfinity;
#ifdef _WIN32
  // Schedulers and containers hold a process to a job object's limits.
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  if (QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof(job),
                                nullptr) != 0) {
    const DWORD limits = job.BasicLimitInformation.LimitFlags;
    if ((limits & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0)
      bytes = static_cast<double>(job.JobMemoryLimit);
    if ((limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0)
      bytes = std::min(bytes, static_cast<double>(job.ProcessMemoryLimit));
  }
#else
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    bytes = static_cast<double>(limit.rlim_cur);
#endif
  return bytes;
}

}  // namespace

Allowance allowance() {
  const Quota quota = cgroup_quota();
  return {static_cast<int>(std::min<double>(usable_cores(), std::ceil(quota.cores))),
          std::min({physical_memory(), memory_limit(), quota.bytes})};
}

// PF_FORKNOEXEC, among the flags that proc_pid_stat(5) puts seventh after the program's name.
bool is_fork() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status);
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < 6; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

}  // namespace kernfit
