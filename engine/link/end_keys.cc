// Ids that count the nodes are hashed as they come. Other keys are looked up in memory if they fit,
// and are otherwise joined to the links by two sorts, so the time stays near linear at any budget.
#include "engine/link/end_keys.h"

#include <array>
#include <charconv>

#include "storage/base/keyed_random.h"
#include "storage/dataset/link_view.h"
#include "storage/ids/id_finder.h"
#include "storage/ids/id_key.h"
#include "storage/ids/id_order.h"
#include "storage/ids/ordinals.h"
#include "storage/ids/stored_ids.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kLeastKeyBytes = MiB(3);
constexpr int kHalfBits = 64;

bool IdsCountNodes(const Graph& dataset) {
  return dataset.info().id_kind == IdKind::kRow && !HasRanks(dataset);
}

bool KeysFit(const DatasetInfo& info, uint64_t spare) {
  return info.nodes * sizeof(uint64_t) <= kLeastKeyBytes + spare;
}

uint64_t KeyOfNumber(uint64_t id) {
  std::array<char, 20> text{};
  return IdKey({text.data(), std::to_chars(text.begin(), text.end(), id).ptr});
}

WideKey Halves(uint64_t high, uint64_t low) { return (WideKey{high} << kHalfBits) | low; }

std::unique_ptr<BlockFile> LowHalves(const Resources& resources, ExternalSorter<WideKey>& sorter) {
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  sorter.Finish([&](std::span<const WideKey> pairs) {
    for (const WideKey pair : pairs) writer.AppendValue(static_cast<uint64_t>(pair));
  });
  return writer.FinishAndOpen();
}

// A user and an item may have one id, so the keys of a second type are mixed once more.
std::unique_ptr<BlockFile> KeysOfView(const Resources& resources, const LinkView& view) {
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  const auto append = [&](const NodeSet& set, bool second) {
    IdFinder ids(resources.memory, set);
    for (NodeId node = 0; node < set.count; ++node) {
      const uint64_t key = IdKey(ids.IdOf(node));
      writer.AppendValue(second ? RandomKey(key).bits() : key);
    }
  };
  append(view.src, /*second=*/false);
  if (view.two_types()) append(view.dst, /*second=*/true);
  return writer.FinishAndOpen();
}

// Calls fresh(end, node) for each end that differs from the same end of the link before, and then
// done(link).
template <typename Fresh, typename Done>
void ForFreshEnds(const LinkSource& links, const Fresh& fresh, const Done& done) {
  Edge last{kNoNode, kNoNode};
  links([&](std::span<const Edge> some) {
    for (const Edge& link : some) {
      if (link.src != last.src) fresh(0, link.src);
      if (link.dst != last.dst) fresh(1, link.dst);
      done(last = link);
    }
  });
}

}  // namespace

uint64_t EndKeys::ScratchBytes(const Graph& dataset, uint64_t links, uint64_t spare) {
  const DatasetInfo& info = dataset.info();
  if (IdsCountNodes(dataset)) return 0;
  const uint64_t sorted = KeysFit(info, spare) ? 0 : links + std::min(links, info.nodes);
  // A merge of many runs holds them twice, while the join's second sort fills.
  return (info.nodes * sizeof(uint64_t)) +
         (std::max(3 * sorted, HasRanks(dataset) ? 2 * info.nodes : 0) * sizeof(WideKey));
}

EndKeys::EndKeys(const Resources& resources, const Graph& dataset, uint64_t spare)
    : resources_(resources),
      sort_bytes_((kLeastKeyBytes + spare) / 2),
      first_id_(dataset.ids().first) {
  const DatasetInfo& info = dataset.info();
  if (IdsCountNodes(dataset)) return;
  const LinkView* const view = dataset.link_view();
  stored_ = view == nullptr ? KeysByNode(dataset) : KeysOfView(resources, *view);
  if (!KeysFit(info, spare)) return;
  resident_ = resources.memory.AllocateArray<uint64_t>(info.nodes, "the keys of ids");
  StreamOf(resources.memory, *stored_, kLeastStreamBuffer)
      ->Read(std::as_writable_bytes(resident_.span()));
  stored_.reset();
}

std::unique_ptr<BlockFile> EndKeys::KeysByNode(const Graph& dataset) const {
  const uint64_t count = dataset.info().nodes;
  IdCursor ids(resources_.memory, dataset.ids());
  if (!HasRanks(dataset)) {
    BlockFileWriter writer(resources_, kLeastStreamBuffer);
    for (NodeId node = 0; node < count; ++node) writer.AppendValue(IdKey(ids.IdOf(node)));
    return writer.FinishAndOpen();
  }
  NodesInIdOrder nodes(resources_.memory, dataset);
  ExternalSorter<WideKey> by_node(resources_, sort_bytes_, count);
  for (uint64_t rank = 0; rank < count; ++rank)
    by_node.Add(Halves(nodes.Next(), IdKey(ids.IdOf(rank))));
  return LowHalves(resources_, by_node);
}

// Returns a scratch file with the key of each fresh end, in the links' order.
std::unique_ptr<BlockFile> EndKeys::Join(const LinkSource& links) const {
  ExternalSorter<WideKey> by_node(resources_, sort_bytes_, UINT32_MAX);
  uint64_t places = 0;
  ForFreshEnds(
      links, [&](size_t, NodeId node) { by_node.Add(Halves(node, places++)); }, [](const Edge&) {});
  ExternalSorter<WideKey> by_place(resources_, sort_bytes_, places);
  const auto keys = StreamOf(resources_.memory, *stored_, kLeastStreamBuffer);
  NodeId read = 0;
  uint64_t key = 0;
  by_node.Finish([&](std::span<const WideKey> pairs) {
    for (const WideKey pair : pairs) {
      for (; read <= pair >> kHalfBits; ++read) keys->ReadValue(key);
      by_place.Add(Halves(static_cast<uint64_t>(pair), key));
    }
  });
  return LowHalves(resources_, by_place);
}

void EndKeys::Scan(const LinkSource& links, const Visitor& visit) const {
  const auto joined = stored_ ? Join(links) : nullptr;
  const auto stream = joined ? StreamOf(resources_.memory, *joined, kLeastStreamBuffer) : nullptr;
  std::array<uint64_t, 2> keys{};
  const auto find = [&](size_t end, NodeId node) {
    if (stream) {
      stream->ReadValue(keys[end]);
    } else {
      keys[end] = resident_.size() > 0 ? resident_[node] : KeyOfNumber(first_id_ + node);
    }
  };
  ForFreshEnds(links, find, [&](const Edge& link) { visit(link, keys[0], keys[1]); });
}

}  // namespace sluice
