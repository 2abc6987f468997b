#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/text.h"

namespace neurun::cli {

ExitCode execute(const RunArguments& arguments) {
  Session session(arguments.model, Purpose::kAnswer);
  Job job(session, arguments);
  if (!session.feeder().batch().empty()) return run_batch(session, job);

  session.prepare();
  const Milliseconds setup = session.load_time() + session.prepare_time();
  Json json{{"threads", session.threads()}, {"load_ms", setup.count()}, {"run_ms", 0}};
  const Milliseconds took = job.run(arguments.model.json ? &json : nullptr);
  if (arguments.model.json) {
    json["run_ms"] = took.count();
    print_json(json);
  } else {
    fmt::print("Ran in {:.3f} ms on {}, after {:.1f} ms of loading.\n", took.count(),
               counted(session.threads(), "thread"), setup.count());
  }
  return ExitCode::kSuccess;
}

}  // namespace neurun::cli
