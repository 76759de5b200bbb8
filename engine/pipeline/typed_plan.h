// The loader's plan for a typed graph. It is made and used as plan.h describes:
//
//   const LoaderPlan plan = PlanTypedLoader(resources, graph, devices, job);
//   Loader(resources, graph, devices, plan).Run(spec, 0, profile, consume);
//
// A GPU with room samples for itself, which typed_device_plan.h decides. So the consumer may read
// only the seeds of a batch on the host.
#pragma once

#include <cstdint>

#include "engine/batch/typed_spec.h"
#include "engine/pipeline/plan.h"

namespace sluice {

// What the consumer of some typed batches tells the planner. The plan serves every BatchSpec that
// has this sampling, and whose batches are within these bounds.
struct TypedLoad {
  const TypedSampling& sampling;
  TypedBounds bounds;            // The bounds of one batch.
  uint64_t label_bytes = 0;      // The bytes of one seed's label, if batches have labels.
  uint64_t batches = 0;          // Batches in an epoch.
  uint32_t epochs = 1;           // Epochs that the plan counts on.
  uint64_t host_bytes = 0;       // Host memory that the consumer has yet to allocate.
  uint64_t device_bytes = 0;     // Memory that the consumer has yet to allocate on each device.
  uint64_t seed_file_bytes = 0;  // The size of the file of seeds, if the graph lacks it.
  uint32_t batch_size = 0;       // The user's batch size, for error messages.
  bool remote = false;           // Whether servers make the batches, so that nothing is cached.
  // Memory on each device that the consumer can do without. If there is room for it beside the
  // least, it is among the plan's spare_device_bytes.
  uint64_t wanted_device_bytes = 0;
};

// The least memory that the job runs in, in bytes. The members mean what LeastMemory's do.
struct LeastTypedMemory {
  LeastTypedMemory(const Resources& resources, const Graph& graph, DeviceSpan devices,
                   const TypedLoad& job);

  uint64_t host = 0;
  uint64_t device = 0;
};

// Throws kBudget, with the smallest budget that would do, if one batch at a time does not fit.
LoaderPlan PlanTypedLoader(const Resources& resources, const Graph& graph, DeviceSpan devices,
                           const TypedLoad& job);

}  // namespace sluice
