#include "engine/train/part_batches.h"

#include "engine/remote/servers.h"

namespace sluice {

PartBatches::PartBatches(const TrainingJob& job, const JobParts& job_parts,
                         const PartitionPlan& plan, size_t device, PartCache& cache,
                         std::vector<uint32_t> parts, uint64_t epoch, Profile& profile)
    : job_parts_(job_parts),
      parts_(std::move(parts)),
      epoch_(epoch),
      profile_(profile),
      loader_(job.resources, *job.graph, DeviceSpan(job.devices.list).subspan(device, 1),
              plan.training) {
  const PartSource& source = job_parts.source();
  if (job.servers == nullptr) {
    pager_.emplace(job.resources, source, *job.graph, *job.devices.list[device], plan.paging, cache,
                   parts_);
    return;
  }
  std::vector<BatchRequest> requests;
  requests.reserve(parts_.size());
  for (const uint32_t part : parts_) {
    requests.emplace_back(job_parts.SpecOf(part, epoch), Split::kTrain, 0,
                          PartChoice{part, source.halo_limit});
  }
  stream_.emplace(loader_, job.servers->Feed(std::move(requests)), profile);
}

void PartBatches::RunNext(const std::function<void()>& ready, const Loader::Consumer& consume) {
  BatchSpec spec = job_parts_.SpecOf(parts_[next_++], epoch_);
  if (stream_) {
    ready();
    stream_->Feed(consume, spec.batches());
  } else if (pager_) {
    const PartPager::Part part = pager_->Next();
    spec.part = &part.index;
    ready();
    loader_.Run(spec, 0, profile_, consume, part.rows.get());
  }
}

void PartBatches::Finish() {
  if (stream_) stream_->Next();  // Lets the feed end by itself, with its connections sound.
  stream_.reset();
  if (pager_) pager_->Record(profile_);
  loader_.Record(profile_);
}

}  // namespace sluice
