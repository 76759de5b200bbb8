// One run of a DeviceLoop through the batches of a typed spec.
//
// A window's sizes must be on the host before its steps are queued. So a device samples the next
// window before the steps of this one, and starts the next lookahead before the windows of this
// one. It holds up to two windows and three lookaheads.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "engine/pipeline/device_loop.h"
#include "engine/sample/device_typed_sampler.h"

namespace sluice {

class TypedDeviceEpoch {
 public:
  static constexpr uint64_t kWindows = 2;
  static constexpr uint64_t kLookaheads = 3;

  // All the arguments outlive the epoch.
  TypedDeviceEpoch(const Graph& graph, DeviceSpan devices, const DevicePlan& plan, Scanner& scanner,
                   const DeviceColumns& columns, const BatchSpec& spec, Profile& profile);

  // Streams the batches from position `first`, which is a device's first.
  void Run(uint64_t first, const BatchConsumer& consume);

 private:
  using Window = DeviceTypedSampler::Window;

  void StartLookahead();
  void FinishLookahead();
  // Returns the number of devices that have batches in the window, or 0 at the epoch's end.
  size_t StartWindow();
  void RunSteps(std::span<Window> windows, const BatchConsumer& consume);

  const DevicePlan& plan_;
  Scanner& scanner_;
  const BatchSpec& spec_;
  Profile& profile_;
  std::deque<DeviceTypedSampler> samplers_;  // One for each device.
  Range unsampled_;                          // The positions that no lookahead has taken.
  size_t started_ = 0;                       // The devices that have a started lookahead.
  size_t finished_ = 0;                      // The devices that have the finished lookahead.
  Range steps_;                              // That lookahead's steps that no window has taken.
  uint64_t window_steps_ = 0;                // The steps in each window of that lookahead.
  std::vector<uint64_t> row_counts_;         // The input rows of the first few batches.
};

}  // namespace sluice
