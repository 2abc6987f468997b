#include "decode/source.h"

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "import/load.h"
#include "passes/passes.h"

namespace neurun::core::decode {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

/// Null if there is no such file.
Json read_settings(const fs::path& path) {
  constexpr std::size_t kLargest = std::size_t{16} << 20U;
  if (!is_file(path)) return {};
  const SharedBytes file = File::open(path);
  require(file.size() <= kLargest, "{} has {} bytes; the limit is {}", quote(path.native()),
          file.size(), kLargest);
  std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  try {
    return Json::parse(text, nullptr, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    fail(ErrorCode::kInvalidModel, "{} is not valid JSON: {}", quote(path.native()),
         quote(error.what()));
  }
}

const Json& member(const Json& object, const char* key) {
  static const Json kMissing;
  const auto found = object.find(key);
  return found != object.end() ? *found : kMissing;
}

/// The first of these that is a positive integer.
std::optional<std::int64_t> count_at(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const Json& number = member(object, key);
    if (number.is_number_integer() && number.get<std::int64_t>() > 0)
      return number.get<std::int64_t>();
  }
  return std::nullopt;
}

Hints hints_from_genai(const Json& model) {
  const Json& decoder = member(model, "decoder");
  return {.key_heads = count_at(decoder, {"num_key_value_heads"}),
          .head_size = count_at(decoder, {"head_size"}),
          .context = count_at(model, {"context_length"})};
}

Hints hints_from_transformers(const Json& config) {
  return {.key_heads = count_at(config, {"num_key_value_heads"}),
          .head_size = count_at(config, {"head_dim"}),
          .context = count_at(config, {"max_position_embeddings", "n_positions"})};
}

fs::path model_in(const fs::path& folder, const Json& genai) {
  if (const Json& named = member(member(genai, "decoder"), "filename"); named.is_string()) {
    const fs::path name = fs::path(named.get<std::string>()).lexically_normal();
    require(name.is_relative() && !name.empty() && *name.begin() != "..",
            "genai_config.json names {}, which is outside its folder", quote(name.native()));
    return folder / name;
  }
  constexpr std::array kUsualNames{"model.onnx", "decoder_model_merged.onnx", "onnx/model.onnx",
                                   "onnx/decoder_model_merged.onnx"};
  for (const char* name : kUsualNames) {
    if (is_file(folder / name)) return folder / name;
  }
  std::vector<fs::path> models;
  std::error_code unreadable;
  for (const fs::path& path : fs::directory_iterator(folder, unreadable)) {
    const fs::path kind = path.extension();
    const bool is_hidden = path.filename().native().starts_with('.');
    if (!is_hidden && (kind == ".onnx" || kind == ".tflite" || kind == ".litertlm"))
      models.push_back(path);
  }
  if (models.size() != 1) {
    fail(ErrorCode::kInvalidArgument,
         "{} holds {} .onnx, .tflite or .litertlm files: give the path of one",
         quote(folder.native()), models.size());
  }
  return models.front();
}

}  // namespace

Source open_source(const std::string& path) {
  std::error_code unreadable;  // load_model() says why.
  const bool is_folder = fs::is_directory(path, unreadable);
  const fs::path folder = is_folder ? fs::path(path) : fs::path(path).parent_path();
  const Json settings = read_settings(folder / "genai_config.json");
  const Json& genai = member(settings, "model");
  Source source{.model = load_model(is_folder ? model_in(folder, genai).native() : path),
                .hints = hints_from_genai(genai)};
  // A composite may hold the operation that writes a cache.
  inline_calls(source.model);
  // A model with signatures describes itself, and may lie beside another's files.
  if (!source.model.signatures.empty()) {
    source.hints = {};
  } else if (genai.is_null()) {
    const bool is_nested = !is_file(folder / "config.json") && folder.filename() == "onnx";
    source.hints = hints_from_transformers(
        read_settings((is_nested ? folder.parent_path() : folder) / "config.json"));
  }
  return source;
}

}  // namespace neurun::core::decode
