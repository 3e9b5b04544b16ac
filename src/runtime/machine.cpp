#include "runtime/machine.h"

namespace kernfit {

InstructionSet widest_instruction_set() {
#ifdef KERNFIT_AVX2
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    return InstructionSet::kBaseline;
  }
#ifdef KERNFIT_AVX512
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
    return InstructionSet::kAvx512;
  }
#endif
  return InstructionSet::kAvx2;
#else
  return InstructionSet::kBaseline;
#endif
}

}  // namespace kernfit
