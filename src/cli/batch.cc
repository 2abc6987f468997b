#include "cli/batch.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <future>
#include <set>

#include "cli/media/files.h"
#include "cli/progress.h"
#include "cli/reports/operation_kinds.h"

namespace neurun::cli {
namespace {

namespace fs = std::filesystem;

/// Sorted, from all its levels. Hidden files are not the user's.
std::vector<std::string> files_in(const std::string& folder) try {
  std::vector<std::string> files;
  std::size_t others = 0;
  for (auto entry =
           fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied);
       entry != end(entry); ++entry) {
    std::error_code unused;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(unused)) {
      const bool is_readable =
          !entry->is_other(unused) &&
          is_one_of(extension_of(entry->path()), {".jpg", ".jpeg", ".png", ".bmp", ".wav", ".npy"});
      if (is_readable) files.push_back(entry->path());
      others += is_readable ? 0 : 1;
    }
  }
  if (files.empty()) refuse("{} has no JPEG, PNG, BMP, WAV or .npy files", printable(folder));
  if (others > 0)
    note(fmt::format("{} has {} of other kinds, left out", printable(folder),
                     counted(others, "file")));
  std::ranges::sort(files);
  return files;
} catch (const fs::filesystem_error& error) {
  refuse("cannot list {}: {}", printable(folder), error.code().message());
}

std::vector<std::string> list_files(const std::vector<std::string>& names) {
  std::vector<std::string> files;
  for (const std::string& name : names) {
    std::error_code unused;
    std::ranges::move(fs::is_directory(name, unused) ? files_in(name) : std::vector{name},
                      std::back_inserter(files));
  }
  return files;
}

/// Decodes the next few files on other threads, since a photograph takes longer than many a model.
class ReadAhead {
 public:
  ReadAhead(const InputTarget& target, std::span<const std::string> files, std::size_t threads)
      : target_(&target), rest_(files), depth_(std::min(threads, kMostAtOnce)) {}

  std::future<Media> next() {
    // Deferring also serves where no thread can be started.
    const std::launch policy =
        depth_ > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
    for (; started_.size() < depth_ && !rest_.empty(); rest_ = rest_.subspan(1)) {
      started_.push_back(std::async(policy, &InputTarget::read, target_, rest_.front()));
    }
    std::future<Media> first = std::move(started_.front());
    started_.pop_front();
    return first;
  }

 private:
  /// Each may hold a whole photograph.
  static constexpr std::size_t kMostAtOnce = 8;

  const InputTarget* target_;
  std::span<const std::string> rest_;
  std::size_t depth_;
  std::deque<std::future<Media>> started_;
};

/// Keeps the batch from writing over its own inputs and results.
class Destinations {
 public:
  Destinations(const Job& job, const std::vector<std::string>& inputs) : job_(&job) {
    for (const std::string& pattern : job.destinations("{}")) {
      if (inputs.size() == 1 || pattern.find("{}") != std::string::npos) continue;
      refuse("each input would overwrite {}; put {{}} in that name, which stands for the input's",
             printable(pattern));
    }
    if (job.destinations("{}").empty()) return;
    for (const std::string& input : inputs) take(input);
  }

  void claim(const std::string& name) {
    for (const std::string& path : job_->destinations(name)) {
      if (!take(path)) refuse("{} would overwrite an input or another's result", printable(path));
    }
  }

 private:
  bool take(const std::string& path) {
    std::error_code unused;
    return taken_.insert(fs::weakly_canonical(fs::absolute(path, unused), unused)).second;
  }

  const Job* job_;
  std::set<fs::path> taken_;
};

}  // namespace

ExitCode run_batch(Session& session, Job& job) {
  const Clock::time_point start = Clock::now();
  const std::vector<std::string> files = list_files(session.feeder().batch());
  Destinations destinations(job, files);
  const InputTarget& target = session.feeder().batched_input();
  ReadAhead reader(target, files, session.threads());
  Progress progress("Running");
  const bool shares_terminal = isatty(STDOUT_FILENO) != 0;
  std::vector<ExitCode> failures;
  for (std::size_t i = 0; i < files.size(); ++i) {
    Json line{{"file", files[i]}};
    // What is wrong with the flags would be wrong for every file.
    bool blames_flags = false;
    try {
      Media media = reader.next().get();
      blames_flags = std::holds_alternative<FittedPicture>(media);
      if (blames_flags)
        std::ignore =
            target.normalization().for_channels(std::get<FittedPicture>(media).layout.channels);
      blames_flags = false;
      const std::string name = fs::path(files[i]).stem();
      destinations.claim(name);
      session.execution().reset_state();
      session.feeder().feed(std::move(media));
      const Milliseconds took = job.run(&line, name);
      line["run_ms"] = took.count();
    } catch (const std::exception& error) {
      if (blames_flags || job.has_misfit_flags()) throw;
      const Failure failure = failure_of(error);
      line = {{"file", files[i]}, {"error", failure.message}};
      failures.push_back(failure.code);
    }
    if (shares_terminal) progress.clear();
    fmt::print("{}\n", json_text(line));
    if (std::fflush(stdout) != 0) throw Error(ErrorCode::kIo, "cannot write the results");
    progress.show(static_cast<double>(i + 1) / static_cast<double>(files.size()), i + 1, "file");
  }
  progress.clear();
  fmt::print(stderr, "neurun: ran {} in {:.2f} s on {}{}\n", counted(files.size(), "file"),
             Milliseconds(Clock::now() - start).count() / 1000,
             counted(session.threads(), "thread"),
             failures.empty() ? "" : fmt::format("; {} failed", failures.size()));
  return failures.empty() ? ExitCode::kSuccess : failures.front();
}

}  // namespace neurun::cli
