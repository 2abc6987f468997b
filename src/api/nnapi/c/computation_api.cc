// The ways to start a computation, and the events and bursts that go with them.
#include <tuple>
#include <utility>

#include "api/nnapi/c/handles.h"

using neurun::core::require;
using neurun::nnapi::array_of;
using neurun::nnapi::create;
using neurun::nnapi::Event;
using neurun::nnapi::Request;
using neurun::nnapi::require_pointers;
using neurun::nnapi::require_state;
using neurun::nnapi::result_of;

namespace {

/// `execution` has been started.
ANeuralNetworksEvent compute_in_background(const std::shared_ptr<Request>& execution,
                                           Request::Dependencies dependencies, bool offers_fence) {
  try {
    const auto event = std::make_shared<Event>(offers_fence);
    return {event,
            std::make_unique<std::jthread>([execution, event, awaited = std::move(dependencies)] {
              event->signal(execution->compute(awaited));
            })};
  } catch (...) {
    execution->abandon();
    throw;
  }
}

}  // namespace

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  const int started = result_of(__func__, [&] {
    require_pointers(execution);
    execution->shared->start();
  });
  return started == ANEURALNETWORKS_NO_ERROR ? execution->shared->compute({}) : started;
}

int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst) {
  const int claimed = result_of(__func__, [&] {
    require_pointers(execution, burst);
    require(&execution->shared->compilation() == burst->compilation.get(),
            "the burst belongs to another compilation");
    require_state(!burst->is_busy.exchange(true), "the burst is in use");
  });
  if (claimed != ANEURALNETWORKS_NO_ERROR) return claimed;
  const int result = ANeuralNetworksExecution_compute(execution);
  burst->is_busy = false;
  return result;
}

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event) {
  return create(
      __func__, event,
      [&] {
        execution->shared->start();
        return compute_in_background(execution->shared, {}, false);
      },
      execution);
}

int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent** event) {
  return create(
      __func__, event,
      [&] {
        Request::Dependencies awaited{.events = {}, .timeout = duration};
        for (const ANeuralNetworksEvent* dependency : array_of(dependencies, num_dependencies)) {
          require_pointers(dependency);
          awaited.events.push_back(dependency->shared);
        }
        execution->shared->start(&awaited);
        return compute_in_background(execution->shared, std::move(awaited), true);
      },
      execution);
}

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst) {
  return create(
      __func__, burst,
      [&] {
        compilation->shared->require_ready();
        return compilation->shared;
      },
      compilation);
}

void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst) { delete burst; }

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
  int result = ANEURALNETWORKS_NO_ERROR;
  const int waited = result_of(__func__, [&] {
    require_pointers(event);
    result = event->shared->wait();
  });
  return waited == ANEURALNETWORKS_NO_ERROR ? result : waited;
}

int ANeuralNetworksEvent_createFromSyncFenceFd(int sync_fence_fd, ANeuralNetworksEvent** event) {
  return create(__func__, event, [&] {
    require(sync_fence_fd > 0, "{} is not a fence", sync_fence_fd);
    return std::make_shared<Event>(neurun::nnapi::duplicate_descriptor(sync_fence_fd));
  });
}

int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* sync_fence_fd) {
  if (sync_fence_fd != nullptr) *sync_fence_fd = -1;
  return result_of(__func__, [&] {
    require_pointers(event, sync_fence_fd);
    *sync_fence_fd = event->shared->fence().release();
  });
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) {
  // A parent's thread cannot be joined.
  if (event != nullptr && event->shared->is_inherited()) std::ignore = event->worker.release();
  delete event;
}
