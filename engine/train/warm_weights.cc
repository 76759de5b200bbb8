#include "engine/train/warm_weights.h"

#include <algorithm>
#include <unordered_map>

#include "engine/train/run_folder.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

std::string NameOf(const Schema& schema, uint32_t relation) {
  return schema.relations.empty() ? std::to_string(relation) : schema.relations[relation];
}

void CopyRelations(const Schema& old_schema, const LinkShape& old_shape, const float* from,
                   const Schema& schema, const LinkShape& shape, float* to) {
  std::unordered_map<std::string, uint32_t> known;
  for (uint32_t i = 0; i < std::max(old_shape.relations, 1U); ++i) known[NameOf(old_schema, i)] = i;
  for (uint32_t i = 0; i < std::max(shape.relations, 1U); ++i) {
    const auto found = known.find(NameOf(schema, i));
    if (found == known.end()) continue;
    for (const bool backwards : {true, false}) {
      std::copy_n(from + (size_t{old_shape.RelationRow(found->second, backwards)} * shape.dim),
                  shape.dim, to + (size_t{shape.RelationRow(i, backwards)} * shape.dim));
    }
  }
}

// Returns how many tensors it found.
size_t CopyWeights(const Resources& resources, const RunConfig& config,
                   const StoredDataset& dataset, const Parameters& weights) {
  const Path& run = config.options.init_from;
  const Model old_model = ReadRunConfig(resources.fs, run).MakeModel();
  const Parameters old(resources.memory, old_model.tensors());
  ReadModel(resources.fs, run, old);
  const Model model = config.MakeModel();
  size_t copied = 0;
  for (const TensorSpec& spec : weights.tensors()) {
    const auto found = std::ranges::find(old.tensors(), spec.name, &TensorSpec::name);
    if (found == old.tensors().end()) continue;
    const float* const from = &old.values()[found->floats.begin];
    float* const to = &weights.values()[spec.floats.begin];
    if (&spec - weights.tensors().data() != model.relations()) {
      if (found->shape != spec.shape) continue;
      std::copy_n(from, spec.floats.size(), to);
    } else {
      const LinkShape shape = model.link();
      if (old_model.link().decoder != shape.decoder || old_model.link().dim != shape.dim) continue;
      const HeldSchema held = ReadSchema(resources, dataset.folder(), dataset.manifest());
      CopyRelations(ReadRunSchema(resources, run).schema, old_model.link(), from, held.schema,
                    shape, to);
    }
    ++copied;
  }
  return copied;
}

}  // namespace

void WarmWeights(const Resources& resources, const RunConfig& config, const StoredDataset& dataset,
                 const Parameters& weights) {
  const Path& run = config.options.init_from;
  const size_t copied =
      IsEmbedRun(resources.fs, run) ? 0 : CopyWeights(resources, config, dataset, weights);
  if (copied == 0 && !config.learns()) {
    Fail(ErrorKind::kUsage,
         "{}: has no weights that fit this model; give the same model flags, or for its vectors "
         "--inputs learned or both",
         run.string());
  }
  if (weights.tensors().empty()) return;
  resources.monitor.Notice(fmt::format("{} of the model's {} tensors start from {}", copied,
                                       weights.tensors().size(), run.string()));
}

}  // namespace sluice
