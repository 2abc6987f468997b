#include "backends/gpu/lowering/transfers.h"

#include <kernel_library.h>

namespace neurun::core::gpu {
namespace {

/// Between the arena and memory that has the declared type, which is the first argument.
Launch transfer_kernel(Source source, const Tensor& outer, const Tensor& inner, bool uploads,
                       Index count) {
  const Index width = kVectorBytes / outer.element.size;
  source.buffer(outer.argument);
  source.define("WIDTH", width);
  for (const auto& [name, elements] : {std::pair{"vector", width}, {"element", 1}}) {
    source.line("DEVICE void move_{}(PARAMETERS, uint i) {{", name);
    source.line("  {} values[{}];", outer.element.computed, elements);
    source.load(uploads ? outer : inner, elements, "values", "i");
    source.store(uploads ? inner : outer, elements, "values", "i");
    source.add("}");
  }
  source.include(library::transfer);
  return std::move(source).launch_over(count, width);
}

}  // namespace

Recipe lower_transfer(const TransferRequest& request, const Target& target, Programs& programs) {
  const bool uploads = request.kind == TransferKind::kUpload;
  const std::size_t bytes = request.type.bytes();
  Recipe recipe{.name = uploads ? "upload" : "download",
                .staging = {uploads ? Staging::Use::kUpload : Staging::Use::kDownload, bytes}};
  const Argument port{Argument::Kind::kPort, uploads ? 1U : 0U};
  const bool converts = target.relaxed && request.type.dtype == DType::kFloat32;
  const auto kernel_for = [&](const Argument& outer) {
    const Element moved = size_of(request.type.dtype) < 4 ? *element_of(DType::kUInt8) : kI32;
    const Element declared = converts ? kF32 : moved;
    return transfer_kernel({target.abilities, programs}, {outer, declared},
                           {port, converts ? kF16 : moved}, uploads,
                           static_cast<Index>(bytes) / declared.size);
  };
  if (target.abilities.maps_host_memory) {
    recipe.launches = {kernel_for({Argument::Kind::kStaging})};
    return recipe;
  }
  const Argument landing = converts ? Argument{Argument::Kind::kScratch} : port;
  recipe.launches = {
      {.kind = uploads ? Operation::Kind::kWrite : Operation::Kind::kRead, .arguments = {landing}}};
  if (converts) {
    recipe.scratch_bytes = bytes;
    recipe.launches.insert(uploads ? recipe.launches.end() : recipe.launches.begin(),
                           kernel_for(landing));
  }
  return recipe;
}

}  // namespace neurun::core::gpu
