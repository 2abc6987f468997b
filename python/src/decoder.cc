#include "decoder.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "arrays.h"
#include "neurun/decoder.h"
#include "running.h"

namespace neurun::python {
namespace {

/// A decoder that refuses a second caller while it runs without the GIL.
class GuardedDecoder {
 public:
  explicit GuardedDecoder(Decoder decoder) : decoder_(std::move(decoder)) {}

  [[nodiscard]] Decoder& idle() {
    if (busy_.is_set())
      throw std::runtime_error("this decoder is running: give each thread its own clone()");
    return decoder_;
  }

  nb::object feed(const std::vector<std::int32_t>& tokens, std::optional<double> timeout) {
    Decoder& decoder = idle();
    const BusyMark::Scope busy(busy_);
    const auto deadline = deadline_after(timeout);
    std::span<const float> logits;
    without_gil([&](Interrupter& signals) {
      logits = decoder.feed(tokens, {.deadline = deadline, .interrupter = &signals});
    });
    const std::array shape{std::ssize(logits)};
    return logits_type_.to_array(
        {.dtype = DType::kFloat32, .shape = shape, .bytes = std::as_bytes(logits)});
  }

  /// They never change, so they need no guard.
  [[nodiscard]] std::size_t max_tokens() const { return decoder_.max_tokens(); }
  [[nodiscard]] std::size_t vocabulary_size() const { return decoder_.vocabulary_size(); }

 private:
  Decoder decoder_;
  ArrayType logits_type_{DType::kFloat32};
  BusyMark busy_;
};

}  // namespace

void bind_decoder(nb::module_& module) {
  nb::class_<GuardedDecoder>(module, "Decoder")
      .def(
          "__init__",
          [](GuardedDecoder* self, const nb::bytes& path, std::optional<std::int64_t> max_tokens,
             const Options& options) {
            const std::string name(path.c_str(), path.size());
            std::optional<Decoder> opened;
            without_gil(
                [&](Interrupter& /*unused*/) { opened.emplace(name, max_tokens, options); });
            new (self) GuardedDecoder(std::move(opened).value());
          },
          nb::arg("path"), nb::arg("max_tokens").none(), nb::arg("options"))
      .def("clone",
           [](GuardedDecoder& self) {
             return std::make_unique<GuardedDecoder>(self.idle().clone());
           })
      .def("feed", &GuardedDecoder::feed, nb::arg("tokens"), nb::arg("timeout").none())
      .def("rewind", [](GuardedDecoder& self, std::size_t length) { self.idle().rewind(length); })
      .def("tokens",
           [](GuardedDecoder& self) {
             const std::span<const std::int32_t> tokens = self.idle().tokens();
             return std::vector(tokens.begin(), tokens.end());
           })
      .def("max_tokens", &GuardedDecoder::max_tokens)
      .def("vocabulary_size", &GuardedDecoder::vocabulary_size);
}

}  // namespace neurun::python
