// An epoch of `--sync mixed` whose parts stay on the devices while they are in use. It takes the
// place of a Loader, and gives the batches that one would.
//
// Each device has a shelf of the parts that its own share of the steps draws on. A GPU samples from
// its shelf for itself, a *window* of steps at a time and one window ahead of training. The host
// samples for a CPU. Either way the rows are added up from the shelf just before a batch's turn.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/pipeline/device_loop.h"
#include "engine/rows/part_shelf.h"

namespace sluice {

struct ShelfPlan {
  // The consecutive steps whose parts are on a shelf at once.
  uint64_t span() const { return device_samples ? 2 * window : window; }

  PartsSize room;       // The room on each device's shelf.
  uint64_t window = 1;  // The steps that are sampled together.
  bool device_samples = false;
  Accumulators input;  // The layout of a batch's sums.
  ScanShape paging;    // The shape of each shelf's scanner.
  ScanShape scan;      // The shape of the scanner that reads seeds, labels and norms.
  Caching caching = Caching::kDense;  // Which of that scanner's reads are cached.
};

// The columns of each step that one of this process's devices takes. `spec` has the same number of
// shares for each.
Range ColumnsOf(const BatchSpec& spec, size_t device, size_t devices);

// Whether the plan's shelves hold the parts of every step of `spec`, which has an order.
bool FitsOnShelves(const PagedParts& parts, size_t devices, const ShelfPlan& plan,
                   const BatchSpec& spec);

class ShelfLoop {
 public:
  // The spec fits on the plan's shelves. The references outlive the loop.
  ShelfLoop(const Resources& resources, const PagedParts& parts, DeviceSpan devices,
            const ShelfPlan& plan, const BatchSpec& spec);

  // Streams the spec's steps to `consume`, from `first_step` on, and adds their cost to `profile`.
  void Run(uint64_t first_step, Profile& profile, const BatchConsumer& consume);

  // As DeviceLoop::CheckDamage.
  void CheckDamage() const;

 private:
  Range WindowAt(uint64_t step) const;
  void Hold(Range steps, Profile& profile);
  void SampleOnHost(uint64_t first_step, Profile& profile, const BatchConsumer& consume);
  void SampleOnDevices(uint64_t first_step, Profile& profile, const BatchConsumer& consume);
  DeviceHops::Slabs SlabsOf(size_t device) const;
  // Adds up the rows of one step's batches, and hands the batches over.
  void RunStep(std::vector<Batch> batches, Profile& profile, const BatchConsumer& consume) const;

  const PagedParts& parts_;
  DeviceSpan devices_;
  const ShelfPlan& plan_;
  const BatchSpec& spec_;
  size_t together_;  // The batches of a step that each device takes.
  Scanner scanner_;
  std::deque<PartShelf> shelves_;
  std::vector<DeviceBuffer>
      norms_;  // Every node's norm on each device, if those sample with norms.
  std::deque<DeviceSampler> samplers_;  // One for each share, if the devices sample.
};

}  // namespace sluice
