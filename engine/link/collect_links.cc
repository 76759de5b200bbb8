#include "engine/link/collect_links.h"

#include <set>

#include "engine/link/link_splits.h"
#include "engine/run/run_folder.h"
#include "engine/run/run_results.h"

namespace sluice {
namespace {

static_assert(kCollectWarmLinksBytes >= LinkSplits::kFootprint + MiB(4));

void Add(const Resources& resources, const Graph& dataset, const LinkSource& links,
         TrainedLinks& trained) {
  trained.set = Fingerprints(resources, dataset, SpareMemory(resources.memory))
                    .SetOf(links, trained.set.get());
}

// Links that the run held out by files count as trained on, since those files may have changed.
void AddThoseOf(const Resources& resources, const Path& run, const RunOrigin& origin,
                const Graph& at_hand, TrainedLinks& trained) {
  const Path& folder =
      at_hand.info().digest == origin.dataset_digest ? at_hand.folder() : origin.dataset;
  if (!HoldsDataset(resources.fs, folder, origin.dataset_digest)) {
    trained.unknown = run;
    return;
  }
  const Graph dataset(resources, folder, Portion::kGraph);
  const std::optional<LinkChoice> held_out =
      origin.training ? LinkChoiceOf(*origin.training) : std::nullopt;
  if (!held_out) {
    Add(resources, dataset, LinksOf(resources, dataset), trained);
    return;
  }
  const LinkSplits splits(resources, dataset, *held_out, {}, SpareMemory(resources.memory));
  Add(resources, dataset, LinksIn(resources.memory, dataset, splits.file(Split::kTrain)), trained);
}

// Works out the links of a run that has no record of them, and so was started from none that has
// one. If the folder of its parent has a record now, or leads in a circle, another run has taken
// that folder.
TrainedLinks WorkOut(const Resources& resources, Path run, const Graph& at_hand) {
  TrainedLinks trained;
  for (std::set<Path> visited = {run};;) {
    const RunOrigin origin = ReadRunOrigin(resources.fs, run);
    if (!origin.training || TrainsOnEdges(*origin.training))
      AddThoseOf(resources, run, origin, at_hand, trained);
    if (origin.parent.empty()) return trained;
    run = origin.parent;
    if (!IsRunFolder(resources.fs, run) || TrainedLinks::KeptBy(resources.fs, run) ||
        !visited.insert(run).second) {
      trained.unknown = run;
      return trained;
    }
  }
}

}  // namespace

TrainedLinks CollectTrainedLinks(const Resources& resources, const Graph& dataset,
                                 const LinkSource& links, const Path& parent) {
  TrainedLinks trained;
  if (!parent.empty()) {
    std::optional<TrainedLinks> kept = TrainedLinks::Read(resources, parent);
    trained = kept ? std::move(*kept) : WorkOut(resources, parent, dataset);
  }
  if (links) Add(resources, dataset, links, trained);
  return trained;
}

}  // namespace sluice
