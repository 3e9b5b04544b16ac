#pragma once

// Windows stops at AVX2, whose stack accesses simd/avx2.cpp makes safe there.
#ifdef __x86_64__
#define KERNFIT_AVX2 1
#ifndef _WIN32
#define KERNFIT_AVX512 1
#endif
#endif

namespace kernfit {

// In rising order; R/control.R lists the names in the same order.
enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

InstructionSet widest_instruction_set();

}  // namespace kernfit
