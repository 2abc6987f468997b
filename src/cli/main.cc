#include <cstdio>
#include <exception>

#include "cli/commands/commands.h"
#include "neurun/error.h"

namespace neurun::cli {
namespace {

ExitCode exit_code_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return ExitCode::kBadUsage;
    case ErrorCode::kInvalidModel:
    case ErrorCode::kUnsupported:
      return ExitCode::kBadModel;
    default:
      return ExitCode::kFailure;
  }
}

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
  } catch (const Error& error) {
    return complain(error.what(), exit_code_of(error.code()));
  } catch (const std::bad_alloc&) {
    return complain("out of memory", ExitCode::kFailure);
  } catch (const std::exception& error) {
    return complain(error.what(), ExitCode::kFailure);
  }
}

}  // namespace
}  // namespace neurun::cli

int main(int argc, char** argv) { return static_cast<int>(neurun::cli::run_program(argc, argv)); }
