#include "storage/ids/sides.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "storage/base/fail.h"
#include "storage/dataset/link_view.h"
#include "storage/dataset/schema.h"
#include "storage/ids/ordinals.h"
#include "storage/ids/stored_ids.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

std::optional<Side> SideNamedBy(std::string_view id) {
  if (id.starts_with("src:")) return Side::kSrc;
  return id.starts_with("dst:") ? std::optional(Side::kDst) : std::nullopt;
}

// The ordinal that starts each run of ids, laid out as Sides::starts_ is but for its last entry.
// Each length of id adds at most two. Empty if an id names no side.
std::vector<uint64_t> RunsOfOrdinals(const Resources& resources, const Graph& dataset) {
  if (dataset.info().id_kind != IdKind::kText || dataset.link_view() != nullptr) return {};
  IdCursor ids(resources.memory, dataset.ids());
  std::vector<uint64_t> starts = {0};
  for (uint64_t ordinal = 0; ordinal < dataset.info().nodes; ++ordinal) {
    const std::optional<Side> side = SideNamedBy(ids.IdOf(ordinal));
    if (!side) return {};
    if (static_cast<size_t>(*side) == starts.size() % 2) starts.push_back(ordinal);
  }
  return starts;
}

// As RunsOfOrdinals, for ids that say nothing of their sides.
std::vector<uint64_t> RecordedRuns(const Resources& resources, const Graph& dataset) {
  if (const LinkView* const view = dataset.link_view())
    return view->two_types() ? std::vector<uint64_t>{0, view->first_dst} : std::vector<uint64_t>();
  const HeldSchema held = ReadSchema(resources, dataset);
  const Schema& schema = held.schema;
  if (schema.two_sided && schema.side_starts.empty()) {
    Fail(ErrorKind::kInput,
         "{}: its edges join two kinds of node, which their ids do not tell apart; import it with "
         "--bipartite, or with --same-nodes if any node may link to any other",
         dataset.folder().string());
  }
  if (schema.two_sided && schema.side_starts.back() >= dataset.info().nodes)
    FailOutOfRange(dataset.schema().file());
  return schema.side_starts;
}

// Calls visit(node) for the first node of each run but run 0.
template <typename Visit>
void ForRunsOfNodes(BufferManager& memory, const Graph& dataset,
                    std::span<const uint64_t> runs_of_ordinals, const Visit& visit) {
  if (!HasRanks(dataset)) {
    std::ranges::for_each(runs_of_ordinals.subspan(1), visit);
    return;
  }
  const auto ordinals = StreamOf(memory, dataset.ids().ordinals.file(), kLeastStreamBuffer);
  size_t side = 0;
  for (NodeId node = 0; node < dataset.info().nodes; ++node) {
    uint64_t ordinal = 0;
    ReadIds(*ordinals, dataset.id_bytes(), {&ordinal, 1});
    const size_t run =
        std::ranges::upper_bound(runs_of_ordinals, ordinal) - runs_of_ordinals.begin() - 1;
    if (std::exchange(side, run % 2) != run % 2) visit(node);
  }
}

}  // namespace

uint64_t Sides::Footprint(const Graph& dataset) {
  const DatasetInfo& info = dataset.info();
  const uint64_t in_part = std::max<uint64_t>(uint64_t{2} * dataset.ids().longest,
                                              dataset.schema().readable() ? kMaxSideRuns : 0);
  const uint64_t runs =
      std::min(info.nodes, in_part * std::max(info.parts, 1U) * (uint64_t{info.appends} + 1)) + 4;
  return ChargeFor<NodeId>(runs) + (2 * ChargeFor<uint64_t>(runs / 2));
}

bool Sides::AreInIds(const Resources& resources, const Graph& dataset) {
  return !RunsOfOrdinals(resources, dataset).empty();
}

std::unique_ptr<Sides> Sides::Of(const Resources& resources, const Graph& dataset) {
  std::vector<uint64_t> runs_of_ordinals = RunsOfOrdinals(resources, dataset);
  if (runs_of_ordinals.empty()) runs_of_ordinals = RecordedRuns(resources, dataset);
  if (runs_of_ordinals.empty()) return nullptr;
  BufferManager& memory = resources.memory;
  size_t runs = 1;
  ForRunsOfNodes(memory, dataset, runs_of_ordinals, [&](NodeId) { ++runs; });

  auto sides = std::make_unique<Sides>();
  const Array<NodeId>& starts = sides->starts_ = memory.AllocateArray<NodeId>(runs + 1, "sides");
  starts[0] = 0;
  size_t filled = 1;
  ForRunsOfNodes(memory, dataset, runs_of_ordinals, [&](NodeId node) { starts[filled++] = node; });
  starts[runs] = dataset.info().nodes;
  for (size_t side = 0; side < 2; ++side) {
    const Array<uint64_t>& before = sides->before_.at(side) =
        memory.AllocateArray<uint64_t>(((runs + 1 - side) / 2) + 1, "sides");
    before[0] = 0;
    for (size_t run = side; run < runs; run += 2)
      before[(run / 2) + 1] = before[run / 2] + starts[run + 1] - starts[run];
    if (before.span().back() == 0) return nullptr;
  }
  return sides;
}

size_t Sides::RunOf(NodeId node) const {
  return std::ranges::upper_bound(starts_, node) - starts_.begin() - 1;
}

NodeId Sides::NodeAt(Side side, uint64_t index) const {
  const Array<uint64_t>& before = before_.at(static_cast<size_t>(side));
  const size_t own_run = std::ranges::upper_bound(before, index) - before.begin() - 1;
  return starts_[(2 * own_run) + static_cast<size_t>(side)] + index - before[own_run];
}

}  // namespace sluice
