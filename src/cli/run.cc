#include <algorithm>
#include <cmath>
#include <numeric>

#include "commands.h"
#include "labels.h"
#include "npy.h"
#include "session.h"
#include "text.h"

namespace neurun::cli {
namespace {

constexpr int kDefaultTop = 5;
constexpr std::size_t kShownElements = 8;
constexpr std::size_t kLabelFileLimit = std::size_t{64} << 20U;

bool has_reals(const TensorRef& tensor) {
  return tensor.dtype != DType::kString && tensor.dtype != DType::kComplex64;
}

/// The length of a tensor that is one row of numbers; zero for any other.
std::size_t class_count(const TensorRef& tensor) {
  const auto long_axes =
      std::ranges::count_if(tensor.shape, [](auto extent) { return extent > 1; });
  return has_reals(tensor) && long_axes == 1 ? tensor.bytes.size() / size_of(tensor.dtype) : 0;
}

/// Orders NaN below every number.
bool is_lower(double a, double b) { return std::isnan(a) ? !std::isnan(b) : a < b; }

void print_top_classes(const TensorRef& tensor, int top, const std::optional<Labels>& labels) {
  const std::vector<double> scores = to_reals(tensor);
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](auto a, auto b) { return is_lower(scores[b], scores[a]); });
  order.resize(std::min(order.size(), static_cast<std::size_t>(top)));
  for (const std::size_t index : order) {
    const std::string name = labels ? printable(labels->name(index)) : "";
    fmt::print(
        "{:9.4f}  {}\n", scores[index],
        name.empty() ? fmt::format("class {}", index) : fmt::format("{} (class {})", name, index));
  }
}

template <class T>
void print_first_elements(std::span<const T> elements, auto&& format) {
  fmt::print(" ");
  for (const T& element : elements.first(std::min(elements.size(), kShownElements))) {
    fmt::print(" {}", format(element));
  }
  fmt::print("{}\n", elements.size() > kShownElements ? " ..." : "");
}

void print_summary(const TensorRef& tensor) {
  if (tensor.bytes.empty() || tensor.dtype == DType::kComplex64) return;
  if (tensor.dtype == DType::kString) {
    print_first_elements(tensor.as<std::string_view>(),
                         [](auto text) { return fmt::format("\"{}\"", printable(text)); });
    return;
  }
  const std::vector<double> reals = to_reals(tensor);
  print_first_elements(std::span(reals), [](double real) { return fmt::format("{:.7g}", real); });
  if (reals.size() <= kShownElements) return;
  const auto largest = std::ranges::max_element(reals, is_lower);
  fmt::print("  min {:.6g}, mean {:.6g}, max {:.6g} at {}\n", std::ranges::min(reals, is_lower),
             std::accumulate(reals.begin(), reals.end(), 0.0) / static_cast<double>(reals.size()),
             *largest, largest - reals.begin());
}

/// Which outputs to print as classes.
std::vector<bool> find_classes(Session& session, const RunArguments& arguments,
                               const std::optional<Labels>& labels) {
  const std::size_t outputs = session.execution().signature().outputs.size();
  const bool are_asked_for = labels || arguments.top;
  std::vector<bool> are_classes(outputs);
  if (!are_asked_for && (!session.has_picture() || outputs != 1)) return are_classes;

  std::string types;
  for (std::size_t i = 0; i < outputs; ++i) {
    const TensorRef tensor = session.execution().output(i);
    const std::size_t count = class_count(tensor);
    are_classes[i] = count > 0 && (!labels || labels->fit(count));
    types += fmt::format("{}{}", i == 0 ? "" : ", ", format_type(tensor.dtype, tensor.shape));
  }
  if (!are_asked_for || std::ranges::count(are_classes, true) > 0) return are_classes;
  if (!labels) refuse("--top needs a row of scores, but the model gives {}", types);
  refuse("{} names {} classes, but the model gives {}", printable(arguments.labels), labels->size(),
         types);
}

}  // namespace

void execute(const RunArguments& arguments) {
  Session session(arguments.model, /*files_are_optional=*/false);
  const std::vector<TensorInfo>& outputs = session.execution().signature().outputs;
  if (arguments.outputs.size() > outputs.size()) {
    refuse("--output is given {} times, but the model has {}", arguments.outputs.size(),
           outputs.size());
  }
  std::optional<Labels> labels;
  if (const std::string& path = arguments.labels; !path.empty()) {
    naming_file(path, [&] { labels.emplace(read_file(path, kLabelFileLimit)); });
  }

  const Milliseconds took = session.run();

  const std::vector<bool> are_classes = find_classes(session, arguments, labels);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorRef tensor = session.execution().output(i);
    if (i < arguments.outputs.size()) {
      naming_file(arguments.outputs[i], [&] { write_npy(arguments.outputs[i], tensor); });
    }
    if (!are_classes[i] || outputs.size() > 1) {
      fmt::print("{}: {}\n", printable(outputs[i].alias), format_type(tensor.dtype, tensor.shape));
    }
    if (are_classes[i]) {
      print_top_classes(tensor, arguments.top.value_or(kDefaultTop), labels);
    } else {
      print_summary(tensor);
    }
  }
  fmt::print("Ran in {:.3f} ms on {}, after {:.1f} ms of loading.\n", took.count(),
             session.threads(), session.setup_time().count());
}

}  // namespace neurun::cli
