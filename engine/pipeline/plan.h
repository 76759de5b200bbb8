// The loader's plan: how a job's memory is divided before anything is read.
//
// The consumer describes its batches and its own needs in a SampledJob. From that and the graph's
// degrees, PlanLoader bounds one batch, refuses a budget that has no room for one, and deals out
// what is spare. No choice here changes a result.
//
// Say 1,000 MiB are free, the consumer takes 300, and the features are 40 GiB. A batch takes at
// most 2 MiB through its inner hops, and 20 MiB with its last hop and sums. The plan might be:
//
//   scan               32 MiB   the buffers of reads in flight
//   window.lookahead   34       68 MiB of batches that share the reads of their inner hops
//   window.bytes      600 MiB   so window.capacity() is 30 batches
//
// The last two divide what is left so that the fewest bytes are read. An epoch of 1,200 batches
// then takes about 40 passes over the features: fewer if batches are below their bound, and up to
// twice as many where smaller windows overlap better with compute. scratch_plan.h weighs packing
// and slicing against those passes. Had the features fitted, the devices would keep them. A GPU
// with room takes the windows too, which device_plan.h decides.
//
// rows/window_plan.h has the figures of a window. A *group* is the batches that the consumer takes
// at once: one for each device or each replica, or with push-pull one for each rank.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/device/devices.h"
#include "engine/rows/packed_source.h"
#include "engine/rows/sliced_source.h"

namespace sluice {

// What the consumer of some batches tells the planner.
struct SampledJob {
  enum class Features {
    kCheapest,  // The devices keep as many rows as fit, if that pays.
    kPassed,    // The devices keep no rows.
    kPaged,     // The caller pages the rows to the devices.
    kRemote,    // Servers have the rows.
  };

  std::vector<HopBound> hops;    // The bound of each hop of one batch.
  Accumulators input;            // The layout of a batch's sums.
  uint64_t batches = 0;          // Batches in an epoch.
  uint32_t epochs = 1;           // Epochs that the plan counts on.
  uint64_t host_bytes = 0;       // Host memory that the consumer has yet to allocate.
  uint64_t device_bytes = 0;     // Memory that the consumer has yet to allocate on each device.
  uint64_t seed_file_bytes = 0;  // The size of the file of seeds, if the graph lacks it.
  uint32_t batch_size = 0;       // The user's batch size, for error messages.
  Features features = Features::kCheapest;
  uint32_t loaders = 1;      // Loaders that run at once, each with this plan and its own devices.
  uint32_t together = 1;     // Batches of a group that one device takes.
  uint32_t held = 1;         // Groups that the consumer holds at once.
  uint64_t extra_bytes = 0;  // Memory that the sampler or source takes for each batch of a window.
  std::optional<uint64_t> topology_bytes;  // The bytes that sampling reads, if not the graph's own.
  bool looks_ahead = false;                // The consumer gains from seeing many batches early.
  bool shares_cache = false;               // The ranks of this host share one cache.
  uint64_t scratch_bytes = 0;              // Scratch space that packing or slicing may take.
  ReadPlan read_plan = ReadPlan::kAuto;
  // The consumer takes its batches from Loader::Run, and reads only their seeds on the host.
  bool devices_may_sample = false;
  // The consumer can take batches whose sums are deferred. See WindowPlan::defers_sums.
  bool may_defer_sums = false;
  uint64_t hidden_edges = 0;  // The most edges that a batch of links may not see.
  uint64_t listed_parts = 0;  // The most parts that a batch draws on, if its spec has an order.
};

// The use of scratch files in place of a pass for each window. It has at most one of the two plans.
struct ScratchPlan {
  // Whether an epoch of that many batches is long enough to gain. Scratch files are not worth
  // making for two passes; but if the slices are `cut` already, reading them beats any but one
  // pass.
  bool Pays(uint64_t batches, bool cut = false) const { return batches > (cut ? 1 : 2) * window; }

  uint64_t window = 0;  // Batches that a pass serves without scratch files.
  std::optional<PackingPlan> packing;
  std::optional<SlicingPlan> slicing;
};

// How devices that sample for themselves spend their memory. See device_loop.h.
struct DevicePlan {
  bool keeps_lists = false;   // They keep the columns that sampling reads, or else page them.
  uint64_t lookahead = 0;     // Batches of one share whose inner hops are sampled together.
  uint64_t window_bytes = 0;  // Each share's memory for the last hops and sums of a window.
  uint64_t slab_bytes = 0;    // The size of a slab. 0 if nothing is paged.
  // For a typed graph, in place of `keeps_lists`: the columns that the devices keep.
  std::vector<Column> kept_columns;
};

struct LoaderPlan {
  WindowPlan window;
  ScratchPlan scratch;
  // If set, the windows are on the devices, and `window` says only which rows those keep.
  std::optional<DevicePlan> device;
  uint64_t spare_device_bytes = 0;    // The memory of each device that nothing is planned for.
  ScanShape scan;                     // The shape of the loader's scanner.
  Caching caching = Caching::kNever;  // Which of that scanner's reads are cached.
  bool reads_features = true;         // The features are on this machine's disk.
  bool keeps_norms = false;           // Rows that the devices keep have their norms beside them.
  uint64_t lookahead_bytes = 0;       // The most that one batch takes in its inner hops.
  uint64_t shared_bytes = 0;          // Room for files in the cache that a host's ranks share.
  Plan summary;                       // The figures that the user is shown.
};

// The least memory that a job runs in, in bytes.
struct LeastMemory {
  LeastMemory(const Resources& resources, const Graph& graph, DeviceSpan devices,
              const SampledJob& job);

  uint64_t host;    // On the host. It includes `device` for devices that share the host's budget.
  uint64_t device;  // On each device.
};

// The remedy that ends the error for a budget that is too small.
std::string SmallerBatches(uint32_t batch_size);

// Whether `device` takes its memory from the host's budget.
bool SharesBudget(const Device& device, const Resources& resources);

// Throws kBudget, with the smallest budget that would do, if one batch at a time does not fit.
LoaderPlan PlanLoader(const Resources& resources, const Graph& graph, DeviceSpan devices,
                      const SampledJob& job);

}  // namespace sluice
