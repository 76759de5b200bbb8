// The loop of a job whose windows are in device memory. The devices sample, and add up the rows of
// a whole window as slabs of the features pass; the host only chooses seeds and checks blocks.
//
// It runs on the consumer's thread. Nothing in it waits for a device but the copies of a pass, so
// the steps of one window are only queued when the next window's pass begins to read.
//
// A typed graph has no sums, and typed_device_epoch.h has its loop.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "engine/device/device_columns.h"
#include "engine/pipeline/plan.h"
#include "engine/rows/kept_rows.h"
#include "engine/sample/device_sampler.h"

namespace sluice {

// Gets a step's batches: the first device's, then the second's, and so on. The last call may have
// fewer.
using BatchConsumer = std::function<void(std::span<const Batch>)>;

class DeviceLoop {
 public:
  // `plan` has a DevicePlan, and there is an uploader for each device. All the arguments outlive
  // the loop.
  DeviceLoop(const Graph& graph, DeviceSpan devices, const LoaderPlan& plan, Scanner& scanner,
             std::deque<Uploader>& uploaders);

  // Streams the batches of `spec` from position `first`, which is a device's first. `kept` has the
  // rows that each device keeps, or is empty.
  void Run(const BatchSpec& spec, uint64_t first, std::span<const KeptRows> kept, Profile& profile,
           const BatchConsumer& consume);

  // Throws kDamaged if a batch of the latest Run may rest on a value that cannot be right. A device
  // finds that out later than the host would, so this comes before any weights are kept.
  void CheckDamage() const {
    for (const auto& check : damage_checks_) check();
  }

 private:
  class Epoch;

  const Graph& graph_;
  DeviceSpan devices_;
  const WindowPlan& rows_;
  DevicePlan plan_;
  Scanner& scanner_;
  SlabPager pager_;
  DeviceColumns columns_{pager_};
  std::vector<std::function<void()>> damage_checks_;  // Empty once a Run has ended well.
};

}  // namespace sluice
