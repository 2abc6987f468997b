#include "neurun/decoder.h"

#include "api/bridge.h"
#include "api/options/compile.h"
#include "decode/driver.h"

namespace neurun {

struct Decoder::Impl {
  core::decode::Driver driver;
};

Decoder::Decoder(const std::string& path, std::optional<std::int64_t> max_tokens,
                 const Options& options)
    : impl_(guarded([&] {
        core::decode::Source source = core::decode::open_source(path);
        return core::with_context(
            [&] { return "cannot decode with " + core::quote(path); },
            [&] {
              auto layout = std::make_shared<core::decode::Layout>(adapt(source, max_tokens));
              const auto open = [&](std::vector<std::vector<core::Resident>> residents) {
                auto model = core::compile(source.model, options, std::move(residents));
                // NOLINTNEXTLINE(modernize-make-unique): a driver cannot be moved.
                return std::unique_ptr<Impl>(new Impl{{std::move(model), layout}});
              };
              auto impl = open(residents_of(*layout, source.model.graphs.size()));
              if (impl->driver.can_reach_cache()) return impl;
              impl.reset();
              return open({});
            });
      })) {}

Decoder::Decoder(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Decoder::Decoder(Decoder&& other) noexcept = default;
Decoder& Decoder::operator=(Decoder&& other) noexcept = default;
Decoder::~Decoder() = default;

Decoder Decoder::clone() const {
  return guarded([&] { return Decoder(std::make_unique<Impl>(*impl_)); });
}

std::span<const float> Decoder::feed(std::span<const std::int32_t> tokens,
                                     const RunOptions& options) {
  return guarded([&] { return impl_->driver.feed(tokens, to_core(options)); });
}

void Decoder::rewind(std::size_t length) { impl_->driver.rewind(length); }

std::span<const std::int32_t> Decoder::tokens() const { return impl_->driver.tokens(); }
std::size_t Decoder::max_tokens() const { return impl_->driver.max_tokens(); }
std::size_t Decoder::vocabulary_size() const { return impl_->driver.vocabulary_size(); }

}  // namespace neurun
