#include <atomic>

#include "runtime/cpu/platform/float_exceptions.h"
#include "runtime/cpu/reduce/fold_grad.h"
#include "runtime/cpu/scatter/scatter.h"

namespace skatter::internal::cpu {

bool ScatterInRange(const Env& env, const ScatterStep& step) {
  // A hook that hands each task on to the call's threads, and watches it there.
  struct Watch {
    static void Run(void* self, int32_t count, skatter_task task, void* closure) {
      Watch& watch = *static_cast<Watch*>(self);
      watch.threads.Run(count, [&](int worker) {
        const FloatExceptions exceptions(watch.exceptions);
        task(closure, worker);
        if (exceptions.raised()) watch.raised.store(true, std::memory_order_relaxed);
      });
    }

    const Threads& threads;
    uint32_t exceptions;
    std::atomic<bool> raised = false;
  };
  if (env.dry()) {
    Scatter(env, step);
    return false;
  }
  Watch watch = {env.threads, NeedsScaling(step.op)};
  const Threads watched(env.threads.WorkersFor(kTooLarge), Watch::Run, &watch);
  // A job for one worker bypasses the hook, so this thread is watched too.
  env.threads.Run(1, [&](int /*worker*/) {
    const FloatExceptions exceptions(watch.exceptions);
    Scatter({watched, env.kernels, env.arena}, step);
    if (exceptions.raised()) watch.raised = true;
  });
  return !watch.raised;
}

}  // namespace skatter::internal::cpu
