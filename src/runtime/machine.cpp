#include "runtime/machine.h"

#include <algorithm>
#include <cmath>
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
#ifdef __linux__
#include <sched.h>
#endif

namespace kernfit {

InstructionSet widest_instruction_set() {
#ifdef KERNFIT_WIDE_VECTORS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool wider = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    return wider ? InstructionSet::kAvx512 : InstructionSet::kAvx2;
  }
#endif
  return InstructionSet::kBaseline;
}

namespace {

int usable_cores() {
  int cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return std::max(cores, 1);
}

double usable_memory() {
#ifdef _WIN32
  MEMORYSTATUSEX status;
  status.dwLength = sizeof(status);
  GlobalMemoryStatusEx(&status);
  return static_cast<double>(status.ullTotalPhys);
#else
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
  }
  return bytes;
#endif
}

}  // namespace

Allowance allowance() {
  const Quota quota = cgroup_quota();
  return {static_cast<int>(std::min<double>(usable_cores(), std::ceil(quota.cores))),
          std::min(usable_memory(), quota.bytes)};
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
