// The links that a job trains on and those that it holds out, and the graph that is left.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "net/rpc/calls.h"
#include "sluice/train.h"
#include "storage/import/topology.h"

namespace sluice {

// What decides the splits, unless they come from files. Nothing for a job on nodes.
std::optional<LinkChoice> LinkChoiceOf(const TrainOptions& options);

// Gives `sink` those of a file of links that are below `nodes` and `relations`, or throws. Such a
// file has the src, relation and dst of each, as the data set's triples do.
void ScanLinks(BufferManager& memory, const StoredDataset& dataset, const BlockFile& links,
               const TopologyJob::Sink& sink);
void AppendLink(BlockFileWriter& writer, uint32_t id_bytes, const Edge& link);

class LinkSplits {
 public:
  // The working memory of the constructor, at the least.
  static constexpr uint64_t kFootprint = MiB(16);

  // At most, and roughly, before they are made.
  static uint64_t MostTraining(const DatasetInfo& info) {
    return CeilDiv(info.edges, info.undirected ? 2 : 1);
  }
  static uint64_t ScratchBytes(const Manifest& manifest, const LinkChoice& choice);

  // `listed` are the valid and test links, if they come from files. From now on `dataset` lacks
  // every edge that joins the two ends of a held-out link, in either direction and with any
  // relation. Such an edge is still a link to train on, unless it is that very link.
  LinkSplits(const Resources& resources, StoredDataset& dataset, const LinkChoice& choice,
             std::array<std::unique_ptr<BlockFile>, 2> listed = {});

  // Null if the split is empty.
  const BlockFile* file(Split split) const { return files_.at(static_cast<size_t>(split)); }
  uint64_t size(Split split) const {
    return file(split) == nullptr ? 0 : file(split)->bytes() / link_bytes_;
  }
  LinkCounts counts() const {
    return {size(Split::kTrain), size(Split::kValid), size(Split::kTest), hidden_edges_};
  }

 private:
  void Draw(const Resources& resources, const StoredDataset& dataset, const LinkChoice& choice);
  std::unique_ptr<BlockFile> SortHeldOut(const Resources& resources,
                                         const StoredDataset& dataset) const;
  void Separate(const Resources& resources, StoredDataset& dataset, const BlockFile& held_out);
  void Keep(Split split, std::unique_ptr<BlockFile> file);

  uint64_t link_bytes_;
  std::array<std::unique_ptr<BlockFile>, 3> owned_;
  std::array<const BlockFile*, 3> files_{};
  uint64_t hidden_edges_ = 0;
};

}  // namespace sluice
