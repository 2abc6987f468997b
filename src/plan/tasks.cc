#include "plan/tasks.h"

#include "plan/step_report.h"

#include <algorithm>

namespace neurun::core {
namespace {

/// Whatever leads to a batch comes first, so that the devices are kept fed. Then comes whatever has
/// the longest path of work behind it.
void rank_tasks(std::span<Task> tasks, const Draft& draft) {
  constexpr std::uint64_t kFeedsDevice = std::uint64_t{1} << 63U;
  for (auto task = tasks.rbegin(); task != tasks.rend(); ++task) {
    for (const auto* list : {&task->queued_behind, &task->followers}) {
      for (const TaskId later : *list)
        task->urgency = std::max(task->urgency, tasks[later].urgency);
    }
    for (StepId id = task->steps.first; id < task->steps.end; ++id) {
      task->urgency += macs_of(draft, draft.steps[id]) + bytes_of(draft, draft.steps[id]);
    }
    if (!task->is_on_host()) task->urgency |= kFeedsDevice;
  }
}

void block_once(std::vector<TaskId>& list, TaskId id, Task& task) {
  if (!list.empty() && list.back() == id) return;
  list.push_back(id);
  ++task.blockers;
}

}  // namespace

std::vector<Task> make_tasks(const Draft& draft, std::span<const StepRange> ranges) {
  if (ranges.empty()) return {};
  const std::vector<DraftStep>& steps = draft.steps;
  std::vector<Task> tasks;
  tasks.reserve(ranges.size());
  std::vector<TaskId> task_of(steps.size());
  std::uint32_t batches = 0;
  for (const StepRange range : ranges) {
    const auto id = static_cast<TaskId>(tasks.size());
    Task& task = tasks.emplace_back(Task{.steps = range});
    if (steps[range.first].device != nullptr) task.batch = batches++;
    for (StepId step = range.first; step < range.end; ++step) {
      task_of[step] = id;
      for (const StepId earlier : steps[step].after) {
        if (earlier >= range.first) continue;
        Task& other = tasks[task_of[earlier]];
        const bool is_queued = follows_in_queue(steps[earlier], steps[step]);
        block_once(is_queued ? other.queued_behind : other.followers, id, task);
        if (!is_queued && !other.is_on_host()) task.awaited.push_back(task_of[earlier]);
      }
    }
  }
  rank_tasks(tasks, draft);
  return tasks;
}

}  // namespace neurun::core
