// What follows from how many training links each node has: see LinkSplits::CountPopularity.
#pragma once

#include <memory>

#include "engine/link/candidates.h"
#include "engine/link/link_splits.h"
#include "storage/format/block_stream.h"

namespace sluice {

// The bytes of the result of NegativeWeights.
uint64_t NegativeWeightsFootprint(const LinkOptions& options, uint64_t nodes);

// The BatchSpec::negative_weights of a job. Empty if its negatives are uniform over a whole side.
// `candidates` may be null. Throws kInput if no node could be drawn.
Array<uint64_t> NegativeWeights(BufferManager& memory, const LinkSplits& splits,
                                const LinkOptions& options, const Candidates* candidates);

// The bytes of working memory of CountUnseenLinks.
inline constexpr uint64_t kUnseenLinksBytes = MiB(9);

// Counts those of `links` that have an *unseen* end: one that no training link has, and that is
// not among the `given` nodes, whose vectors come from their table.
uint64_t CountUnseenLinks(const Resources& resources, const LinkSplits& splits,
                          const LinkSource& links, Range given);

// Writes every node's vector in order, with zeros for those of unseen nodes.
class SeenVectorsWriter {
 public:
  // `splits` and `writer` outlive this object.
  SeenVectorsWriter(BufferManager& memory, const LinkSplits& splits, size_t dim, Range given,
                    BlockFileWriter& writer)
      : counts_(StreamOf(memory, *splits.popularity(), kLeastStreamBuffer)),
        dim_(dim),
        given_(given),
        writer_(writer) {}

  void Append(std::span<const float> vectors);

 private:
  std::unique_ptr<ByteStream> counts_;
  size_t dim_;
  Range given_;
  NodeId next_ = 0;
  BlockFileWriter& writer_;
};

}  // namespace sluice
