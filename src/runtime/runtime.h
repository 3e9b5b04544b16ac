#pragma once

#include <functional>

#include "runtime/constants.h"
#include "runtime/index.h"
#include "runtime/machine.h"

namespace kernfit {

// What a computation may use, and its one way back to the caller.
struct Runtime {
  int threads = 1;
  double memory = kInfinity;
  InstructionSet instructions = InstructionSet::kBaseline;
  // Called on the main thread with the share of work done. It throws to interrupt.
  std::function<void(double)> poll;

  // The runtime for a step that covers this share of the progress bar.
  Runtime part(double from, double to) const;
  // One thread that still polls, for work that calls back into R.
  Runtime on_main_thread() const;
  // One thread that never polls, for use inside a task.
  Runtime in_task() const;
};

// Runs task(0), ..., task(count - 1), started in that order, and joins every thread before it
// returns or throws. Interrupts are seen between tasks, so keep each well under a second. Cut
// work by the problem's size and never by `threads`, so that results have the same bits.
void parallel_for(const Runtime& runtime, Index count, const std::function<void(Index)>& task);

}  // namespace kernfit
