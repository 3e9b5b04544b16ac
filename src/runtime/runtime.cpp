#include "runtime/runtime.h"

#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "runtime/errors.h"

namespace kernfit {

Runtime Runtime::part(double from, double to) const {
  Runtime step = *this;
  if (poll) step.poll = [whole = poll, from, to](double done) { whole(from + done * (to - from)); };
  return step;
}

Runtime Runtime::on_main_thread() const { return {1, memory, instructions, poll}; }

Runtime Runtime::in_task() const { return {1, memory, instructions, nullptr}; }

void parallel_for(const Runtime& runtime, Index count, const std::function<void(Index)>& task) {
  std::atomic<Index> next{0};
  std::mutex failure_lock;
  std::exception_ptr failure;

  const auto guarded = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      next = count;
      const std::lock_guard<std::mutex> hold(failure_lock);
      if (!failure) failure = std::current_exception();
    }
  };
  const auto take_tasks = [&](bool polls) {
    for (Index i = next++; i < count; i = next++) {
      task(i);
      if (polls) runtime.poll(static_cast<double>(i + 1) / static_cast<double>(count));
    }
  };

  // Plain threads, joined here: OpenMP's pool hangs in a forked child.
  std::vector<std::thread> workers;
  guarded([&] {
    for (Index i = 1; i < std::min<Index>(runtime.threads, count); ++i) {
      try {
        workers.emplace_back([&] { guarded([&] { take_tasks(false); }); });
      } catch (const std::system_error& error) {
        throw ThreadFailure(error.what());
      }
    }
    take_tasks(static_cast<bool>(runtime.poll));
  });
  for (std::thread& worker : workers) worker.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kernfit
