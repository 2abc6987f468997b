#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "neurun/export.h"

namespace neurun {

/// How to compile a model. A member that is left unset comes from its variable (NEURUN_THREADS for
/// `threads`, and so on), then from the model's package, then from the default given here.
struct NEURUN_API Options {
  /// In order of preference. "cpu" follows a list of only GPUs, and "reference" takes what is left.
  /// Default: {"cpu"}.
  std::optional<std::vector<std::string>> backends{};
  /// Counts the caller. Default: the cores that this process may use.
  std::optional<int> threads{};
  /// The fastest instruction set to use, such as "avx2". Default: the CPU's best.
  std::optional<std::string> isa{};
  /// "linear", "dataflow" or "parallel". Default: "linear".
  std::optional<std::string> executor{};
  /// The backend to try first for a kind of operation ("Conv2D") or an operation's index ("7").
  std::optional<std::map<std::string, std::string>> op_backends{};
  /// Whether an operation that its first backend refuses is an error. Default: false.
  std::optional<bool> strict{};
  /// Which device a GPU backend uses: its index among that backend's in list_devices(), or a part
  /// of its name. Default: the first.
  std::optional<std::string> device{};
  /// Whether a GPU may store and compute float32 as float16. Default: false.
  std::optional<bool> relaxed{};
  /// Whether the CPU may round the operands of float32 layers to bfloat16, where it has
  /// instructions for that. Default: false.
  std::optional<bool> bf16{};
  /// Where packed weights, GPU programs and measurements are kept, or "off". Default: "neurun" in
  /// $XDG_CACHE_HOME, or else in ~/.cache.
  std::optional<std::string> cache_dir{};
  /// Bytes, for a compiled model and its executions together. Default: what the machine, or the
  /// container, has.
  std::optional<std::size_t> memory_limit{};
  /// Whether to simplify the graph. Default: true.
  std::optional<bool> optimize{};
  /// A file to write the compiled graph to, for Graphviz. Default: none.
  std::optional<std::string> dot_file{};
  /// Whether that drawing shows constants. Default: false.
  std::optional<bool> dot_constants{};
  /// Bytes, for all that `cache_dir` holds. Default: 4 GiB.
  std::optional<std::size_t> cache_limit{};
  /// Whether a GPU times several kernels for each large layer that the cache has no choice for.
  /// Default: false.
  std::optional<bool> tune{};

  /// Sets a member from the text that its variable takes. An unknown name or value throws
  /// kInvalidArgument, with a list of the valid ones.
  void set(std::string_view name, std::string_view value);
};

struct OptionInfo {
  std::string_view name;
  std::string_view syntax;  ///< Of the value, such as "NAME[,NAME...]".
  std::string_view help;
};

/// Every option, for programs that offer them to their own users.
NEURUN_API std::vector<OptionInfo> list_options();

}  // namespace neurun
