// The links of the valid or the test split, and which of them count towards its scores.
#pragma once

#include <memory>
#include <vector>

#include "engine/link/link_splits.h"

namespace sluice {

class HeldOut {
 public:
  using Visitor = std::function<void(const Edge& link, bool scored)>;

  // `links` is null for an empty split. The arguments outlive this object.
  HeldOut(BufferManager& memory, const Graph& dataset, const BlockFile* links, uint64_t size)
      : memory_(memory), all_(LinksIn(memory, dataset, links)), size_(size), scored_(size) {}

  // Stops scoring the links at `places`, a file from Fingerprints::PlacesIn. Returns how many of
  // them were scored until now.
  uint64_t LeaveOut(std::unique_ptr<BlockFile> places);

  uint64_t size() const { return size_; }
  uint64_t scored() const { return scored_; }

  const LinkSource& all() const { return all_; }
  LinkSource Scored() const;
  // Those that the first LeaveOut with any places took. There must have been one.
  LinkSource FirstLeftOut() const;
  void Scan(const Visitor& visit) const;

 private:
  BufferManager& memory_;
  LinkSource all_;
  uint64_t size_;
  uint64_t scored_;
  std::vector<std::unique_ptr<BlockFile>> left_out_;
};

}  // namespace sluice
