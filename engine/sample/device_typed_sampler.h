// Sampling a typed graph on a device. Its batches have all that a model reads of those from
// TypedSampler and ReadTypedRows, to the bit. The host has their seeds, their first frontiers and
// their unknown seeds, and no other frontier's nodes.
//
// The device takes a lookahead of batches through their inner hops, and then each window of those
// through its last hop and its inputs. A typed batch is most often far below its bound, so a window
// is laid out for the lookahead's real frontiers. The host reads the counts of each once, long
// after they were made:
//
//   sampler.StartLookahead(indices);
//   ...
//   sampler.FinishLookahead();
//   sampler.StartWindow({0, 8});
//   ...  // Train on the window before.
//   Window window = sampler.FinishWindow();
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/sample/device_sampler.h"
#include "engine/sample/device_typed_hop.h"

namespace sluice {

class DeviceTypedSampler {
 public:
  using Footprint = DeviceSampler::Footprint;
  struct Lookahead;

  // Complete batches, with the device memory that their arrays are in.
  struct Window {
    std::vector<Batch> batches;
    std::shared_ptr<const Lookahead> inner_hops;
    CountTable counts;
    DeviceTypedHop last_hop;
  };

  // The device bytes of a lookahead, and of a window, of that many batches. Each calls job.slabs
  // for the columns that it would read, and nothing runs.
  static Footprint LookaheadFootprint(const TypedDeviceJob& job, size_t batches);
  static Footprint WindowFootprint(const TypedDeviceJob& job, size_t batches);
  // The host bytes that a sampler takes beside its batches, for lookaheads of that many.
  static uint64_t HostFootprint(const TypedDeviceJob& job, size_t batches);

  // A lookahead has at most `most_batches`. All the arguments outlive the sampler.
  DeviceTypedSampler(Device& device, const Graph& graph, Scanner& scanner, DeviceHops::Slabs slabs,
                     const BatchSpec& spec, size_t most_batches);

  // Queues the inner hops of the batches that have these indices.
  void StartLookahead(std::span<const uint64_t> indices);
  // Makes those the batches that windows are taken from. It and FinishWindow throw kDamaged if the
  // graph has a value that cannot be right.
  void FinishLookahead();

  // The number of batches in the finished lookahead.
  size_t size() const;
  // The most device bytes that a window of that many of them takes.
  uint64_t WindowBytes(size_t batches) const;
  // Queues the rest of some of them. The window before must have been finished.
  void StartWindow(Range some);
  Window FinishWindow();

 private:
  TypedDeviceJob JobWithin(const TypedBounds& bounds) const;
  void WriteSeeds(Lookahead& ahead) const;
  void ReadCounts(CountTable& counts, LateRead& read) const;

  Device& device_;
  const Graph& graph_;
  Scanner& scanner_;
  DeviceHops::Slabs slabs_;
  const BatchSpec& spec_;
  std::shared_ptr<Lookahead> started_;
  std::shared_ptr<Lookahead> finished_;
  std::unique_ptr<Window> window_;  // The window that has been started.
  LateRead lookahead_counts_;
  LateRead window_counts_;
};

}  // namespace sluice
