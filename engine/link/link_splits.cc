// Held-out links are sorted as the stored edges are, in both directions. One merge of the two then
// gives the training links and the graph for messages, in bounded memory.
#include "engine/link/link_splits.h"

#include <algorithm>

#include "engine/link/task_links.h"
#include "engine/run/run_keys.h"
#include "engine/sample/reverses.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kBufferBytes = KiB(256);
constexpr uint64_t kSortBytes = MiB(8);
// Stands for the relation of a held-out link's reverse, of which only the two ends matter.
constexpr uint32_t kTurnedRound = UINT32_MAX;
constexpr int kRelationBits = 32;

WideKey KeyOf(NodeId src, NodeId dst, uint32_t relation) {
  return (WideKey{dst} << 80) | (WideKey{src} << kRelationBits) | relation;
}

bool IsLink(const DatasetInfo& info, const Edge& edge) {
  return !info.undirected || edge.src <= edge.dst;
}

Edge LinkOf(const DatasetInfo& info, const Edge& edge) {
  return {edge.src, edge.dst, info.relations > 0 ? edge.value : 0};
}

std::unique_ptr<BlockFile> FileOfTask(const Resources& resources, const Graph& view, Split split) {
  BlockFileWriter writer(resources, kBufferBytes);
  LinksOfTask(resources.memory, view, split)([&](std::span<const Edge> links) {
    for (const Edge& link : links) AppendLink(writer, view.id_bytes(), link);
  });
  return writer.FinishAndOpen();
}

}  // namespace

std::optional<LinkChoice> LinkChoiceOf(const TrainOptions& options) {
  if (options.task != Task::kLink) return std::nullopt;
  const std::vector<double>& ratio = options.link.split_ratio;
  LinkChoice choice = ratio.empty() ? LinkChoice{} : LinkChoice{ratio[1], ratio[2], options.seed};
  choice.format_1 = options.link.split_by == SplitBy::kNodeNumbers;
  return choice;
}

void ScanLinks(BufferManager& memory, const Graph& dataset, const BlockFile& links,
               const TopologyJob::Sink& sink) {
  const DatasetInfo& info = dataset.info();
  const auto stream = StreamOf(memory, links, kBufferBytes);
  std::array<Edge, 1024> edges;
  std::array<uint64_t, 3 * edges.size()> values;
  while (const size_t count = ReadIds(*stream, dataset.id_bytes(), values).size() / 3) {
    for (size_t i = 0; i < count; ++i) {
      const uint64_t* const link = &values[3 * i];
      if (std::max(link[0], link[2]) >= info.nodes || link[1] >= std::max(info.relations, 1U))
        FailOutOfRange(links);
      edges[i] = {link[0], link[2], static_cast<uint32_t>(link[1])};
    }
    sink(std::span(edges).first(count));
  }
}

void AppendLink(BlockFileWriter& writer, uint32_t id_bytes, const Edge& link) {
  const auto append = [&]<typename Id>(Id /*type*/) {
    writer.AppendValue(
        std::array{static_cast<Id>(link.src), Id{link.value}, static_cast<Id>(link.dst)});
  };
  id_bytes == sizeof(uint32_t) ? append(uint32_t{}) : append(uint64_t{});
}

LinkSource LinksIn(BufferManager& memory, const Graph& dataset, const BlockFile* links) {
  return [&memory, &dataset, links](const TopologyJob::Sink& sink) {
    if (links != nullptr) ScanLinks(memory, dataset, *links, sink);
  };
}

LinkSource LinksOf(const Resources& resources, const Graph& dataset) {
  return [&resources, &dataset](const TopologyJob::Sink& sink) {
    const DatasetInfo& info = dataset.info();
    const EdgeValue value = info.relations > 0 ? EdgeValue::kRelation : EdgeValue::kNone;
    std::vector<Edge> links;
    uint64_t done = 0;
    ScanEdges(resources, dataset, value, [&](std::span<const Edge> edges) {
      resources.monitor.Report({"hashing links", "edges", done += edges.size(), info.edges});
      links.clear();
      std::ranges::copy_if(edges, std::back_inserter(links),
                           [&](const Edge& edge) { return IsLink(info, edge); });
      sink(links);
    });
  };
}

uint64_t LinkSplits::ScratchBytes(const Graph& dataset, const LinkChoice& choice) {
  const DatasetInfo& info = dataset.info();
  const uint64_t held_out = info.valid_triples + info.test_triples +
                            static_cast<uint64_t>(static_cast<double>(MostTraining(info)) *
                                                  (choice.valid_share + choice.test_share));
  const uint64_t of_view = dataset.link_view() == nullptr
                               ? 0
                               : SortScratchBytes(info.edges * sizeof(WideKey), kSortBytes) +
                                     ReversesBound(dataset).bytes;
  return of_view + (held_out * 4 * sizeof(WideKey)) +
         (MostTraining(info) * 3 * dataset.id_bytes()) + (info.nodes * sizeof(uint64_t)) +
         (info.edges * (dataset.id_bytes() + sizeof(float)));
}

uint64_t LinkSplits::PopularityScratchBytes(uint64_t links, uint64_t spare) {
  return SortScratchBytes(2 * links * sizeof(uint64_t), kSortBytes + spare);
}

LinkSplits::LinkSplits(const Resources& resources, const Graph& given, const LinkChoice& choice,
                       std::array<std::unique_ptr<BlockFile>, 2> listed, uint64_t spare)
    : link_bytes_(uint64_t{3} * given.id_bytes()) {
  const bool is_view = given.link_view() != nullptr;
  const Graph dataset = is_view ? WithTrainingLinks(resources, given, spare) : given;
  if (is_view)
    listed = {FileOfTask(resources, given, Split::kValid),
              FileOfTask(resources, given, Split::kTest)};
  const DatasetInfo& info = dataset.info();
  Keep(Split::kValid, std::move(listed[0]));
  Keep(Split::kTest, std::move(listed[1]));
  Keep(Split::kValid, dataset.edges().valid_triples.stored);
  Keep(Split::kTest, dataset.edges().test_triples.stored);
  if (choice.valid_share + choice.test_share > 0) Draw(resources, dataset, choice, spare);
  Separate(resources, dataset, *SortHeldOut(resources, dataset),
           /*withholds_reverses=*/info.relations == 0 && !choice.format_1);
  if (!choice.format_1) sides_ = Sides::Of(resources, dataset);
}

LinkSource LinkSplits::Known(BufferManager& memory, const Graph& dataset) const {
  return [this, &memory, &dataset](const TopologyJob::Sink& sink) {
    for (const auto& links : files_) LinksIn(memory, dataset, links.get())(sink);
    LinksIn(memory, dataset, withheld_.get())(sink);
  };
}

LinkSource LinkSplits::NotHeldOut(BufferManager& memory, const Graph& dataset) const {
  return [this, &memory, &dataset](const TopologyJob::Sink& sink) {
    LinksIn(memory, dataset, file(Split::kTrain))(sink);
    LinksIn(memory, dataset, withheld_.get())(sink);
  };
}

void LinkSplits::CountPopularity(const Resources& resources, const Graph& dataset, uint64_t spare) {
  ExternalSorter<uint64_t> sorter(resources, kSortBytes + spare, 2 * size(Split::kTrain));
  LinksIn(resources.memory, dataset, file(Split::kTrain))([&](std::span<const Edge> links) {
    for (const Edge& link : links) {
      sorter.Add(2 * link.dst);
      sorter.Add((2 * link.src) + 1);
    }
  });
  BlockFileWriter writer(resources, kBufferBytes);
  NodeId node = 0;
  std::array<uint64_t, 2> counts{};
  const auto move_to = [&](NodeId next) {
    for (; node < next; ++node, counts = {}) {
      if (dataset.info().undirected) counts.fill(counts[0] + counts[1]);
      writer.AppendValue(std::array{static_cast<float>(counts[0]), static_cast<float>(counts[1])});
    }
  };
  sorter.Finish([&](std::span<const uint64_t> ends) {
    for (const uint64_t end : ends) {
      move_to(end / 2);
      ++counts[end % 2];
    }
  });
  move_to(dataset.info().nodes);
  popularity_ = writer.FinishAndOpen();
}

void LinkSplits::Keep(Split split, std::shared_ptr<const BlockFile> file) {
  if (file && file->bytes() > 0) files_.at(static_cast<size_t>(split)) = std::move(file);
}

// Draws each link's split by its two ends, whichever comes first, so that all the links between two
// nodes share a split.
void LinkSplits::Draw(const Resources& resources, const Graph& dataset, const LinkChoice& choice,
                      uint64_t spare) {
  const RandomKey key = RunKeys(choice.seed).EdgeSplit();
  BlockFileWriter valid(resources, kBufferBytes);
  BlockFileWriter test(resources, kBufferBytes);
  // A link task's model is served, so validation must not take a node's only links from it. It
  // takes a link only once both ends have one that trains.
  const bool spares = dataset.link_view() != nullptr;
  const auto trains = resources.memory.AllocateArray<uint8_t>(
      spares ? CeilDiv(dataset.info().nodes, 8) : 0, "the nodes that train");
  std::ranges::fill(trains, 0);
  const auto lacks_link = [&](NodeId node) { return ((trains[node / 8] >> (node % 8)) & 1) == 0; };
  const auto deal = [&](const Edge& link, uint64_t src_key, uint64_t dst_key) {
    const auto [low, high] = std::minmax(src_key, dst_key);
    const double draw = RandomStream(key.With(low).With(high)).Unit();
    const bool validates = draw < choice.valid_share;
    if (draw < choice.valid_share + choice.test_share &&
        !(spares && validates && (lacks_link(link.src) || lacks_link(link.dst)))) {
      AppendLink(validates ? valid : test, link_bytes_ / 3, link);
    } else if (spares) {
      for (const NodeId node : {link.src, link.dst}) trains[node / 8] |= 1 << (node % 8);
    }
  };
  if (choice.format_1) {
    LinksOf(resources, dataset)([&](std::span<const Edge> links) {
      for (const Edge& link : links) deal(link, link.src, link.dst);
    });
  } else {
    EndKeys(resources, dataset, spare).Scan(LinksOf(resources, dataset), deal);
  }
  Keep(Split::kValid, valid.FinishAndOpen());
  Keep(Split::kTest, test.FinishAndOpen());
}

std::unique_ptr<BlockFile> LinkSplits::SortHeldOut(const Resources& resources,
                                                   const Graph& dataset) const {
  ExternalSorter<WideKey> sorter(resources, kSortBytes,
                                 2 * (size(Split::kValid) + size(Split::kTest)) + 1);
  const bool undirected = dataset.info().undirected;
  for (const Split split : {Split::kValid, Split::kTest}) {
    if (file(split) == nullptr) continue;
    ScanLinks(resources.memory, dataset, *file(split), [&](std::span<const Edge> links) {
      for (const Edge& link : links) {
        sorter.Add(KeyOf(link.src, link.dst, link.value));
        sorter.Add(KeyOf(link.dst, link.src, undirected ? link.value : kTurnedRound));
      }
    });
  }
  BlockFileWriter writer(resources, kBufferBytes);
  sorter.Finish([&](std::span<const WideKey> keys) { writer.AppendValues(keys); });
  return writer.FinishAndOpen();
}

void LinkSplits::Separate(const Resources& resources, const Graph& dataset,
                          const BlockFile& held_out, bool withholds_reverses) {
  const DatasetInfo& info = dataset.info();
  const auto stream = StreamOf(resources.memory, held_out, kBufferBytes);
  constexpr WideKey kNoKey = ~WideKey{0};
  WideKey passed = kNoKey;
  WideKey next = kNoKey;
  stream->ReadValue(next);
  BlockFileWriter training(resources, kBufferBytes);
  BlockFileWriter withheld(resources, kBufferBytes);
  uint64_t done = 0;
  const auto produce = [&](const TopologyJob::Sink& sink) {
    std::vector<Edge> kept;
    ScanEdges(resources, dataset, EdgeValueOf(info), [&](std::span<const Edge> edges) {
      resources.monitor.Report({"listing links", "edges", done += edges.size(), info.edges});
      kept.clear();
      for (const Edge& edge : edges) {
        const Edge link = LinkOf(info, edge);
        const WideKey key = KeyOf(link.src, link.dst, link.value);
        while (next < key) {
          passed = std::exchange(next, kNoKey);
          stream->ReadValue(next);
        }
        const bool hidden =
            (next ^ key) >> kRelationBits == 0 || (passed ^ key) >> kRelationBits == 0;
        if (next != key && IsLink(info, edge))
          AppendLink(hidden && withholds_reverses ? withheld : training, link_bytes_ / 3, link);
        if (hidden) ++hidden_edges_;
        if (!hidden) kept.push_back(edge);
      }
      sink(kept);
    });
  };
  graph_ = std::make_unique<Graph>(WithOtherEdges(
      resources, dataset, {.value = EdgeValueOf(info), .produce = produce}, /*in_order=*/true));
  Keep(Split::kTrain, training.FinishAndOpen());
  withheld_ = withheld.FinishAndOpen();
}

}  // namespace sluice
