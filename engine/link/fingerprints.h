// Sets of links that mean the same in every data set, and need none to be read.
//
// A link's fingerprint is 48 bits from the ids of its two ends, whichever comes first, above 16
// from its relation's name and its direction. Those 16 are 0 where edges have no relations, and 0
// matches any. So with no relations a link and its reverse are one, and match every triple between
// their ends. Among 2^32 links, one other in 65,536 matches by chance; none that is there is ever
// missed.
#pragma once

#include <memory>

#include "engine/link/end_keys.h"

namespace sluice {

class Fingerprints {
 public:
  // The bytes of working memory, not counting `spare` or what a LinkSource takes.
  static constexpr uint64_t kFootprint = EndKeys::kFootprint + MiB(4);

  // The bytes of scratch space to make a set of `links` links.
  static uint64_t ScratchBytes(const Graph& dataset, uint64_t links, uint64_t spare);

  Fingerprints(const Resources& resources, const Graph& dataset, uint64_t spare);

  // A scratch file of distinct uint64 fingerprints, ascending: those of `links`, and those of the
  // set `also`, which may be null.
  std::unique_ptr<BlockFile> SetOf(const LinkSource& links, const BlockFile* also = nullptr) const;

  // A scratch file of the positions among `links` of those that `set` has, as distinct uint64s,
  // ascending.
  std::unique_ptr<BlockFile> PlacesIn(const BlockFile& set, const LinkSource& links) const;

 private:
  void Scan(const LinkSource& links,
            const std::function<void(uint64_t fingerprint, uint64_t place)>& visit) const;

  const Resources& resources_;
  uint64_t sort_bytes_;
  bool undirected_;
  Array<uint64_t> relation_keys_;  // The hash of each relation's name.
  EndKeys ends_;
};

}  // namespace sluice
