// Divides the budgets among a sampled job's compute, its reads, its window and the caches.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/batch/bounds.h"
#include "engine/device/devices.h"
#include "sluice/train.h"
#include "storage/dataset/graph.h"
#include "storage/scan/scanner.h"

namespace sluice {

struct BatchSpec;
struct SampledBatch;

inline constexpr uint64_t kMaxWindowBatches = 1024;
// Scratch files are only for more passes than this.
inline constexpr uint64_t kLeastPackedPasses = 2;

struct SampledJob {
  enum class Features {
    kCheapest,  // The devices keep what fits, if that pays.
    kPassed,    // They keep none.
    kPaged,     // The caller pages them in.
    kRemote,    // Servers have them.
  };

  std::vector<HopBound> hops;
  Accumulators input;    // Its layout.
  uint64_t batches = 0;  // In an epoch.
  uint32_t epochs = 1;
  // The most that the consumer of the batches has yet to allocate, in all and on each device.
  uint64_t host_bytes = 0;
  uint64_t device_bytes = 0;
  uint64_t seed_file_bytes = 0;
  uint32_t batch_size = 0;  // For the error message.
  Features features = Features::kCheapest;
  uint32_t loaders = 1;      // That run at once, each with this plan and devices of its own.
  uint32_t together = 1;     // The batches of a group that one device takes.
  uint32_t held = 1;         // The groups that the consumer has at once.
  uint64_t extra_bytes = 0;  // That a batch takes while it is being made.
  std::optional<uint64_t> topology_bytes;  // That sampling reads, if not the data set's.
  bool looks_ahead = false;                // The consumer gains from seeing many batches early.
  bool shares_cache = false;               // With other ranks on this host.
  uint64_t scratch_bytes = 0;              // That packing or slicing may take.
  ReadPlan read_plan = ReadPlan::kAuto;
};

// For a PackedSource. It shares LoaderPlan::window_bytes with the one window that is in memory.
struct PackingPlan {
  uint64_t window = 0;        // In batches, as are the next two. Each is whole groups.
  uint64_t sampled = 0;       // Together through their last hop: whole windows.
  uint64_t lookahead = 0;     // Together through their inner hops.
  uint64_t most_windows = 0;  // In one pass.
  uint64_t buffer_bytes = 0;  // For each file that is being written or read.
  uint64_t scratch_bytes = 0;
  uint64_t sample_bytes = 0;  // The most of that which `sampled` batches take, without their rows.
};

// For a SlicedSource. It shares LoaderPlan::window_bytes with the batches that it has delivered.
struct SlicingPlan {
  uint32_t columns = 0;             // In each slice but the last.
  uint64_t round_bytes = 0;         // For a round's batches,
  uint64_t each_bytes = 0;          // and the most that one takes of that.
  uint64_t most_batches = 0;        // In a round.
  uint64_t delivered = 0;           // The batches that are whole at once,
  uint64_t batch_bytes = 0;         // and the most that each takes.
  uint64_t buffer_bytes = 0;        // For each slice's file,
  uint64_t batch_buffer_bytes = 0;  // and each batch's.
  uint64_t scratch_bytes = 0;       // For the batches' files.
};

struct LoaderPlan {
  Accumulators input;
  // The rows before this one come from passes over the disk, and the devices have the rest.
  uint64_t first_kept_row = 0;
  bool passes = true;
  bool pulls = false;
  bool reads_features = true;  // Otherwise a pass is a request to servers.
  size_t group = 1;            // Batches that are consumed together, dealt to the devices.
  uint64_t extra_bytes = 0;
  ScanShape scan;
  Caching caching = Caching::kNever;
  uint64_t lookahead = 1;     // Batches whose inner hops are sampled together.
  uint64_t window_bytes = 0;  // For all batches past their inner hops, until they are consumed.
  uint64_t most_claimed = 0;  // By one of them.
  uint64_t most_window = 0;   // In batches, and whole groups.
  bool overlaps = true;       // A window may be made while the last is in use.
  // For files in the host's shared cache, beside any rows that are kept.
  uint64_t shared_bytes = 0;
  std::optional<PackingPlan> packing;  // At most one of these two.
  std::optional<SlicingPlan> slicing;
  Plan summary;
};

// What a batch takes from LoaderPlan::window_bytes, in the order that it needs them.
struct BatchCost {
  BatchCost(uint64_t inner_bytes, const HopBound& last_hop, const LoaderPlan& plan);

  uint64_t total() const { return inner + last_hop + rows; }

  uint64_t inner;     // Its inner hops.
  uint64_t last_hop;  // Given back after its pass, unless the device is to pull rows too.
  uint64_t rows;      // Its accumulators, if there is a pass.
};

// By the real size of a batch that is through its inner hops. Throws kDamaged if that is more than
// the manifest allows.
BatchCost CostOf(const Graph& dataset, const BatchSpec& spec, const LoaderPlan& plan,
                 const SampledBatch& sample);

// The least that a job takes. `host` includes `device` for devices that share the host's budget.
struct LeastMemory {
  LeastMemory(const Resources& resources, const Graph& dataset, DeviceSpan devices,
              const SampledJob& job);

  uint64_t host;
  uint64_t device;  // On each.
};

// What packing or slicing may take of the scratch space, for one of `sharing` processes, if the
// rest of the job takes `others`. That is the limit if the disk has it to spare, and else half of
// what is free.
uint64_t RoomToPack(const Resources& resources, uint64_t others, int sharing = 1);

// Ends the error for a budget that is too small.
std::string SmallerBatches(uint32_t batch_size);

bool SharesBudget(const Device& device, const Resources& resources);

// Throws kBudget, with the smallest budget that would do, if one batch at a time does not fit.
LoaderPlan PlanLoader(const Resources& resources, const Graph& dataset, DeviceSpan devices,
                      const SampledJob& job);

}  // namespace sluice
