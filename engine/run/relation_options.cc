#include "engine/run/relation_options.h"

#include "engine/sample/reverses.h"
#include "storage/base/fail.h"
#include "storage/format/option_table.h"

namespace sluice {
namespace {

// R-GCN's product is as wide as its bases together. Relations that are no more than this many get a
// matrix each.
constexpr uint32_t kUsualTripleBases = 4;

// The option that keeps relations out of the messages, as an error names it. Empty if none does.
std::string ObstacleToRelations(const TrainOptions& options) {
  const ModelOptions& model = options.model;
  if (options.task != Task::kLink) return "--task node; it goes with --task link";
  if (model.experimental_layer) return "an experimental layer";
  if (model.kind != ModelKind::kSage && model.kind != ModelKind::kGcn)
    return fmt::format("--model {}; use sage or gcn", Name(model.kind));
  if (options.cluster.fetch == Fetch::kSums) return "--fetch sums; use --fetch rows";
  return {};
}

}  // namespace

void ResolveRelations(TrainOptions& options, const DatasetInfo& info) {
  ModelOptions& model = options.model;
  RefuseIf(model.relations == true && info.relations == 0,
           "--relations goes with a data set of triples");
  model.relations = model.relations.value_or(false);
  const bool has_bases = model.relations == true && model.kind == ModelKind::kGcn;
  RefuseIf(model.bases && !has_bases,
           "--bases goes with --model gcn, on a typed data set or with --relations");
  if (!has_bases || model.bases) return;
  const bool few = MessageRelations(info.relations, info.undirected) <= kUsualTripleBases;
  model.bases = few ? 0 : kUsualTripleBases;
}

void CheckRelations(const TrainOptions& options) {
  if (options.model.relations != true) return;
  if (const std::string obstacle = ObstacleToRelations(options); !obstacle.empty())
    Fail(ErrorKind::kUsage, "--relations does not combine with {}", obstacle);
}

}  // namespace sluice
