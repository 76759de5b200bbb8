// The links that each source's list should have, and the running sums behind Recall@K and NDCG@K.
// recall.h defines the scores.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/kernels/portable/rank.h"
#include "sluice/links.h"
#include "storage/base/keyed_random.h"
#include "storage/dataset/column.h"
#include "storage/format/block_stream.h"
#include "storage/sort/key_sort.h"

namespace sluice {

// The length of the lists, which serves the usual K of 20 and that of --hits.
size_t RecallListLength(const LinkOptions& options);

// Up to `most` of `count` links or sources, or all if `most` is 0. It is the same in every run.
class EvenSample {
 public:
  EvenSample(uint64_t count, uint64_t most)
      : size_(most == 0 ? count : std::min(count, most)), order_(count, RandomKey(0)) {}

  uint64_t size() const { return size_; }
  bool Has(uint64_t index) const { return order_(index) < size_; }

 private:
  uint64_t size_;
  RandomPermutation order_;
};

// The distinct held-out links in a scratch file, by source and then by destination.
struct WantedLinks {
  static constexpr uint64_t kSortBytes = MiB(8);

  // Takes a link that is held out, or one that is known already and so is never wanted.
  using Add = std::function<void(NodeId src, NodeId dst, bool held_out)>;

  // `produce` adds up to `most` links.
  WantedLinks(const Resources& resources, uint64_t most,
              const std::function<void(const Add&)>& produce);

  std::unique_ptr<BlockFile> file;
  uint64_t sources = 0;
};

// Walks the wanted links of one source after another.
class WantedCursor {
 public:
  WantedCursor(BufferManager& memory, const WantedLinks& wanted)
      : stream_(StreamOf(memory, *wanted.file, kLeastStreamBuffer)),
        more_(stream_->ReadValue(next_)) {}

  // The first source that has not been passed. There must be one.
  NodeId source() const { return static_cast<NodeId>(next_ >> 64); }

  // Passes all the sources up to `last`, and calls visit(dst) for that one's links.
  template <typename Visit>
  void Pass(NodeId last, const Visit& visit) {
    for (; more_ && source() <= last; more_ = stream_->ReadValue(next_)) {
      if (source() == last) visit(static_cast<NodeId>(next_));
    }
  }

  // Passes the first source that has not been, and returns it.
  NodeId PassOne() {
    const NodeId first = source();
    Pass(first, [](NodeId) {});
    return first;
  }

 private:
  std::unique_ptr<ByteStream> stream_;
  WideKey next_ = 0;
  bool more_;
};

class RecallSums {
 public:
  explicit RecallSums(const LinkOptions& options);

  // Scores one source's list. Sources come in ascending order.
  void Add(NodeId source, std::span<const portable::Candidate> list, WantedCursor& wanted);

  std::span<double> sums() { return sums_; }
  std::map<std::string, double> Means() const;

 private:
  std::vector<uint32_t> cutoffs_;
  std::vector<double> sums_;  // The sources, and then the recall and the NDCG at each cut-off.
  std::vector<std::pair<NodeId, size_t>> by_node_;  // One list's nodes, with their places.
  std::vector<size_t> hits_;                        // The places of that list's hits.
};

}  // namespace sluice
