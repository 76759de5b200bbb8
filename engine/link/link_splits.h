// The links that a job trains on and those that it holds out, and the graph that is left.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "engine/link/end_keys.h"
#include "net/rpc/calls.h"
#include "sluice/train.h"
#include "storage/ids/sides.h"

namespace sluice {

// The options that decide the splits, unless those come from files. Empty for a job on nodes.
std::optional<LinkChoice> LinkChoiceOf(const TrainOptions& options);

// Gives `sink` the links of a file, and throws if one names a node or a relation that `dataset`
// lacks. The file has the src, relation and dst of each link, as the data set's triples do.
void ScanLinks(BufferManager& memory, const Graph& dataset, const BlockFile& links,
               const TopologyJob::Sink& sink);
void AppendLink(BlockFileWriter& writer, uint32_t id_bytes, const Edge& link);

// The links of such a file, which may be null; or of the stored edges, where an undirected edge is
// one link. The arguments outlive the result.
LinkSource LinksIn(BufferManager& memory, const Graph& dataset, const BlockFile* links);
LinkSource LinksOf(const Resources& resources, const Graph& dataset);

class LinkSplits {
 public:
  // The bytes of working memory that the constructor takes, not counting `spare`.
  static constexpr uint64_t kFootprint = MiB(16);

  // Bounds for a plan, before the splits are made: the most training links, and about how many
  // bytes of scratch space the splits take.
  static uint64_t MostTraining(const DatasetInfo& info) {
    return CeilDiv(info.edges, info.undirected ? 2 : 1);
  }
  static uint64_t ScratchBytes(const Graph& dataset, const LinkChoice& choice);
  // The bytes of scratch space that CountPopularity takes for `links` links.
  static uint64_t PopularityScratchBytes(uint64_t links, uint64_t spare);

  // `listed` are the valid and test links, if they come from files. A link view has its task's.
  LinkSplits(const Resources& resources, const Graph& given, const LinkChoice& choice,
             std::array<std::unique_ptr<BlockFile>, 2> listed = {}, uint64_t spare = 0);

  // The graph that carries messages. It lacks every edge that joins the two ends of a held-out
  // link, in either direction and with any relation. Such an edge is still a link to train on,
  // unless it is that very link or, where edges have no relations, its reverse.
  const Graph& graph() const { return *graph_; }

  // The file of a split's links. Null if the split is empty.
  const BlockFile* file(Split split) const { return files_.at(static_cast<size_t>(split)).get(); }
  uint64_t size(Split split) const {
    return file(split) == nullptr ? 0 : file(split)->bytes() / link_bytes_;
  }
  LinkCounts counts() const {
    return {size(Split::kTrain), size(Split::kValid), size(Split::kTest), hidden_edges_};
  }

  // Every link that is known to be true: those of the splits, and the reverses that none has.
  LinkSource Known(BufferManager& memory, const Graph& dataset) const;
  // Those of them that are in neither the valid nor the test split.
  LinkSource NotHeldOut(BufferManager& memory, const Graph& dataset) const;

  // Makes popularity(): two floats for each node, which count the training links into it and out of
  // it. An undirected link goes both ways.
  void CountPopularity(const Resources& resources, const Graph& dataset, uint64_t spare);
  const BlockFile* popularity() const { return popularity_.get(); }

  // The graph's two sides. Null unless it is bipartite.
  const Sides* sides() const { return sides_.get(); }

 private:
  void Draw(const Resources& resources, const Graph& dataset, const LinkChoice& choice,
            uint64_t spare);
  std::unique_ptr<BlockFile> SortHeldOut(const Resources& resources, const Graph& dataset) const;
  void Separate(const Resources& resources, const Graph& dataset, const BlockFile& held_out,
                bool withholds_reverses);
  void Keep(Split split, std::shared_ptr<const BlockFile> file);

  uint64_t link_bytes_;
  std::unique_ptr<Graph> graph_;
  std::array<std::shared_ptr<const BlockFile>, 3> files_;
  std::unique_ptr<BlockFile> withheld_;  // Edges that are only the reverse of a held-out link.
  std::unique_ptr<BlockFile> popularity_;
  std::unique_ptr<Sides> sides_;
  uint64_t hidden_edges_ = 0;
};

}  // namespace sluice
