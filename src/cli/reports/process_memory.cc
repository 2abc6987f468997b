#include "cli/reports/process_memory.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cli/text.h"

namespace neurun::cli {
namespace {

/// Of a line of /proc such as "Rss:  12 kB". Zero for another.
std::size_t bytes_under(std::string_view key, const std::string& line) {
  return line.starts_with(key) ? std::strtoull(line.c_str() + key.size(), nullptr, 10) * 1024 : 0;
}

}  // namespace

ProcessMemory ProcessMemory::measure(const CompiledModel& model) {
  ProcessMemory memory{.model = model.memory()};
  std::error_code unused;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", unused);
  std::ifstream mappings("/proc/self/smaps");
  bool is_code = false;
  for (std::string line; std::getline(mappings, line);) {
    // A mapping's first line starts with its addresses, and the others with a key.
    if (line.find('-') < line.find(':'))
      is_code = line.ends_with(program) || line.find(".so") != std::string::npos;
    memory.resident += bytes_under("Rss:", line);
    if (is_code) memory.code += bytes_under("Rss:", line);
  }
  // getrusage() would count the memory of the process that started this one.
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) memory.peak += bytes_under("VmHWM:", line);
  memory.peak = std::max(memory.peak, memory.resident);

  memory.rest = memory.resident - memory.code;
  for (std::size_t* part :
       {&memory.model.packed_weights, &memory.model.files, &memory.model.tensors}) {
    *part = std::min(*part, memory.rest);
    memory.rest -= *part;
  }
  return memory;
}

std::string ProcessMemory::text() const {
  return fmt::format(
      "{}: packed weights {}, read from the file {}, tensors {}, code {}, the rest {}",
      format_bytes(resident), format_bytes(model.packed_weights), format_bytes(model.files),
      format_bytes(model.tensors), format_bytes(code), format_bytes(rest));
}

void ProcessMemory::add_to(Json& json) const {
  json.update({{"process_peak_bytes", peak},
               {"resident_bytes", resident},
               {"packed_weight_bytes", model.packed_weights},
               {"file_bytes", model.files},
               {"tensor_bytes", model.tensors},
               {"code_bytes", code},
               {"other_bytes", rest}});
}

}  // namespace neurun::cli
