#include "engine/link/popularity.h"

#include <array>

#include "engine/table/vectors.h"
#include "storage/base/fail.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

using LinksInAndOut = std::array<float, 2>;

bool WeighsNegatives(const LinkOptions& options) {
  return options.negatives_by == NegativesBy::kPopularity || !options.candidates.empty();
}

// Says whether nodes are seen. They must not descend.
class SeenCursor {
 public:
  SeenCursor(BufferManager& memory, const LinkSplits& splits)
      : counts_(StreamOf(memory, *splits.popularity(), kLeastStreamBuffer)) {}

  bool IsSeen(NodeId node) {
    for (; read_ <= node; ++read_) counts_->ReadValue(links_);
    return !IsZero(links_);
  }

 private:
  std::unique_ptr<ByteStream> counts_;
  NodeId read_ = 0;
  LinksInAndOut links_{};
};

}  // namespace

uint64_t NegativeWeightsFootprint(const LinkOptions& options, uint64_t nodes) {
  return WeighsNegatives(options) ? ChargeFor<uint64_t>(nodes + 1) : 0;
}

Array<uint64_t> NegativeWeights(BufferManager& memory, const LinkSplits& splits,
                                const LinkOptions& options, const Candidates* candidates) {
  if (!WeighsNegatives(options)) return {};
  const uint64_t nodes = splits.graph().info().nodes;
  const Sides* const sides = splits.sides();
  const bool by_links = options.negatives_by == NegativesBy::kPopularity;
  auto sums = memory.AllocateArray<uint64_t>(nodes + 1, "the weights of negatives");
  const auto counts = StreamOf(memory, *splits.popularity(), kLeastStreamBuffer);
  sums[0] = 0;
  for (NodeId node = 0; node < nodes; ++node) {
    LinksInAndOut links{};
    counts->ReadValue(links);
    const bool drawn = (sides == nullptr || sides->SideOf(node) == Side::kDst) &&
                       (candidates == nullptr || candidates->Has(node));
    const uint64_t weight = by_links ? static_cast<uint64_t>(links[0]) : 1;
    sums[node + 1] = sums[node] + (drawn ? weight : 0);
  }
  if (sums[nodes] == 0) {
    Fail(ErrorKind::kInput,
         "{}: none of these nodes is the destination of a training link; list some that are",
         options.candidates.string());
  }
  return sums;
}

// One sort brings the links to their sources' counts, and a second to their destinations'.
uint64_t CountUnseenLinks(const Resources& resources, const LinkSplits& splits,
                          const LinkSource& links, Range given) {
  const auto is_given = [&](NodeId node) { return node >= given.begin && node < given.end; };
  ExternalSorter<WideKey> by_src(resources, MiB(4), UINT32_MAX);
  links([&](std::span<const Edge> some) {
    for (const Edge& link : some) by_src.Add((WideKey{link.src} << 64) | link.dst);
  });
  uint64_t unseen = 0;
  ExternalSorter<uint64_t> by_dst(resources, MiB(4), UINT32_MAX);
  SeenCursor sources(resources.memory, splits);
  by_src.Finish([&](std::span<const WideKey> keys) {
    for (const WideKey key : keys) {
      if (const auto src = static_cast<NodeId>(key >> 64); sources.IsSeen(src) || is_given(src)) {
        by_dst.Add(static_cast<NodeId>(key));
      } else {
        ++unseen;
      }
    }
  });
  SeenCursor destinations(resources.memory, splits);
  by_dst.Finish([&](std::span<const NodeId> nodes) {
    for (const NodeId node : nodes) unseen += destinations.IsSeen(node) || is_given(node) ? 0 : 1;
  });
  return unseen;
}

void SeenVectorsWriter::Append(std::span<const float> vectors) {
  for (; !vectors.empty(); vectors = vectors.subspan(dim_), ++next_) {
    LinksInAndOut links{};
    counts_->ReadValue(links);
    if (!IsZero(links) || (next_ >= given_.begin && next_ < given_.end)) {
      writer_.AppendValues(vectors.first(dim_));
      continue;
    }
    for (size_t column = 0; column < dim_; ++column) writer_.AppendValue(0.0F);
  }
}

}  // namespace sluice
