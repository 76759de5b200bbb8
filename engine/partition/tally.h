// Adding up the links of one node by where they lead: the inner loop of every pass.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "engine/partition/batch.h"

namespace sluice::partition {

inline uint32_t SaturatingSum(uint32_t a, uint32_t b) {
  return std::min<uint64_t>(uint64_t{a} + b, UINT32_MAX);
}

// Adds up links by part, in a plain array.
class PartTally {
 public:
  static uint64_t Footprint(uint32_t parts) {
    return ChargeFor<uint64_t>(parts + kPadding) + ChargeFor<Part>(parts + kPadding);
  }

  explicit PartTally(const Job& job)
      : sums_(job.NewArray<uint64_t>(job.sizes.parts + kPadding, 0)),
        met_(job.NewArray<Part>(job.sizes.parts + kPadding)) {}

  // Calls visit(part, weight) once for each part that `list` leads to. `part_of` takes a neighbour.
  template <typename PartOfNode, typename Visit>
  [[gnu::always_inline]] void Count(List list, const PartOfNode& part_of, const Visit& visit) {
    uint64_t* const sums = sums_.data();
    Part* const met = met_.data();
    size_t count = 0;
    list.ForEach([&](Node neighbour, uint32_t weight) {
      const Part part = part_of(neighbour);
      met[count] = part;
      count += sums[part] == 0 ? 1 : 0;
      sums[part] += weight;
    });
    for (size_t i = 0; i < count; ++i) visit(met[i], std::exchange(sums[met[i]], 0));
  }

 private:
  static constexpr size_t kPadding = 64;  // Keeps the threads' arrays apart.

  Array<uint64_t> sums_;
  Array<Part> met_;
};

// Adds up links by cluster, in a hash table that is only as large as the list needs, so it stays in
// the cache.
class ClusterTally {
 public:
  static constexpr size_t kMostClusters = 8192;

  static uint64_t Footprint() {
    return ChargeFor<Slot>(kMostSlots) + ChargeFor<uint16_t>(kMostClusters + 1);
  }

  explicit ClusterTally(const Job& job)
      : slots_(job.NewArray(kMostSlots, Slot{})),
        used_(job.NewArray<uint16_t>(kMostClusters + 1)) {}

  // Calls visit(cluster, weight) once for each of the first kMostClusters clusters that `list`
  // leads to. `cluster_of` takes a neighbour.
  template <typename ClusterOfNode, typename Visit>
  [[gnu::always_inline]] void Count(List list, const ClusterOfNode& cluster_of,
                                    const Visit& visit) {
    Slot* const slots = slots_.data();
    uint16_t* const used = used_.data();
    const uint32_t mask = std::clamp(std::bit_ceil(8 * list.size()), kFewestSlots, kMostSlots) - 1;
    size_t count = 0;
    list.ForEach([&](Node neighbour, uint32_t weight) {
      const Node cluster = cluster_of(neighbour);
      uint32_t at = ((cluster * 0x9E3779B1) >> 17) & mask;
      // Zero just if the slot is free or is the cluster's: one branch, which is rarely taken.
      while (uint64_t{slots[at].weight} * (slots[at].cluster ^ cluster) != 0) at = (at + 1) & mask;
      const size_t counted = count + (slots[at].weight == 0 ? 1 : 0);
      if (counted > kMostClusters) return;
      used[count] = at;
      count = counted;
      slots[at] = {cluster, SaturatingSum(slots[at].weight, weight)};
    });
    for (size_t i = 0; i < count; ++i) {
      Slot& slot = slots[used[i]];
      visit(slot.cluster, std::exchange(slot.weight, 0));
    }
  }

 private:
  static constexpr size_t kFewestSlots = 1024;
  static constexpr size_t kMostSlots = 4 * kMostClusters;

  struct Slot {
    Node cluster = 0;
    uint32_t weight = 0;  // 0 if the slot is free.
  };

  Array<Slot> slots_;
  Array<uint16_t> used_;
};

template <typename Tally>
std::vector<Tally> TallyForEachThread(const Job& job) {
  std::vector<Tally> tallies;
  tallies.reserve(job.sizes.threads);
  for (int worker = 0; worker < job.sizes.threads; ++worker) tallies.emplace_back(job);
  return tallies;
}

}  // namespace sluice::partition
