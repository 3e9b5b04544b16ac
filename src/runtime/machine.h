#pragma once

// Windows does not align its stack for AVX, so it takes the baseline path, as Arm does.
#if defined(__x86_64__) && !defined(_WIN32)
#define KERNFIT_WIDE_VECTORS 1
#endif

namespace kernfit {

// In rising order; R/control.R lists the names in the same order.
enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

InstructionSet widest_instruction_set();

// What this process may use, after affinity masks, resource limits and control groups.
struct Allowance {
  int cores;
  double bytes;
};
Allowance allowance();

// Whether this process is a fork that has run no program of its own. Only Linux says.
bool is_fork();

}  // namespace kernfit
