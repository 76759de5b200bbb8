#include "engine/host/link_ids.h"

#include "storage/base/fail.h"
#include "storage/ids/find_node.h"

namespace sluice {
namespace {

ScanShape IdScan(const Graph& dataset, IoBackend io) {
  return ScanShape::Smallest(dataset.info().nodes * sizeof(NodeId), io);
}

}  // namespace

uint64_t LinkIds::Footprint(const Graph& dataset, IoBackend io) {
  const LinkView* const view = dataset.link_view();
  return IdLookup::Footprint(dataset, io, kIdProbes) +
         (view != nullptr ? EndFinder::Footprint(*view) : IdScan(dataset, io).Footprint());
}

LinkIds::LinkIds(const Resources& resources, const Graph& dataset)
    : dataset_(dataset),
      sided_(dataset.link_view() == nullptr && Sides::AreInIds(resources, dataset)),
      lookup_(resources, dataset, kIdProbes) {
  if (dataset.link_view() != nullptr) {
    ends_.emplace(resources.memory, *dataset.link_view());
  } else {
    scanner_.emplace(resources, IdScan(dataset, resources.io), Caching::kNever);
  }
}

NodeId LinkIds::Find(Side end, const std::string& id) {
  if (scanner_) {
    const bool bare = sided_ && !id.starts_with("src:") && !id.starts_with("dst:");
    const std::string prefix = end == Side::kSrc ? "src:" : "dst:";
    return FindNode(dataset_, lookup_, *scanner_, bare ? prefix + id : id);
  }
  EndFinder& ends = ends_.value();  // NOLINT(bugprone-unchecked-optional-access)
  const std::string tagged = EndFinder::Tagged(end, id);
  if (const NodeId node = ends.Find(tagged); node != kNoNode) return node;
  Fail(ErrorKind::kInput, "{} of {}", ends.NotAmong(tagged), dataset_.folder().string());
}

std::vector<ScoredNode> LinkIds::Name(std::span<const portable::Candidate> best, NodeId first) {
  std::vector<ScoredNode> targets;
  while (targets.size() < best.size()) {
    std::vector<NodeId> nodes;
    for (size_t i = targets.size(); i < best.size() && nodes.size() < kIdProbes; ++i)
      nodes.push_back(first + best[i].node);
    lookup_.Lookup(nodes, [&](size_t, std::span<const std::string_view> ids) {
      for (const std::string_view id : ids)
        targets.push_back({std::string(id), best[targets.size()].score});
    });
  }
  return targets;
}

}  // namespace sluice
