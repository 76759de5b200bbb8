#include "engine/host/open_loader.h"

#include <algorithm>

#include "engine/run/options.h"
#include "storage/base/machine.h"

namespace sluice {
namespace {

// A loader's plan fills its budget, so stacks and small objects need room of their own.
constexpr uint64_t kUncountedBytes = MiB(3);

EngineOptions WithLoaderMemory(EngineOptions options) {
  if (options.memory == 0) options.memory = RoundDown(FreeMemory() / 4, MiB(1));
  return options;
}

Graph OpenForLoader(const Resources& resources, const Path& folder, bool typed) {
  Graph dataset(resources, folder);
  if (dataset.typed() == typed) return dataset;
  Fail(ErrorKind::kUsage, "{}: was imported {} a schema, so open it with a {}", folder.string(),
       typed ? "without" : "from", typed ? "NeighbourLoader" : "TypedLoader");
}

}  // namespace

LoaderInputs::LoaderInputs(const Path& folder, bool typed, const LoaderOptions& options,
                           const EngineOptions& resources, const Hooks& hooks)
    : own_(WithLoaderMemory(resources), hooks),
      graph_(OpenForLoader(own_.resources, folder, typed)),
      list_(graph_, options) {
  if (!typed) CheckFanout(options.fanout);
  CheckBatchSize(options.batch_size);
}

uint64_t LoaderInputs::UncountedBytes() const { return kUncountedBytes + list_.ListBytes(); }

std::vector<std::string> LoaderInputs::IdsIn(IdLookup& lookup, NodeSetId set,
                                             std::span<const int64_t> nodes) const {
  std::vector<std::string> ids;
  for (size_t first = 0; first < nodes.size(); first += kIdsAtOnce) {
    const auto part = nodes.subspan(first, std::min(kIdsAtOnce, nodes.size() - first));
    const std::vector<NodeId> some(part.begin(), part.end());
    if (std::ranges::max(some) >= graph_.nodes(set).count) {
      Fail(ErrorKind::kInput, "{}: has no node {}", graph_.folder().string(),
           static_cast<int64_t>(std::ranges::max(some)));
    }
    lookup.Lookup(some, [&](size_t, std::span<const std::string_view> found) {
      ids.insert(ids.end(), found.begin(), found.end());
    });
  }
  return ids;
}

}  // namespace sluice
