#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "import/tflite/operator_codes.h"
#include "neurun/error.h"

namespace neurun::core::tflite {

/// All that neurun does not support in some subgraphs, so that one message can list it.
class Obstacles {
 public:
  void add_operator(const OperatorCodes::Code& code);
  /// Of several places with one cause, the first is kept.
  void add(const std::string& place, const std::string& cause);
  /// `prefix` goes in front of the other's places.
  void merge(const Obstacles& other, std::string_view prefix);

  [[nodiscard]] std::size_t size() const { return operators_.size() + places_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::string message() const;

 private:
  std::set<std::string> operators_;
  std::set<std::string_view> advice_;
  std::map<std::string, std::string> places_;  ///< By cause.
};

}  // namespace neurun::core::tflite
