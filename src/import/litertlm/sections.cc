#include "import/litertlm/sections.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/error.h"
#include "import/limits.h"
#include "import/tflite/table.h"

namespace neurun::core::litertlm {
namespace {

using tflite::Table;

constexpr std::string_view kMagic = "LITERTLM";

/// What the file starts with. A FlatBuffer follows it.
struct Preamble {
  std::uint64_t magic;
  std::uint32_t major;
  std::uint32_t minor;
  std::uint32_t patch;
  std::uint32_t padding;
  std::uint64_t header_end;
};

// Slots and codes of the header's schema.
namespace header {
constexpr int kSections = 1, kList = 0;
}
namespace section {
constexpr int kProperties = 0, kBegin = 1, kEnd = 2, kKind = 3;
}
namespace property {
constexpr int kKey = 0, kType = 1, kValue = 2, kContents = 0;
constexpr std::uint8_t kText = 9;
}  // namespace property

SharedBytes range_of(const SharedBytes& bundle, std::uint64_t begin, std::uint64_t end) {
  require(begin <= end && end <= bundle.size(),
          "the file is truncated or damaged: it has {} bytes, but refers to those from {} to {}",
          bundle.size(), begin, end);
  return bundle.slice(begin, end - begin);
}

/// Early bundles have one model, and do not name it.
std::string part_of(const Table& entry) {
  constexpr std::string_view kPrefix = "tf_lite_";
  for (const Table& each : entry.tables(section::kProperties)) {
    if (each.choice(property::kType) != property::kText) continue;
    if (each.string(property::kKey) != "model_type") continue;
    std::string name(each.table(property::kValue).string(property::kContents));
    for (char& letter : name) {
      if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
  }
  return std::string(kDecoderPart);
}

}  // namespace

bool is_bundle(const SharedBytes& bytes) {
  return bytes.size() >= kMagic.size() &&
         std::memcmp(bytes.first(kMagic.size()).data(), kMagic.data(), kMagic.size()) == 0;
}

std::vector<Section> read_sections(const SharedBytes& bundle) {
  Preamble preamble{};
  std::memcpy(&preamble, range_of(bundle, 0, sizeof preamble).data(), sizeof preamble);
  if (preamble.major != 1) {
    fail(ErrorCode::kUnsupported, "the bundle has version {}.{}.{}, and only version 1 is read",
         preamble.major, preamble.minor, preamble.patch);
  }
  const tflite::FlatFile flat(range_of(bundle, sizeof preamble, preamble.header_end));
  const Table list = flat.root().table(header::kSections);
  require(list.count(header::kList) <= limits::kBundleSections,
          "the bundle has {} sections; the limit is {}", list.count(header::kList),
          limits::kBundleSections);
  std::vector<Section> sections;
  for (const Table& entry : list.tables(header::kList)) {
    sections.push_back({SectionKind{entry.choice(section::kKind)}, part_of(entry),
                        range_of(bundle, entry.scalar<std::uint64_t>(section::kBegin),
                                 entry.scalar<std::uint64_t>(section::kEnd))});
  }
  return sections;
}

}  // namespace neurun::core::litertlm
