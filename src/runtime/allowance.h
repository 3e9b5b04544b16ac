#pragma once

namespace kernfit {

// What this process may use, after affinity masks, resource limits, control groups and job objects.
struct Allowance {
  int cores;
  double bytes;
};
Allowance allowance();

// Whether this process is a fork that has run no program of its own. Only Linux says.
bool is_fork();

}  // namespace kernfit
