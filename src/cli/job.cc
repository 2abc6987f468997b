#include "cli/job.h"

#include <algorithm>
#include <cstdlib>

#include "cli/media/drawing.h"
#include "cli/media/files.h"
#include "cli/numbers.h"
#include "cli/ports.h"
#include "cli/progress.h"
#include "cli/reports/answer.h"

namespace neurun::cli {
namespace {

/// As some exporters of speech models note it.
std::uint32_t noted_sample_rate(const Metadata& metadata) {
  for (const auto& [key, text] : metadata.properties) {
    const std::uint64_t rate = std::strtoull(text.c_str(), nullptr, 10);
    if (key == "sample_rate" && rate >= 1'000 && rate <= 1'000'000)
      return static_cast<std::uint32_t>(rate);
  }
  return 0;
}

/// Of a window, in seconds.
std::pair<double, double> span_of(const FittedSound& heard, std::size_t start) {
  const auto seconds = [&](std::size_t sample) {
    return static_cast<double>(sample) / heard.sound.rate;
  };
  return {seconds(start), seconds(std::min(start + heard.window, heard.sound.samples.size()))};
}

}  // namespace

Job::Job(Session& session, const RunArguments& arguments)
    : session_(&session), arguments_(&arguments), interpreter_(session, arguments) {
  PortValues outputs(session.model(), session.execution().signature(), &Signature::outputs,
                     "--output", arguments.outputs);
  outputs.place_rest(/*needs_all=*/false);
  paths_ = std::move(outputs.by_port);
  std::ranges::for_each(destinations("{}"), check_writable);
}

std::vector<std::string> Job::destinations(std::string_view name) const {
  std::vector<std::string> files;
  for (const std::optional<std::string>& path : paths_) {
    if (path) files.push_back(replaced(*path, "{}", name));
  }
  if (!arguments_->drawing.empty()) files.push_back(replaced(arguments_->drawing, "{}", name));
  return files;
}

Job::Windows Job::windows() const {
  const FittedSound* heard = session_->feeder().sound();
  if (heard == nullptr) return {};
  const std::size_t length = heard->sound.samples.size();
  const std::size_t hop =
      arguments_->hop ? static_cast<std::size_t>(*arguments_->hop) : heard->window;
  if (length < heard->window)
    note(fmt::format("the model takes {} samples, so silence is added to a shorter sound",
                     heard->window));
  if (length <= heard->window) return {1, hop};
  // The last window is the first to reach the end, and none starts after it.
  return {std::min((length - heard->window - 1) / hop + 2, (length - 1) / hop + 1), hop};
}

void Job::check_flags(const Interpretation& result) {
  has_misfit_flags_ = !has_answered_;
  interpreter_.check_flags_apply(result);
  const bool hears = session_->feeder().sound() != nullptr;
  const auto is_wav_file = [](const std::string& path) { return extension_of(path) == ".wav"; };
  if (arguments_->hop && !hears) refuse("--hop applies to WAV files, and no input is one");
  if (arguments_->model.sample_rate && !hears &&
      std::ranges::none_of(destinations("{}"), is_wav_file)) {
    refuse("--sample-rate applies to WAV files, and no input or output is one");
  }
  has_misfit_flags_ = false;
  has_answered_ = true;
}

Interpretation Job::interpret(bool has_windows) {
  Interpretation result = interpreter_.read();
  check_flags(result);
  if (!has_windows && session_->feeder().batch().empty()) return result;
  // Among many answers, numbers are left out where something else tells them.
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    Output& output = result.outputs[i];
    output.omits_values |= output.is_of_detections || output.classes || paths_[i];
  }
  if (has_windows) {
    std::vector<bool> is_state(result.outputs.size());
    for (const auto& [input, output] : session_->feeder().states()) is_state[output] = true;
    for (std::size_t i = is_state.size(); i-- > 0;) {
      if (is_state[i] && result.outputs.size() > 1)
        result.outputs.erase(result.outputs.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  return result;
}

void Job::draw_on_picture(const Interpretation& result, const std::string& path) const {
  const StoredPicture stored =
      decode_picture(session_->feeder().picture()->file, 3, session_->memory_limit());
  Picture picture = stored.at_size(stored.width(), stored.height());
  if (result.mask) draw(picture, *result.mask);
  if (result.detections) {
    // The best comes last, on top.
    std::for_each(result.detections->rbegin(), result.detections->rend(),
                  [&](const Detection& detection) { draw(picture, detection); });
  }
  write_file(path, encode_picture(picture, extension_of(path)));
}

OutputMeaning Job::meaning_of(std::size_t output, const Windows& cut, bool is_sound) const {
  OutputMeaning meaning{arguments_->output_range, session_->feeder().normalization()};
  const FittedSound* heard = session_->feeder().sound();
  for (const std::uint32_t rate :
       {session_->metadata().outputs[output].sample_rate, arguments_->model.sample_rate.value_or(0),
        noted_sample_rate(session_->metadata()), heard == nullptr ? 0 : heard->sound.rate}) {
    if (meaning.sample_rate == 0) meaning.sample_rate = rate;
  }
  if (heard == nullptr || !is_sound) return meaning;
  const TensorRef last = session_->execution().output(output);
  const std::size_t samples = element_count(last);
  if (samples == cut.hop) meaning.sample_count = heard->sound.samples.size();
  if (cut.count > 1 && cut.hop != heard->window && samples != cut.hop) {
    refuse("windows of {} samples cannot be joined into a sound at a hop of {}", samples, cut.hop);
  }
  return meaning;
}

Milliseconds Job::run(Json* json, std::string_view name) {
  std::vector<std::pair<std::size_t, OutputFile>> files;
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const DType dtype = session_->execution().signature().outputs[i].dtype;
    if (paths_[i])
      files.emplace_back(
          i, OutputFile(replaced(*paths_[i], "{}", name), dtype, session_->memory_limit()));
  }
  const Windows cut = windows();
  std::optional<Progress> progress;
  if (cut.count > 1 && json != nullptr && session_->feeder().batch().empty())
    progress.emplace("Running");
  Milliseconds took{};
  for (std::size_t window = 0; window < cut.count; ++window) {
    if (window > 0) session_->feeder().move_to(window * cut.hop);
    took += session_->run();
    const Interpretation result = interpret(cut.count > 1);
    for (auto& [output, file] : files) file.add(session_->execution().output(output));
    if (window + 1 == cut.count) {
      for (const auto& [output, file] : files) file.write(meaning_of(output, cut, file.is_sound()));
      if (!arguments_->drawing.empty())
        draw_on_picture(result, replaced(arguments_->drawing, "{}", name));
    }
    Json* answer = json;
    if (cut.count > 1) {
      const auto [start, end] = span_of(*session_->feeder().sound(), window * cut.hop);
      if (json == nullptr) fmt::print("{:.3f} to {:.3f} s\n", start, end);
      if (json != nullptr)
        answer = &(*json)["windows"].emplace_back(Json{{"start", start}, {"end", end}});
    }
    answer == nullptr ? print_answer(result) : add_answer(*answer, result);
    if (progress)
      progress->show(static_cast<double>(window + 1) / static_cast<double>(cut.count), window + 1,
                     "window");
  }
  return took;
}

}  // namespace neurun::cli
