// The memory of one step, which reads files and writes files.
//
// A step's footprint is what it needs with every array paged, and stops growing once the graph is
// larger than a batch. Whatever else is free is its *room*. Room makes arrays resident, and what is
// left of it widens the windows through which the others are seen.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "engine/partition/paged_array.h"

namespace sluice::partition {

class Pager {
 public:
  // The least memory of arrays whose entries have `bits`, and of Sweep and Pick on them.
  static uint64_t Footprint(const Sizes& sizes, const std::vector<uint32_t>& bits);
  // The share of Footprint that is for Pick.
  static uint64_t PickFootprint(const Sizes& sizes, uint64_t stretch = 1);

  // Keeps every array resident. The caller has planned for them.
  explicit Pager(const Job& job) : job_(job), sizes_(job.sizes), room_(0), pages_(false) {}
  // For a step on a graph of `sizes` that has not yet allocated any of its `footprint`.
  Pager(const Job& job, const Sizes& sizes, uint64_t footprint);

  const Job& job() const { return job_; }
  const Sizes& sizes() const { return sizes_; }
  uint64_t room() const { return room_.available(); }

  // The room for `bytes` that belong to `nodes` nodes, unless they are to stay on disk. Those of a
  // graph that is no larger than a batch are always admitted, since footprints count them.
  std::optional<Reservation> Admit(uint64_t nodes, uint64_t bytes, Visits visits);

  // How many batches a window may span, at least 1, if that many take `bytes(count)`.
  uint64_t Stretch(const std::function<uint64_t(uint64_t)>& bytes) const;

  // Visits [0, nodes) in ascending ranges, each with its entries of `uses` held. Ranges start at
  // multiples of 64, and their size follows the room, so nothing may depend on it.
  void Sweep(uint64_t nodes, const Uses& uses, const std::function<void(Range)>& visit) const;

  // Runs `body` with the entries of `uses` picked for the nodes that `list` adds, at most `most`.
  // Within a Sweep, footprints allow a node for each in the range, and inside that Pick another
  // with two, of 32 bits.
  void Pick(const Uses& uses, uint64_t most, const std::function<void(Selection&)>& list,
            const std::function<void()>& body) const;

  // Calls visit(item) in order, with the entries of `uses` picked for node_of(item).
  template <typename Item, typename NodeOf, typename Visit>
  void PickEach(std::span<Item> items, const Uses& uses, const NodeOf& node_of,
                const Visit& visit) const {
    while (!items.empty()) {
      const std::span<Item> some = items.first(std::min(items.size(), sizes_.batch_nodes()));
      const auto list = [&](Selection& selection) {
        for (const Item item : some) selection.Add(node_of(item));
      };
      Pick(uses, some.size(), list, [&] { std::ranges::for_each(some, visit); });
      items = items.subspan(some.size());
    }
  }

  template <typename T>
  void Fill(NodeArray<T>& array, T value) const {
    Sweep(array.nodes(), {Writes(array)},
          [&](Range range) { std::ranges::fill(array[range], value); });
  }
  template <typename T>
  void Copy(const NodeArray<T>& from, NodeArray<T>& to) const {
    Sweep(to.nodes(), {Reads(from), Writes(to)},
          [&](Range range) { std::ranges::copy(from[range], to[range].begin()); });
  }

 private:
  const Job& job_;
  Sizes sizes_;
  BufferManager room_;  // It only keeps the accounts. Buffers come from the job's.
  bool pages_ = true;
};

}  // namespace sluice::partition
