#include "cli/reports/timeline.h"

#include <algorithm>

#include "cli/text.h"
#include "page_text.h"

namespace neurun::cli {

std::string to_trace(const Profile& profile, std::string_view title) {
  Json events = Json::array();
  const auto name = [&](const char* what, std::size_t track, std::string_view text) {
    events.push_back(
        {{"ph", "M"}, {"name", what}, {"pid", 1}, {"tid", track}, {"args", {{"name", text}}}});
  };
  name("process_name", 1, title);
  // A device can overlap its steps, which one track cannot show. Each entry is when a track is
  // free.
  std::map<std::string, std::vector<std::pair<std::size_t, Milliseconds>>> tracks;
  std::size_t track_count = 0;
  std::vector<Span> spans = profile.spans;
  std::ranges::stable_sort(spans, {}, &Span::start);
  for (const Span& span : spans) {
    constexpr Milliseconds kRounding(1e-7);
    auto& lanes = tracks[profile.track_of(span)];
    auto lane = std::ranges::find_if(
        lanes, [&](const auto& l) { return l.second <= span.start + kRounding; });
    if (lane == lanes.end()) {
      lane = lanes.emplace(lane, ++track_count, Milliseconds());
      name("thread_name", track_count, profile.track_of(span));
    }
    lane->second = span.start + span.duration;
    const StepReport& step = profile.steps[span.step].report;
    events.push_back({{"ph", "X"},
                      {"name", step.kernel},
                      {"cat", step.backend},
                      {"pid", 1},
                      {"tid", lane->first},
                      {"ts", 1000 * span.start.count()},
                      {"dur", 1000 * span.duration.count()},
                      {"args",
                       {{"run", span.run},
                        {"step", span.step},
                        {"operations", operations_of(step)},
                        {"output", output_of(step)}}}});
  }
  return json_text({{"displayTimeUnit", "ns"}, {"traceEvents", events}});
}

std::string to_page(Json summary, const Profile& profile, const PlanReport& plan) {
  for (const ProfiledStep& step : profile.steps) {
    summary["colours"][step.report.backend] = backend_colour(step.report.backend);
  }
  summary["spans"] = json_list(profile.spans, [&](const Span& span) -> Json {
    return {{"step", span.step},
            {"run", span.run},
            {"track", profile.track_of(span)},
            {"start", span.start.count()},
            {"duration", span.duration.count()}};
  });
  summary["blocks"] = json_list(plan.blocks, [](const BlockReport& block) -> Json {
    return {{"arena", block.arena}, {"name", block.name},        {"offset", block.offset},
            {"bytes", block.bytes}, {"first", block.first_step}, {"last", block.last_step}};
  });
  // Without any "<", no name can end the element that holds the data.
  return replaced(kPageText, "PROFILE_AS_JSON", replaced(json_text(summary), "<", "\\u003c"));
}

}  // namespace neurun::cli
