#include "import/litertlm/chat_settings.h"

#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "import/limits.h"

namespace neurun::core::litertlm {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// A field of another wire type than the schema's is an unknown one, as in any reader of protobufs.
constexpr std::uint32_t nested(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}
constexpr std::uint32_t whole(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::varint);
}
constexpr std::uint32_t real(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::fixed32);
}

std::vector<std::int32_t> parse_ids(pbf_reader message) {
  std::vector<std::int32_t> ids;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case nested(1):
        for (const std::int32_t id : message.get_packed_int32()) ids.push_back(id);
        break;
      case whole(1):
        ids.push_back(message.get_int32());
        break;
      default:
        message.skip();
    }
  }
  return ids;
}

ChatSettings::Tokens parse_tokens(pbf_reader message) {
  ChatSettings::Tokens tokens;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case nested(1):
        tokens = {.ids = parse_ids(message.get_message())};
        break;
      case nested(2):
        tokens = {.text = message.get_string()};
        break;
      default:
        message.skip();
    }
  }
  return tokens;
}

protozero::data_view last_nested(protozero::data_view bytes, std::uint32_t field) {
  protozero::data_view found(bytes.data(), 0);
  pbf_reader message(bytes);
  while (message.next(field, pbf_wire_type::length_delimited)) found = message.get_view();
  return found;
}

ChatSettings::Turns parse_turns(protozero::data_view bytes) {
  const auto affixes = [&](std::uint32_t field) {
    const protozero::data_view both = last_nested(bytes, field);
    return ChatSettings::Affixes{last_nested(both, 1).to_string(),
                                 last_nested(both, 2).to_string()};
  };
  return {.user = affixes(1), .model = affixes(2), .system = affixes(3)};
}

ChatSettings::Sampling parse_sampling(pbf_reader message) {
  constexpr std::int32_t kGreedy = 3;
  ChatSettings::Sampling sampling;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case whole(1):
        sampling.is_greedy = message.get_int32() == kGreedy;
        break;
      case whole(2):
        sampling.top_k = message.get_int32();
        break;
      case real(3):
        sampling.top_p = message.get_float();
        break;
      case real(4):
        sampling.temperature = message.get_float();
        break;
      default:
        message.skip();
    }
  }
  return sampling;
}

ChatSettings parse_settings(pbf_reader message) {
  ChatSettings settings;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case nested(1):
        settings.start = parse_tokens(message.get_message());
        break;
      case nested(2):
        settings.stops.push_back(parse_tokens(message.get_message()));
        break;
      case nested(3):
        settings.turns = parse_turns(message.get_view());
        break;
      case nested(4):
        settings.sampling = parse_sampling(message.get_message());
        break;
      case whole(5):
        settings.max_tokens = message.get_int32();
        break;
      case nested(7):
        settings.jinja_template = message.get_string();
        break;
      case nested(9):
        settings.suppressed = parse_ids(message.get_message());
        break;
      default:
        message.skip();
    }
  }
  return settings;
}

}  // namespace

ChatSettings parse_chat_settings(const SharedBytes& protobuf) {
  require(protobuf.size() <= limits::kPackageTextBytes,
          "the chat settings are past the limit of {} bytes", limits::kPackageTextBytes);
  try {
    return parse_settings({reinterpret_cast<const char*>(protobuf.data()), protobuf.size()});
  } catch (const protozero::exception&) {
    fail(ErrorCode::kInvalidModel, "the chat settings are truncated or damaged");
  }
}

}  // namespace neurun::core::litertlm
