#include "import/foreign.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"

namespace neurun::core {
namespace {

struct Magic {
  std::size_t offset;
  std::string_view bytes;
  std::string_view meaning;
};

constexpr std::string_view kWebPage = "a web page; the download probably failed";
constexpr std::array<Magic, 16> kMagics = {{
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the model with `git lfs pull`"},
    {0, "\x89HDF\r\n", "an HDF5 (Keras) file; convert it with tf.lite.TFLiteConverter"},
    {0, "<!DOCTYPE", kWebPage},
    {0, "<!doctype", kWebPage},
    {0, "<html", kWebPage},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {257, "ustar", "a tar archive; unpack it first"},
    {0, "PK\x03\x04", "a zip archive"},
    {4, "ORTM", "ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x89PNG", "a PNG picture"},
    {0, "\xff\xd8\xff", "a JPEG picture"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint"},
    {8, "{\"", "a safetensors file"},
    {0, "{", "JSON"},
}};

std::string_view guess_format(std::string_view text) {
  const std::string_view trimmed =
      text.substr(std::min(text.find_first_not_of("\r\n "), text.size()));
  for (const Magic& magic : kMagics) {
    const std::string_view rest =
        magic.offset == 0 ? trimmed : text.substr(std::min(magic.offset, text.size()));
    if (rest.starts_with(magic.bytes)) return magic.meaning;
  }
  return {};
}

}  // namespace

void refuse_foreign_file(const SharedBytes& bytes, std::string_view formats) {
  constexpr std::size_t kHeaderSize = 8;
  constexpr std::size_t kSampleSize = 512;
  require(bytes.size() != 0, "the file is empty");
  require(bytes.size() >= kHeaderSize, "the file is truncated: it has only {} bytes", bytes.size());
  const std::string_view guess =
      guess_format({reinterpret_cast<const char*>(bytes.first(kSampleSize).data()),
                    std::min(bytes.size(), kSampleSize)});
  fail(ErrorCode::kInvalidModel, "this is not a {} model: {}{}", formats,
       guess.empty() ? "it starts as none of them do" : "it looks like ", guess);
}

}  // namespace neurun::core
