// Held-out links are sorted as the stored edges are, in both directions. One merge of the two then
// gives the training links and the graph for messages, in bounded memory.
#include "engine/link/link_splits.h"

#include <algorithm>

#include "engine/train/options.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kBufferBytes = KiB(256);
constexpr uint64_t kSortBytes = MiB(8);
constexpr uint32_t kTurnedRound =
    UINT32_MAX;  // In place of a relation: only its ends are a link's.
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

}  // namespace

std::optional<LinkChoice> LinkChoiceOf(const TrainOptions& options) {
  if (options.task != Task::kLink) return std::nullopt;
  const std::vector<double>& ratio = options.link.split_ratio;
  return ratio.empty() ? LinkChoice{} : LinkChoice{ratio[1], ratio[2], options.seed};
}

void ScanLinks(BufferManager& memory, const StoredDataset& dataset, const BlockFile& links,
               const TopologyJob::Sink& sink) {
  const DatasetInfo& info = dataset.info();
  const auto stream = StreamOf(memory, links, kBufferBytes);
  std::array<Edge, 1024> edges;
  std::array<uint64_t, 3 * edges.size()> values;
  while (const size_t count = ReadIds(*stream, dataset.manifest().id_bytes, values).size() / 3) {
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

uint64_t LinkSplits::ScratchBytes(const Manifest& manifest, const LinkChoice& choice) {
  const DatasetInfo& info = manifest.info;
  const uint64_t held_out = info.valid_triples + info.test_triples +
                            static_cast<uint64_t>(static_cast<double>(MostTraining(info)) *
                                                  (choice.valid_share + choice.test_share));
  return (held_out * 4 * sizeof(WideKey)) + (MostTraining(info) * 3 * manifest.id_bytes) +
         (info.nodes * sizeof(uint64_t)) + (info.edges * (manifest.id_bytes + sizeof(float)));
}

LinkSplits::LinkSplits(const Resources& resources, StoredDataset& dataset, const LinkChoice& choice,
                       std::array<std::unique_ptr<BlockFile>, 2> listed)
    : link_bytes_(uint64_t{3} * dataset.manifest().id_bytes) {
  const DatasetInfo& info = dataset.info();
  Keep(Split::kValid, std::move(listed[0]));
  Keep(Split::kTest, std::move(listed[1]));
  if (info.valid_triples > 0)
    files_[static_cast<size_t>(Split::kValid)] = &dataset.file(kValidTriplesFile);
  if (info.test_triples > 0)
    files_[static_cast<size_t>(Split::kTest)] = &dataset.file(kTestTriplesFile);
  if (choice.valid_share + choice.test_share > 0) Draw(resources, dataset, choice);
  Separate(resources, dataset, *SortHeldOut(resources, dataset));
}

void LinkSplits::Keep(Split split, std::unique_ptr<BlockFile> file) {
  if (!file || file->bytes() == 0) return;
  files_.at(static_cast<size_t>(split)) = file.get();
  owned_.at(static_cast<size_t>(split)) = std::move(file);
}

// By the two ends, whichever comes first, so that all the links between them go together.
void LinkSplits::Draw(const Resources& resources, const StoredDataset& dataset,
                      const LinkChoice& choice) {
  const DatasetInfo& info = dataset.info();
  const RandomKey key = RunKeys(choice.seed).EdgeSplit();
  BlockFileWriter valid(resources, kBufferBytes);
  BlockFileWriter test(resources, kBufferBytes);
  uint64_t done = 0;
  ScanEdges(resources, dataset, EdgeValueOf(info), [&](std::span<const Edge> edges) {
    resources.monitor.Report({"holding links out", "edges", done += edges.size(), info.edges});
    for (const Edge& edge : edges) {
      const auto [low, high] = std::minmax(edge.src, edge.dst);
      const double draw = RandomStream(key.With(low).With(high)).Unit();
      if (!IsLink(info, edge) || draw >= choice.valid_share + choice.test_share) continue;
      AppendLink(draw < choice.valid_share ? valid : test, link_bytes_ / 3, LinkOf(info, edge));
    }
  });
  Keep(Split::kValid, valid.FinishAndOpen());
  Keep(Split::kTest, test.FinishAndOpen());
}

std::unique_ptr<BlockFile> LinkSplits::SortHeldOut(const Resources& resources,
                                                   const StoredDataset& dataset) const {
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

void LinkSplits::Separate(const Resources& resources, StoredDataset& dataset,
                          const BlockFile& held_out) {
  const DatasetInfo& info = dataset.info();
  const auto stream = StreamOf(resources.memory, held_out, kBufferBytes);
  constexpr WideKey kNoKey = ~WideKey{0};
  WideKey passed = kNoKey;
  WideKey next = kNoKey;
  stream->ReadValue(next);
  BlockFileWriter training(resources, kBufferBytes);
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
        if (next != key && IsLink(info, edge)) AppendLink(training, link_bytes_ / 3, link);
        const bool hidden =
            (next ^ key) >> kRelationBits == 0 || (passed ^ key) >> kRelationBits == 0;
        if (hidden) ++hidden_edges_;
        if (!hidden) kept.push_back(edge);
      }
      sink(kept);
    });
  };
  ReplaceEdges(resources, {.value = EdgeValueOf(info), .produce = produce}, /*in_order=*/true,
               dataset);
  Keep(Split::kTrain, training.FinishAndOpen());
}

}  // namespace sluice
