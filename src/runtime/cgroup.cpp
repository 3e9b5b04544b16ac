#include "runtime/cgroup.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace kernfit {
namespace {

// A mounted hierarchy. `top` is the group that its `folder` shows. The `options` of version 1 name
// its controllers.
struct Mount {
  std::string top;
  std::string folder;
  std::string type;
  std::string options;
};

// The format is that of proc_pid_mountinfo(5).
std::vector<Mount> cgroup_mounts(const std::string& root) {
  std::vector<Mount> mounts;
  std::ifstream file(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    Mount mount;
    std::string skipped;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mount.top >> mount.folder;
    std::istringstream(line.substr(dash + 3)) >> mount.type >> skipped >> mount.options;
    mounts.push_back(mount);
  }
  return mounts;
}

bool lists(const std::string& list, const std::string& item) {
  return ("," + list + ",").find("," + item + ",") != std::string::npos;
}

// No limit is spelt "max" or -1, or has no file.
double limit_in(const std::string& path) {
  double limit = 0;
  if (std::ifstream(path) >> limit && limit > 0) return limit;
  return kInfinity;
}

// `controllers` is empty in version 2.
void lower_to_group(const std::string& folder, const std::string& controllers, Quota& quota) {
  double time = kInfinity;
  double period = 0;
  if (controllers.empty()) {
    // Past memory.max a process is killed, and past memory.high it is slowed to a crawl.
    quota.bytes = std::min(
        {quota.bytes, limit_in(folder + "/memory.max"), limit_in(folder + "/memory.high")});
    std::ifstream(folder + "/cpu.max") >> time >> period;
  }
  if (lists(controllers, "memory")) {
    quota.bytes = std::min(quota.bytes, limit_in(folder + "/memory.limit_in_bytes"));
  }
  if (lists(controllers, "cpu")) {
    time = limit_in(folder + "/cpu.cfs_quota_us");
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (period > 0) quota.cores = std::min(quota.cores, time / period);
}

// The path of a group from the top of a mount, or that top for a group outside it.
std::string path_below(const Mount& mount, const std::string& group) {
  if (mount.top == "/") return group == "/" ? "" : group;
  return (group + "/").rfind(mount.top + "/", 0) == 0 ? group.substr(mount.top.size()) : "";
}

}  // namespace

Quota cgroup_quota(const std::string& root) {
  Quota quota;
  const std::vector<Mount> mounts = cgroup_mounts(root);
  std::ifstream file(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, group)) {
    for (const Mount& mount : mounts) {
      if (controllers.empty() ? mount.type != "cgroup2" : !lists(mount.options, controllers)) {
        continue;
      }
      const std::string top = root + mount.folder;
      for (std::string folder = top + path_below(mount, group); folder.size() >= top.size();
           folder.erase(std::min(folder.rfind('/'), folder.size() - 1))) {
        lower_to_group(folder, controllers, quota);
      }
    }
  }
  return quota;
}

}  // namespace kernfit
