#pragma once

#include <string>

#include "runtime/constants.h"

namespace kernfit {

struct Quota {
  double cores = kInfinity;
  double bytes = kInfinity;
};

// The least limits over this process's Linux control groups and their ancestors, in versions 1 and
// 2. Slurm, systemd and containers each set them at another depth. `root` goes before every path.
Quota cgroup_quota(const std::string& root = "");

}  // namespace kernfit
