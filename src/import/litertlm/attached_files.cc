#include "import/litertlm/attached_files.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "import/limits.h"
#include "import/litertlm/chat_settings.h"

namespace neurun::core::litertlm {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kTokenizerName = "tokenizer.json";
constexpr std::string_view kSentencePieceName = "tokenizer.model";

const SharedBytes* find_for_decoder(std::span<const Section> sections, SectionKind kind) {
  const auto found = std::ranges::find_if(sections, [&](const Section& each) {
    return each.kind == kind && each.part == kDecoderPart;
  });
  return found != sections.end() ? &found->bytes : nullptr;
}

/// Its size, and then a zlib stream.
SharedBytes inflate_tokenizer(const SharedBytes& stored) {
  constexpr std::size_t kMostRatio = 1032;  // Of the format.
  const auto check = [](bool is_sound) {
    require(is_sound, "the tokenizer is truncated or damaged");
  };
  std::uint64_t size = 0;
  check(stored.size() > sizeof size);
  ByteReader reader(stored);
  const std::byte* bytes = reader.all();
  std::memcpy(&size, bytes, sizeof size);
  check(size / kMostRatio < stored.size());
  require(size <= limits::unpacked_bytes(stored.size()),
          "the tokenizer unpacks to more than the limit of {} bytes",
          limits::unpacked_bytes(stored.size()));
  std::vector<std::byte> text(size);
  uLongf written = size;
  check(uncompress(reinterpret_cast<Bytef*>(text.data()), &written,
                   reinterpret_cast<const Bytef*>(bytes + sizeof size),
                   stored.size() - sizeof size) == Z_OK &&
        written == size);
  return SharedBytes(std::move(text));
}

/// A string so written is a literal in Jinja too.
std::string json_text(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string template_of_turns(const ChatSettings::Turns& turns) {
  const auto message = [](const ChatSettings::Affixes& around) {
    return "{{ " + json_text(around.prefix) + " }}{{ message.content }}{{ " +
           json_text(around.suffix) + " }}";
  };
  return "{% for message in messages %}{% if message.role == 'user' %}" + message(turns.user) +
         "{% elif message.role == 'system' %}" + message(turns.system) + "{% else %}" +
         message(turns.model) + "{% endif %}{% endfor %}{% if add_generation_prompt %}{{ " +
         json_text(turns.model.prefix) + " }}{% endif %}";
}

/// LiteRT-LM puts the start token before any prompt. For Hugging Face that is the template's job.
std::string chat_template(const ChatSettings& settings) {
  std::string body = settings.jinja_template;
  if (body.empty() && settings.turns) body = template_of_turns(*settings.turns);
  const auto& [start_ids, start] = settings.start;
  const auto mentions = [&](std::string_view text) {
    return !text.empty() && settings.jinja_template.find(text) != std::string::npos;
  };
  const bool has_start = !start.empty() || !start_ids.empty();
  const bool writes_start = mentions("bos_token") || mentions(start);
  return body.empty() || !has_start || writes_start ? body : "{{ bos_token }}" + body;
}

Json generation_config(const ChatSettings& settings) {
  Json config = Json::object();
  if (settings.start.ids.size() > 1) {
    fail(ErrorCode::kUnsupported, "a start of several tokens is not supported");
  }
  if (!settings.start.ids.empty()) config["bos_token_id"] = settings.start.ids[0];
  for (const auto& [ids, text] : settings.stops) {
    if (ids.size() == 1) config["eos_token_id"].push_back(ids[0]);
    if (ids.size() > 1) config["stop_sequences"].push_back(ids);
    if (!text.empty()) config["stop_strings"].push_back(text);
  }
  if (!settings.suppressed.empty()) config["suppress_tokens"] = settings.suppressed;
  if (settings.max_tokens > 0) config["max_length"] = settings.max_tokens;
  if (const auto& sampling = settings.sampling) {
    config["do_sample"] = !sampling->is_greedy;
    if (sampling->top_k > 0) config["top_k"] = sampling->top_k;
    if (sampling->top_p > 0) config["top_p"] = sampling->top_p;
    if (sampling->temperature > 0) config["temperature"] = sampling->temperature;
  }
  return config;
}

using TextFiles = std::map<std::string, std::string, std::less<>>;

TextFiles files_of_settings(std::span<const Section> sections) {
  const SharedBytes* stored = find_for_decoder(sections, SectionKind::kChatSettings);
  if (stored == nullptr) return {};
  const ChatSettings settings = parse_chat_settings(*stored);
  TextFiles files = {{"generation_config.json", json_text(generation_config(settings))}};
  if (std::string text = chat_template(settings); !text.empty()) {
    files["chat_template.jinja"] = std::move(text);
  }
  if (!settings.start.text.empty()) {
    files["tokenizer_config.json"] = json_text(Json::object({{"bos_token", settings.start.text}}));
  }
  return files;
}

}  // namespace

std::vector<std::string> attached_names(std::span<const Section> sections) {
  std::vector<std::string> names;
  for (const auto& [name, text] : files_of_settings(sections)) names.push_back(name);
  if (find_for_decoder(sections, SectionKind::kDeflatedTokenizer) != nullptr) {
    names.emplace_back(kTokenizerName);
  }
  if (find_for_decoder(sections, SectionKind::kSentencePiece) != nullptr) {
    names.emplace_back(kSentencePieceName);
  }
  return names;
}

std::optional<SharedBytes> read_attached(std::span<const Section> sections, std::string_view name) {
  if (name == kTokenizerName) {
    const SharedBytes* stored = find_for_decoder(sections, SectionKind::kDeflatedTokenizer);
    return stored != nullptr ? std::optional(inflate_tokenizer(*stored)) : std::nullopt;
  }
  if (name == kSentencePieceName) {
    const SharedBytes* stored = find_for_decoder(sections, SectionKind::kSentencePiece);
    if (stored == nullptr) return std::nullopt;
    return SharedBytes::copy_of<std::byte>({ByteReader(*stored).all(), stored->size()});
  }
  const TextFiles files = files_of_settings(sections);
  const auto found = files.find(name);
  if (found == files.end()) return std::nullopt;
  return SharedBytes::copy_of<char>(found->second);
}

}  // namespace neurun::core::litertlm
