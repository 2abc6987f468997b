#include <cstdio>
#include <exception>

#include "cli/commands/commands.h"

namespace neurun::cli {
namespace {

ExitCode complain(const char* message, ExitCode code) {
  std::fflush(stdout);
  std::fprintf(stderr, "neurun: %s\n", message);
  return code;
}

struct Dispatch {
  ExitCode operator()(ExitCode code) const { return code; }
  ExitCode operator()(const auto& arguments) const {
    const ExitCode code = execute(arguments);
    return std::fflush(stdout) == 0 ? code
                                    : complain("cannot write the results", ExitCode::kFailure);
  }
};

ExitCode run_program(int count, const char* const* words) {
  try {
    return std::visit(Dispatch{}, parse_arguments(count, words));
  } catch (const std::exception& error) {
    const Failure failure = failure_of(error);
    return complain(failure.message.c_str(), failure.code);
  }
}

}  // namespace
}  // namespace neurun::cli

int main(int argc, char** argv) { return static_cast<int>(neurun::cli::run_program(argc, argv)); }
