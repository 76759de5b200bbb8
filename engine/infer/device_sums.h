#pragma once

#include <cstdint>

#include "engine/device/device_scanner.h"
#include "engine/infer/sums_capacity.h"
#include "sluice/train.h"

namespace sluice {

// As NeighbourSums, and with the same bits, but in the memory of a device that is not the host. The
// lists go there as they are stored, and the table passes in slabs unless `columns` keeps it. It
// does not do attention.
class DeviceSums {
 public:
  // The device bytes of a capacity.
  static SumsCapacity::Cost CostOf(const Graph& dataset, uint32_t dim,
                                   const Aggregation& aggregation);

  // `columns` reads through `scanner`. `norms` is used only if the aggregation has norms.
  DeviceSums(const Graph& dataset, Scanner& scanner, Device& device, DeviceScanner& columns,
             Column table, const Aggregation& aggregation, Column norms,
             const SumsCapacity& capacity);

  // Queues the sums of as many nodes from `first` on as fit, and returns those nodes. That takes
  // one pass over the table, or several if the fewest nodes have more edges than fit.
  Range Load(NodeId first, Profile& profile);

  // The sums of the loaded nodes, from the `skip`th on, in device memory.
  Columns Sums(uint64_t skip) const;

  // Waits for the device, and throws kDamaged if a list has had a value that cannot be right.
  void Settle() const;

 private:
  // Consecutive nodes, and the edges into them.
  struct Run {
    Range nodes;
    Range edges;
  };

  Run ChooseRun(NodeId first) const;
  void StartSums(Range nodes, const float* norms) const;
  // `lists` has the operands that all the passes of a run share.
  void AddEdges(portable::ListNeighbours lists, Range edges, Profile& profile);

  const Graph& dataset_;
  Scanner& scanner_;
  Device& device_;
  DeviceScanner& columns_;
  Column table_;
  Aggregation aggregation_;
  Column norms_;
  SumsCapacity capacity_;
  DeviceBuffer sums_;
  DeviceBuffer normalisers_;
  DeviceBuffer damage_;
};

}  // namespace sluice
