#pragma once

#include "cli/job.h"

namespace neurun::cli {

/// Runs the job on each file of the session's batch, and prints a line of JSON for each. Gives the
/// status of the first that failed.
ExitCode run_batch(Session& session, Job& job);

}  // namespace neurun::cli
