#include "cli/ports.h"

#include <algorithm>
#include <filesystem>

#include "cli/text.h"

namespace neurun::cli {

PortValues::PortValues(const Model& model, const Signature& signature, Side side,
                       std::string_view flag, const std::vector<std::string>& values)
    : by_port((signature.*side).size()), flag_(flag), ports_(&(signature.*side)) {
  const auto named = std::ranges::find(model.signatures(), signature.graph, &Signature::graph);
  if (signature.name.empty() && named != model.signatures().end()) other_names_ = (*named).*side;
  for (const std::string& value : values) {
    const std::size_t sign = value.find('=');
    std::error_code unused;
    const bool may_be_named = sign != std::string::npos && !std::filesystem::exists(value, unused);
    if (const auto found = may_be_named ? find(value) : std::nullopt) {
      const auto [port, length] = *found;
      if (by_port[port])
        refuse("{} is given twice for {}", flag, printable(value.substr(0, length)));
      by_port[port] = value.substr(length + 1);
    } else if (may_be_named && value.find('/') > sign) {
      refuse("{} names {}, but the model has{}", flag, printable(value.substr(0, sign)), listing());
    } else {
      unnamed.push_back(value);
    }
  }
}

std::optional<std::pair<std::size_t, std::size_t>> PortValues::find(std::string_view value) const {
  for (const std::vector<TensorInfo>* infos : {ports_, &other_names_}) {
    for (const TensorInfo& info : *infos) {
      const auto port = std::ranges::find(*ports_, info.index, &TensorInfo::index);
      for (const std::string& name : {info.alias, info.name}) {
        if (port == ports_->end() || !value.starts_with(name + '=')) continue;
        return std::pair(static_cast<std::size_t>(port - ports_->begin()), name.size());
      }
    }
  }
  return std::nullopt;
}

std::string PortValues::listing() const {
  return joined(*ports_, "", [&](const TensorInfo& port) {
    const auto other = std::ranges::find(other_names_, port.index, &TensorInfo::index);
    return fmt::format("\n  {}: {}",
                       printable(other == other_names_.end() ? port.alias : other->alias),
                       format_type(port.dtype, port.shape_signature));
  });
}

void PortValues::place_rest(bool needs_all) {
  const auto free = static_cast<std::size_t>(
      std::ranges::count(by_port, false, &std::optional<std::string>::has_value));
  if (unnamed.size() > free || (needs_all && unnamed.size() < free)) {
    refuse("the model {} {} {}, not {}{}", needs_all ? "needs" : "takes at most", by_port.size(),
           flag_, by_port.size() - free + unnamed.size(), listing());
  }
  auto next = unnamed.begin();
  for (std::optional<std::string>& value : by_port) {
    if (!value && next != unnamed.end()) value = *next++;
  }
  unnamed.clear();
}

}  // namespace neurun::cli
