#include "exec/auto_placement.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "exec/profile.h"
#include "graph/inference.h"
#include "plan/arrangement.h"
#include "plan/step_report.h"

namespace neurun::core {
namespace {

/// Takes the place of a node that has to stay on the fallback backend, and may not run on zeros.
struct StandIn {
  static constexpr std::string_view kName = "StandIn";
  static void infer(InferContext& /*context*/) {}
  static void eval(const EvalContext& context) {
    for (std::size_t i = 0; i < context.output_count(); ++i) {
      std::ranges::fill(context.output(i).bytes(), std::byte{0});
    }
  }
};

bool shape_needs_data(const Graph& graph, const Node& node) {
  try {
    infer_outputs(graph, node, known_inputs(graph, node));
    return false;
  } catch (const NeedsData&) {
    return true;
  }
}

void explain_choice(Choice& choice, std::span<const std::string> facts) {
  std::string text = choice.refusals;
  for (const std::string& fact : facts) text += (text.empty() ? "" : "; ") + fact;
  choice.reason = text.empty() ? "auto" : fmt::format("auto ({})", text);
}

std::string in_milliseconds(double seconds) { return fmt::format("{:.3g} ms", seconds * 1e3); }

/// One segment's measurements and verdict. Processor 0 is the host, and the devices follow.
class Trials {
 public:
  Trials(std::shared_ptr<const Outline> outline, const Extents& extents, const Graph& graph,
         Choices on_host, const Stopwatch& stopwatch)
      : outline_(std::move(outline)),
        extents_(extents),
        graph_(graph),
        on_host_(std::move(on_host)),
        settings_(outline_->planning().settings),
        rules_(settings_.placement),
        contest_(*rules_.contest),
        stopwatch_(stopwatch),
        profile_(1 + contest_.devices.size(), graph_.node_limit()),
        plans_(profile_.runs.size()),
        nodes_by_step_(plans_.size()),
        remarks_(contest_.left_out) {
    ask_devices();
  }

  /// The plans that were tried live as long as this, so the real one finds their weights packed.
  Choices choose() {
    const std::string key = cache_key();
    const std::optional<std::string> cached = contest_.cache.load("profile", key);
    if (!cached || !profile_.read(*cached)) {
      attempt(0, [&] { measure(); });
      if (!has_failed_) contest_.cache.store("profile", key, profile_.to_bytes());
    }
    const std::size_t best = profile_.best_run();
    for (std::size_t run = 0; run < plans_.size(); ++run) {
      if (run != best) plans_[run].reset();
    }
    return explained(best);
  }

 private:
  using Places = std::vector<std::size_t>;

  [[nodiscard]] std::size_t processors() const { return profile_.costs.size(); }
  [[nodiscard]] const DeviceBackend& device(std::size_t place) const {
    return *contest_.devices[place - 1];
  }
  [[nodiscard]] std::string_view name_of(std::size_t run) const {
    if (run == profile_.shared_run()) return "them together";
    return run == 0 ? rules_.order.front()->name() : device(run).name();
  }
  [[nodiscard]] bool takes(std::size_t place, NodeId id) const {
    return place == 0 || (is_movable_[id] && !refusals_[id][place]);
  }

  void ask_devices() {
    is_movable_.resize(graph_.node_limit());
    needs_stand_in_.resize(graph_.node_limit());
    refusals_.resize(graph_.node_limit(), std::vector<std::optional<std::string>>(processors()));
    for (const NodeId id : graph_.node_ids()) {
      const Node& node = graph_.node(id);
      const Choice& choice = on_host_[id];
      const bool is_fallback = choice.backend == rules_.order.back().get();
      if (choice.backend != nullptr && !choice.is_pinned && !node.op.is_stateful() &&
          !(is_fallback && outline_->segment().needs_data && shape_needs_data(graph_, node))) {
        for (std::size_t place = 1; place < processors(); ++place) {
          refusals_[id][place] = device(place).refusal(graph_, id);
          if (!refusals_[id][place]) is_movable_[id] = true;
        }
      }
      needs_stand_in_[id] = is_fallback && !is_movable_[id];
    }
  }

  [[nodiscard]] std::string cache_key() const {
    std::string key = fmt::format("{} {} {} {} {}", Profile::kVersion, contest_.machine,
                                  settings_.threads, settings_.optimize,
                                  kExecutorNames.at(static_cast<std::size_t>(settings_.executor)));
    for (const auto& each : contest_.devices) {
      key += fmt::format("\n{} {}", each->name(), each->device_name());
    }
    for (const NodeId id : graph_.node_ids()) {
      const Node& node = graph_.node(id);
      const Backend* backend = on_host_[id].backend;
      key += fmt::format("\n{} {} {} {} ", id, node.op.name(), node.op.attributes(),
                         backend != nullptr ? backend->name() : "");
      for (std::size_t place = 1; place < processors(); ++place)
        key += takes(place, id) ? '+' : '-';
      for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *values) {
          if (value == kOmitted) continue;
          key += fmt::format(" {} {} {} {}", value, graph_.type(value), graph_.is_input(value),
                             graph_.is_output(value));
        }
      }
    }
    return key;
  }

  void attempt(std::size_t run, FunctionRef<void()> body) {
    try {
      body();
    } catch (const Error& error) {
      has_failed_ = true;
      profile_.runs[run] = Costs::kNever;
      plans_[run].reset();
      if (run != profile_.shared_run()) std::ranges::fill(profile_.costs[run].nodes, Costs::kNever);
      remarks_.push_back(fmt::format("measuring {} failed: {}", name_of(run), error.what()));
    }
  }

  void measure() {
    if (std::ranges::count(is_movable_, true) == 0) return;
    try_run(0);
    share_out_times(0);
    for (std::size_t place = 1; place < processors(); ++place) {
      attempt(place, [&] { measure_device(place); });
    }
    const Places shared = places_in(profile_.shared_run());
    bool is_new = true;
    for (std::size_t run = 0; run < processors(); ++run) is_new &= shared != places_in(run);
    if (is_new) attempt(profile_.shared_run(), [&] { try_run(profile_.shared_run()); });
    settle_close_runs();
  }

  void measure_device(std::size_t place) {
    if (places_in(place) == places_in(0)) return;
    Costs& costs = profile_.costs[place];
    const Costs transfers = time_transfers(device(place));
    costs.each_transfer = transfers.each_transfer;
    costs.each_byte = transfers.each_byte;
    if (cannot_pay_off(place)) return;
    try_run(place);
    share_out_times(place);
  }

  /// Then nothing is compiled for the device.
  [[nodiscard]] bool cannot_pay_off(std::size_t place) const {
    return profile_.runs[0] <= 2 * profile_.costs[place].each_transfer;
  }

  /// A second look at the runs that noise could have put in the wrong order.
  void settle_close_runs() {
    const double near = 1.5 * std::ranges::min(profile_.runs);
    const auto is_near = [&](double run) { return run < near; };
    if (std::ranges::count_if(profile_.runs, is_near) < 2) return;
    for (int round = 0; round < 2; ++round) {
      for (std::size_t run = 0; run < plans_.size(); ++run) {
        double& time = profile_.runs[run];
        if (!is_near(time)) continue;
        attempt(run, [&] { time = std::min(time, stopwatch_.time_run(plans_[run])); });
      }
    }
  }

  [[nodiscard]] Places places_in(std::size_t run) const {
    if (run == profile_.shared_run()) return schedule(graph_, profile_.costs);
    Places places(graph_.node_limit());
    for (const NodeId id : graph_.node_ids()) places[id] = takes(run, id) ? run : 0;
    return places;
  }

  [[nodiscard]] Choices choices_in(std::size_t run) const {
    const Places places = places_in(run);
    Choices choices = on_host_;
    for (const NodeId id : graph_.node_ids()) {
      if (places[id] != 0 && takes(places[id], id)) choices[id] = {&device(places[id])};
    }
    return choices;
  }

  void try_run(std::size_t run) {
    Graph trial = graph_;
    for (const NodeId id : graph_.node_ids()) {
      if (!needs_stand_in_[id]) continue;
      Node node = graph_.node(id);
      node.op = StandIn{};
      trial.replace_node(id, std::move(node));
    }
    const auto choices = std::make_shared<const Choices>(choices_in(run));
    plans_[run] = std::make_shared<const Plan>(outline_, extents_, trial, choices, true);
    const Arrangement arrangement(*outline_, trial, *choices, true);
    for (const DraftStep& step : arrangement.draft().steps) {
      nodes_by_step_[run].push_back(step.transfer ? std::vector<NodeId>()
                                                  : step.placed->group.nodes);
    }
    profile_.runs[run] = stopwatch_.time_run(plans_[run]);
  }

  /// Divides the time of each of a processor's groups among its nodes, by their work.
  void share_out_times(std::size_t place) {
    std::vector<double> times = stopwatch_.time_steps(plans_[place]);
    if (place != 0) count_launches(place, times);
    std::vector<double>& costs = profile_.costs[place].nodes;
    for (const NodeId id : graph_.node_ids()) costs[id] = takes(place, id) ? 0 : Costs::kNever;
    const auto work = [&](NodeId id) {
      const Node& node = graph_.node(id);
      const std::size_t written = node.outputs.empty() ? 0 : graph_.type(node.outputs[0]).bytes();
      return static_cast<double>(1 + macs_of(graph_, node) + written);
    };
    for (std::size_t step = 0; step < times.size(); ++step) {
      const std::vector<NodeId>& nodes = nodes_by_step_[place][step];
      const double all = std::transform_reduce(nodes.begin(), nodes.end(), 0.0, std::plus(), work);
      for (const NodeId id : nodes) costs[id] += times[step] * work(id) / all;
    }
  }

  /// A device times its kernels without their launches, or else one by one. Either way each is off
  /// by about the same, which the time of the whole run shows.
  void count_launches(std::size_t place, std::vector<double>& times) const {
    std::vector<std::size_t> kernels;
    double unexplained = profile_.runs[place];
    for (const StepReport& step : plans_[place]->report().steps) {
      const bool is_transfer = step.origins.empty();
      unexplained -=
          is_transfer ? profile_.costs[place].transfer(step.bytes / 2) : times[step.index];
      if (!is_transfer && step.backend == device(place).name()) kernels.push_back(step.index);
    }
    for (const std::size_t step : kernels) {
      const double shift = unexplained / static_cast<double>(kernels.size());
      times[step] = std::max(times[step] + shift, times[step] / 4);
    }
  }

  /// Such as "3 ms on cpu, 2 ms on opencl".
  [[nodiscard]] std::string listed(std::span<const double> times) const {
    std::string text;
    for (std::size_t run = 0; run < times.size(); ++run) {
      if (times[run] == Costs::kNever) continue;
      text += fmt::format("{}{} on {}", text.empty() ? "" : ", ", in_milliseconds(times[run]),
                          name_of(run));
    }
    return text;
  }

  [[nodiscard]] Choices explained(std::size_t run) {
    for (std::size_t place = 1; place < processors(); ++place) {
      if (!cannot_pay_off(place)) continue;
      remarks_.push_back(fmt::format("to {} and back alone takes {}", name_of(place),
                                     in_milliseconds(2 * profile_.costs[place].each_transfer)));
    }
    Choices choices = choices_in(run);
    for (const NodeId id : graph_.node_ids()) {
      Choice& choice = choices[id];
      if (choice.backend == nullptr || choice.is_pinned) continue;
      std::vector<std::string> facts = remarks_;
      std::vector<double> times;
      for (std::size_t place = 0; place < processors(); ++place) {
        times.push_back(profile_.costs[place].nodes[id]);
        if (const auto& refusal = refusals_[id][place]) {
          facts.push_back(fmt::format("{}: {}", name_of(place), *refusal));
        }
      }
      if (is_movable_[id] && profile_.runs[0] != Costs::kNever) {
        facts.insert(facts.begin(), fmt::format("it takes {}; a whole run takes {}", listed(times),
                                                listed(profile_.runs)));
      }
      explain_choice(choice, facts);
    }
    return choices;
  }

  std::shared_ptr<const Outline> outline_;
  const Extents& extents_;
  const Graph& graph_;
  Choices on_host_;
  const PlanSettings& settings_;
  const PlacementRules& rules_;
  const Contest& contest_;
  const Stopwatch& stopwatch_;
  /// By node, then by processor.
  std::vector<std::vector<std::optional<std::string>>> refusals_;
  std::vector<bool> is_movable_;
  std::vector<bool> needs_stand_in_;
  Profile profile_;
  /// As Profile::runs.
  std::vector<std::shared_ptr<const Plan>> plans_;
  std::vector<std::vector<std::vector<NodeId>>> nodes_by_step_;
  std::vector<std::string> remarks_;
  bool has_failed_ = false;
};

}  // namespace

std::shared_ptr<const Plan> plan_by_measuring(const std::shared_ptr<const Outline>& outline,
                                              const Extents& extents, const Graph& graph,
                                              Choices on_host, const Stopwatch& stopwatch) {
  const PlacementRules& rules = outline->planning().settings.placement;
  std::optional<Trials> trials;
  Choices choices;
  if (rules.contest->devices.empty()) {
    choices = std::move(on_host);
    for (Choice& choice : choices) {
      if (!choice.is_pinned) explain_choice(choice, rules.contest->left_out);
    }
  } else {
    choices = trials.emplace(outline, extents, graph, std::move(on_host), stopwatch).choose();
  }
  return std::make_shared<const Plan>(outline, extents, graph,
                                      std::make_shared<const Choices>(std::move(choices)));
}

}  // namespace neurun::core
