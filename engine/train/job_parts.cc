#include "engine/train/job_parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/pipeline/scratch_plan.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

constexpr double kImbalance = 1.03;  // The partitioner's default.

// What to do about parts that have more rows than `room`.
std::string Alternatives(const PartSource& source, std::span<const uint32_t> parts, uint64_t room) {
  uint64_t own = 0;
  for (const uint32_t part : parts) own = std::max(own, source.parts.nodes(part).size());
  std::string text;
  if (own < room) {
    text += fmt::format(", or keep the best-connected halo nodes with --halo-limit {}",
                        (room - own) * 9 / 10);
  }
  // As parts are cut finer their halos shrink too, but only about as the square root, and never
  // below the neighbours of a hub and of the few nodes that come with it.
  const uint64_t degree = source.dataset.info().max_degree;
  const auto fits_when_cut = [&](uint64_t count) {
    const double finer = static_cast<double>(count) / source.parts.size();
    return std::ranges::all_of(parts, [&](uint32_t part) {
      const auto nodes = static_cast<double>(source.parts.nodes(part).size());
      const auto halo = static_cast<double>(source.parts.halo_size(part));
      const double floor = std::min(nodes + halo, 1.5 * static_cast<double>(degree));
      const double whole =
          floor +
          std::max((nodes / finer) + (halo / std::sqrt(finer)) - (floor / std::sqrt(finer)), 0.0);
      return std::min(whole, (nodes / finer) + static_cast<double>(source.halo_limit)) *
                 kImbalance <=
             static_cast<double>(room);
    });
  };
  const uint64_t most = std::min<uint64_t>(kMaxParts, source.dataset.info().nodes);
  uint64_t count = 2 * uint64_t{source.parts.size()};
  while (count <= most && !fits_when_cut(count)) count += std::bit_floor(count) / 2;
  if (count <= most) return text + fmt::format(", or partition into about {} parts", count);
  return text + fmt::format(
                    ". More parts are unlikely to help: there is room for {} rows, and one node "
                    "has {} neighbours",
                    room, degree);
}

const Graph& Partitioned(const TrainingJob& job) {
  if (job.dataset.info().parts == 0) {
    Fail(ErrorKind::kUsage,
         "{}: has no parts, which --strategy partition needs; make a data set that has with "
         "`sluice partition --parts N --out`",
         job.dataset.folder().string());
  }
  const bool devices = job.devices.list.size() > 1;
  if (job.options().sync == Sync::kSequential && (devices || job.ranks.size() > 1)) {
    Fail(ErrorKind::kUsage,
         "--sync sequential trains one part at a time; give it one {}, or leave that flag out",
         devices ? "--device" : "rank");
  }
  if (devices && job.servers != nullptr && !job.mixes) {
    Fail(ErrorKind::kUsage,
         "--sync {} with --batch-servers takes one --device; run a rank for each",
         Name(job.options().sync));
  }
  return job.dataset;
}

}  // namespace

JobParts::JobParts(const TrainingJob& job)
    : job_(job),
      memory_(Footprint(job.dataset.info().parts)),
      stored_(memory_, Partitioned(job)),
      source_{job.dataset,
              stored_,
              {job.dataset.features(), job.model().InputLayout(job.options().precision),
               job.model().aggregation(0).has_norms()},
              job.options().halo_limit.value_or(UINT64_MAX)} {
  for (uint32_t part = 0; part < stored_.size(); ++part) {
    if (stored_.training(part).size() > 0) trained_.push_back(part);
  }
}

uint32_t JobParts::largest() const {
  return std::ranges::max(trained_, {}, [&](uint32_t part) { return source_.rows(part); });
}

BatchSpec JobParts::SpecOf(uint32_t part, uint64_t epoch) const {
  BatchSpec spec =
      job_.SpecOf(Split::kTrain, RunKeys(job_.options().seed).ForPart(part).Batches(epoch));
  spec.chosen = stored_.training(part);
  return spec;
}

void JobParts::RequireRoom(const BufferManager& memory, uint64_t bytes, uint64_t room) const {
  if (bytes <= memory.available()) return;
  const uint32_t part = largest();
  const uint64_t own = stored_.nodes(part).size();
  memory.Require(bytes,
                 fmt::format("training on part {}, with its {} nodes and {} more in its halo,",
                             part, own, source_.rows(part) - own),
                 room > 0 ? Alternatives(source_, trained_, source_.keeper.MostRowsWithin(room))
                          : SmallerBatches(job_.options().batch_size));
}

LoaderPlan JobParts::PlanEvaluation(SampledJob evaluate, Split split,
                                    uint64_t scratch_bytes) const {
  const Resources& resources = job_.resources;
  const uint64_t steps = CeilDiv(SplitSize(job_.dataset.info(), split),
                                 uint64_t{job_.options().batch_size} * job_.ranks.size());
  evaluate.batches = std::max(evaluate.batches, steps);
  LoaderPlan plan =
      PlanLoader(resources, job_.dataset, DeviceSpan(job_.devices.list).first(1), evaluate);
  // Each evaluation has a loader of its own, so scratch files must pay within one.
  evaluate.batches = steps;
  evaluate.epochs = 1;
  evaluate.read_plan = job_.options().read_plan;
  evaluate.scratch_bytes =
      RoomToPack(resources, job_.scratch_bytes + scratch_bytes, job_.ranks.host().size());
  ConsiderScratch(resources, job_.dataset, evaluate, plan);
  return plan;
}

}  // namespace sluice
