#include "api/nnapi/support.h"

#include <algorithm>

#include "api/options/backends.h"
#include "api/options/compile.h"
#include "api/options/table.h"
#include "import/nnapi/model_translator.h"

namespace neurun::nnapi {
namespace {

/// Plans as far as placement. Throws if not even the first operation has known shapes.
void withdraw_refused(core::Model translated, std::span<const std::string> backends,
                      std::vector<bool>& supported) {
  Options options;
  options.backends.emplace(backends.begin(), backends.end());
  const core::CompileSettings settings = core::to_settings(core::with_environment(options));
  const core::CompiledModel compiled(std::move(translated), settings);
  const core::Graph& source = compiled.model().graphs[0];
  const auto declared = [&](core::ValueId id) {
    if (!source.type(id).shape.is_concrete()) throw core::NeedsData();
    return core::KnownInput{&source.type(id)};
  };
  const core::Cutting cutting = core::cut_and_rewrite(compiled.model().graphs, 0, 0,
                                                      {declared, nullptr}, compiled.planning());
  for (const core::NodeId id : source.node_ids()) {
    if (id >= cutting.segment.end) supported[source.node(id).origin] = false;
  }

  const auto chosen = std::span(settings.placement.order).first(backends.size());
  for (const core::NodeId id : cutting.graph.node_ids()) {
    const auto refuses = [&](const auto& backend) {
      return backend->refusal(cutting.graph, id).has_value();
    };
    if (std::ranges::all_of(chosen, refuses)) supported[cutting.graph.node(id).origin] = false;
  }
}

}  // namespace

bool has_host_backend(std::span<const std::string> backends) {
  return std::ranges::find_first_of(backends, core::host_backend_names()) != backends.end();
}

std::vector<bool> supported_operations(const Definition& model,
                                       std::span<const std::string> backends) {
  ModelTranslator translator;
  core::Model translated = translator.translate(model, std::vector<Fact>(model.inputs.size()));
  std::vector<bool> supported(model.operations.size(), true);
  for (const auto& [index, error] : translator.refusals()) supported[index] = false;
  if (has_host_backend(backends)) return supported;
  try {
    if (translator.refusals().empty() && translator.needed_inputs().empty()) {
      withdraw_refused(std::move(translated), backends, supported);
      return supported;
    }
  } catch (const core::NeedsData&) {  // NOLINT(bugprone-empty-catch)
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidModel) throw;
  }
  supported.assign(supported.size(), false);
  return supported;
}

}  // namespace neurun::nnapi
