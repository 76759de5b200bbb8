#include "engine/partition/graph_scan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace sluice::partition {
namespace {

// The most that any pass touches at neighbours: a label, a cluster's size and a part.
constexpr uint64_t kFastBytesPerNode = (2 * sizeof(Node)) + sizeof(Part);

}  // namespace

uint64_t GraphScan::PickFootprint(const Sizes& sizes, const std::vector<uint32_t>& around,
                                  bool by_label, uint64_t stretch) {
  if (sizes.nodes <= sizes.batch_nodes() || (around.empty() && !by_label)) return 0;
  const uint64_t links = sizes.WindowLinks(stretch);
  const uint64_t neighbours = std::min(links, sizes.nodes);
  uint64_t bytes = BufferManager::Charge(links * sizes.link_bytes()) + Selection::Footprint(links) +
                   PagedArray::kTransferBytes;
  for (const uint32_t bits : around) bytes += PagedArray::PickedFootprint(neighbours, bits);
  if (!by_label) return bytes;
  const uint64_t labels = neighbours + sizes.WindowNodes(stretch);
  return bytes + Selection::Footprint(labels) + PagedArray::PickedFootprint(labels, kBitsOf<Node>);
}

GraphScan::GraphScan(WeightedGraph& graph, std::span<const std::byte> lists,
                     std::span<std::byte> spare, const Pass& pass, const Visitor& visit)
    : graph_(graph),
      job_(graph.pager().job()),
      sizes_(LevelSizes(job_, graph.level())),
      lists_(lists),
      spare_(spare),
      pass_(pass),
      visit_(visit),
      held_(pass.own),
      picks_(!AreResident(pass.around) || !AreResident(pass.by_label)) {
  held_.insert(held_.end(), pass.around.begin(), pass.around.end());
  Uses all = held_;
  all.push_back(Reads(graph.offsets()));
  const auto is_wanted = [&](Use use) { return use.array == pass.wanted; };
  if (pass.wanted != nullptr && std::ranges::none_of(all, is_wanted)) {
    all.push_back(Reads(*pass.wanted));
  }
  if (!picks_ && AreResident(all)) return;

  std::vector<uint32_t> around;
  for (const Use use : pass.around) {
    if (!use.array->resident()) around.push_back(use.array->bits());
  }
  const uint64_t stretch = graph.pager().Stretch([&](uint64_t batches) {
    uint64_t bytes = PickFootprint(sizes_, around, !AreResident(pass.by_label), batches);
    for (const Use use : all) {
      if (use.array->resident()) continue;
      bytes += PagedArray::Footprint(sizes_.WindowNodes(batches), use.array->bits());
    }
    return bytes;
  });
  most_nodes_ = sizes_.WindowNodes(stretch);
  if (!picks_) return;
  most_links_ = sizes_.WindowLinks(stretch);
  job_.resources.monitor.NoticeOnce(
      fmt::format("partitioning is paging its tables of nodes, which is much slower; they stay "
                  "resident if --memory is about {} above the least, which --dry-run prints",
                  FormatBytes(kFastBytesPerNode * job_.sizes.nodes)));
}

void GraphScan::Run() {
  const NodeMarks* const wanted = pass_.wanted;
  while (begin_ < sizes_.nodes) {
    const Range reach{begin_, std::min(begin_ + most_nodes_, sizes_.nodes)};
    if (wanted != nullptr) wanted->Hold(reach);
    if (wanted != nullptr && wanted->Next(reach.begin, reach.end) == reach.end) {
      begin_ = reach.end;
      continue;
    }
    graph_.offsets().Hold(reach);
    CutWindow(reach);
    VisitWindow();
    begin_ = ends_.back();
  }
  graph_.offsets().Release(/*changed=*/false);
  if (wanted != nullptr) wanted->Release(/*changed=*/false);
}

// The last node from `begin` to `end` inclusive whose list starts no later than `link`.
Node GraphScan::LastNodeUpTo(Node begin, Node end, uint64_t link) const {
  const std::span<const uint64_t> offsets = graph_.offsets()[Range{begin, uint64_t{end} + 1}];
  return begin + (std::ranges::upper_bound(offsets, link) - offsets.begin()) - 1;
}

Batch GraphScan::BatchOf(Node begin, Node end, const std::byte* lists, uint64_t first_link) const {
  return {.begin = begin,
          .end = end,
          .wanted = pass_.wanted,
          .offsets = &graph_.offsets()[begin],
          .words = reinterpret_cast<const uint32_t*>(lists),
          .first_link = first_link,
          .weighted = sizes_.weighted,
          .dense = wanted_ > uint64_t{ends_.back() - begin_} / 4 * 3};
}

// A batch ends where a chunk of the file does, so that it is visited where it was read. A list that
// crosses that line is a batch by itself, and one that is longer than a batch is a window too.
void GraphScan::CutWindow(Range reach) {
  const uint64_t chunk_links = sizes_.grain.batch_links * sizeof(Node) / sizes_.link_bytes();
  ends_.clear();
  for (Node begin = reach.begin; begin < reach.end; begin = ends_.back()) {
    const Node limit = std::min(begin + sizes_.batch_nodes(), sizes_.nodes);
    const Node known = std::min<uint64_t>(limit, reach.end);
    const uint64_t chunk_end = RoundDown(offset(begin), chunk_links) + chunk_links;
    const Node end = std::max(LastNodeUpTo(begin, known, chunk_end), begin + 1);
    const bool is_long = graph_.degree(begin) > sizes_.grain.batch_links;
    const bool may_go_on = end == known && known < limit;
    if (!ends_.empty() && (is_long || may_go_on || offset(end) - offset(begin_) > most_links_)) {
      return;
    }
    ends_.push_back(end);
    if (is_long) return;
  }
}

void GraphScan::VisitWindow() {
  const Range nodes{begin_, ends_.back()};
  const Range links{offset(nodes.begin), offset(nodes.end)};
  wanted_ = pass_.wanted != nullptr ? pass_.wanted->CountAround(nodes) : nodes.size();
  next_ = BatchOf(nodes.begin, nodes.end, nullptr, 0).Next(nodes.begin);
  if (next_ == nodes.end) return;
  for (const Use use : held_) use.array->Hold(nodes);
  if (graph_.degree(begin_) > sizes_.grain.batch_links) {
    VisitLongList();
  } else if (!picks_) {
    Read([&](Range some, const std::byte* lists) { Visit(some, lists); });
  } else {
    const uint64_t size = sizes_.link_bytes();
    const Array<std::byte> window = job_.NewArray<std::byte>(links.size() * size);
    Read([&](Range some, const std::byte* lists) {
      const Range both{std::max(some.begin, links.begin), std::min(some.end, links.end)};
      if (both.begin >= both.end) return;
      std::memcpy(&window[(both.begin - links.begin) * size],
                  lists + ((both.begin - some.begin) * size), both.size() * size);
    });
    Pick(BatchOf(nodes.begin, nodes.end, window.data(), links.begin), links.size(), std::nullopt);
    Visit(links, window.data());
  }
  PutBack();
  for (const Use use : held_) use.array->Release(use.changes_held);
}

void GraphScan::VisitLongList() {
  Batch batch = BatchOf(begin_, begin_ + 1, spare_.data(), offset(begin_));
  const List::Loader loader = [&](size_t first) {
    const uint64_t links = std::min(batch.links() - first, sizes_.grain.batch_links);
    job_.scanner.Read(*graph_.level().lists, (batch.first_link + first) * sizes_.link_bytes(),
                      spare_.first(links * sizes_.link_bytes()));
    const List piece(batch.words, links, sizes_.weighted);
    PutBack();
    if (picks_) Pick(batch, links, piece);
    return piece;
  };
  batch.loader = &loader;
  batch.dense = false;
  visit_(batch);
}

// Hands over runs of links, in ascending order, that cover the wanted lists of the window.
void GraphScan::Read(const std::function<void(Range, const std::byte*)>& take) {
  if (!lists_.empty()) return take({0, sizes_.links}, lists_.data());
  const uint64_t size = sizes_.link_bytes();
  const Node end = ends_.back();
  const Range bytes{offset(begin_) * size, offset(end) * size};
  // Where a block holds several wanted lists on average, few would be spared.
  const bool all = pass_.wanted == nullptr || wanted_ > 4 * CeilDiv(bytes.size(), kBlockBytes);
  BlockSet blocks = all ? BlockSet(bytes) : BlockSet(job_.resources.memory, bytes);
  const Batch window = BatchOf(begin_, end, nullptr, 0);
  for (Node node = next_; !all && node < end; node = window.Next(node + 1)) {
    blocks.Add(offset(node) * size, graph_.degree(node) * size);
  }
  job_.scanner.Scan(*graph_.level().lists, blocks, [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      take({piece.offset / size, piece.end() / size}, piece.bytes.data());
    }
  });
}

// Visits the wanted lists that end within `links`, and keeps the start of one that goes on.
void GraphScan::Visit(Range links, const std::byte* lists) {
  const uint64_t size = sizes_.link_bytes();
  const Batch window = BatchOf(begin_, ends_.back(), nullptr, 0);
  const auto emit = [&](Node end, const std::byte* words, uint64_t first_link) {
    job_.resources.monitor.CheckStop();
    visit_(BatchOf(next_, end, words, first_link));
    next_ = window.Next(end);
  };
  while (next_ < window.end && offset(next_) < links.end) {
    const Range list{offset(next_), offset(next_ + 1)};
    if (list.begin >= links.begin && list.end <= links.end) {
      const Node batch_end = *std::ranges::upper_bound(ends_, next_);
      emit(LastNodeUpTo(next_, batch_end, links.end), lists, links.begin);
      continue;
    }
    const Range both{std::max(list.begin, links.begin), std::min(list.end, links.end)};
    std::memcpy(&spare_[(both.begin - list.begin) * size],
                lists + ((both.begin - links.begin) * size), both.size() * size);
    if (list.end > links.end) return;
    emit(next_ + 1, spare_.data(), list.begin);
  }
}

// Picks what the `links` of `window` lead to, or those of `piece` if its one list is long.
void GraphScan::Pick(const Batch& window, uint64_t links, const std::optional<List>& piece) {
  Selection& neighbours = neighbours_.emplace(job_, links);
  for (Node node = window.Next(window.begin); node < window.end; node = window.Next(node + 1)) {
    piece.value_or(window[node]).ForEach([&](Node other, uint32_t) { neighbours.Add(other); });
  }
  neighbours.Seal();
  for (const Use use : pass_.around) use.array->Pick(neighbours);
  if (AreResident(pass_.by_label)) return;
  const NodeArray<Node>& label_of = *pass_.labels;
  Selection& labels = labels_.emplace(job_, neighbours.nodes().size() + window.end - window.begin);
  for (const Node node : neighbours.nodes()) labels.Add(label_of[node]);
  for (Node node = window.begin; node < window.end; ++node) labels.Add(label_of[node]);
  labels.Seal();
  for (const Use use : pass_.by_label) use.array->Pick(labels);
}

void GraphScan::PutBack() {
  if (!neighbours_) return;
  for (const Use use : pass_.around) use.array->PutBack(use.changes_picked);
  for (const Use use : pass_.by_label) use.array->PutBack(use.changes_picked);
  neighbours_.reset();
  labels_.reset();
}

}  // namespace sluice::partition
