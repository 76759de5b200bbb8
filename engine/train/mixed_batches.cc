#include "engine/train/mixed_batches.h"

#include <algorithm>
#include <map>
#include <utility>

#include "engine/remote/servers.h"
#include "engine/rows/scan_profile.h"
#include "engine/sample/sampler.h"
#include "storage/sort/key_sort.h"

namespace sluice {

MixedBatches::Local::Local(const TrainingJob& job, const PartSource& source, const MixPlan& plan,
                           Device& device, PartShelf& shelf)
    : pager(job.resources, source, *job.graph, device, plan.shelf, shelf),
      scanner(job.resources, plan.sampling, plan.shelf.lists ? Caching::kAll : Caching::kDense),
      uploader(job.resources.memory, device) {}

MixedBatches::MixedBatches(const TrainingJob& job, const JobParts& parts, const MixPlan& plan,
                           size_t device, PartShelf& shelf, MixCursor cursor, uint64_t epoch)
    : job_(job),
      parts_(parts),
      plan_(plan),
      device_(*job.devices.list[device]),
      cursor_(std::move(cursor)),
      epoch_(epoch) {
  if (job.servers == nullptr) {
    local_.emplace(job, parts.source(), plan, device_, shelf);
  } else {
    loader_.emplace(job.resources, *job.graph, job.devices.list, plan.validation);
  }
}

void MixedBatches::Run(uint64_t step, uint32_t slot, const Consumer& consume) {
  const auto is_due = [&](const MixedBatch& one) { return one.step == step && one.slot == slot; };
  while (true) {
    if (next_ == window_.size()) {
      if (const auto& next = cursor_.next(); !next || !is_due(*next)) return;
      if (local_) Page(*local_, ChooseWindow());
      if (loader_) Fetch(*loader_, ChooseWindow());
    }
    if (!is_due(window_[next_])) return;
    const Stopwatch watch;
    const EffortWatch effort;
    const Batch batch = std::move(batches_[next_]);
    consume(window_[next_++].part, batch);
    profile_.compute_seconds += watch.Seconds();
    profile_.compute_effort += effort.Read();
  }
}

// Moves the cursor past as many batches as fit, and sorts those by part.
std::vector<MixedBatches::Visit> MixedBatches::ChooseWindow() {
  window_.clear();
  next_ = 0;
  std::vector<Visit> visits;
  std::map<uint32_t, size_t> visit_of;
  PlacedBytes bytes;
  while (const std::optional<MixedBatch> batch = cursor_.next()) {
    if (!window_.empty()) bytes = bytes + plan_.BatchBytes(batch->seeds);
    if (!bytes.FitsIn(plan_.window) || window_.size() == MixPlan::kMostWindowBatches) break;
    const auto [entry, is_new] = visit_of.emplace(batch->part, visits.size());
    if (is_new) {
      visits.push_back({batch->part, parts_.SpecOf(batch->part, epoch_), {batch->position, 0}});
      visits.back().spec.batch_size = batch->batch_size;
    }
    Visit& visit = visits[entry->second];
    visit.positions.end = batch->position + 1;
    visit.places.push_back(window_.size());
    window_.push_back(*batch);
    cursor_.Advance();
  }
  batches_.clear();
  batches_.resize(window_.size());
  return visits;
}

void MixedBatches::Page(Local& local, std::vector<Visit> visits) {
  // In the order of their batches, a slot is done with each part before its next comes. If the
  // shelf lacks room even for that, the parts that it has go first, before others displace them.
  if (!plan_.summary.mix_fits) {
    std::ranges::stable_partition(visits,
                                  [&](const Visit& one) { return local.pager.Has(one.part); });
  }
  std::vector<uint32_t> wanted(visits.size());
  std::ranges::transform(visits, wanted.begin(), &Visit::part);
  for (const uint32_t part : cursor_.Upcoming()) wanted.push_back(part);
  for (size_t i = 0; i < visits.size(); ++i)
    Make(local, visits[i], local.pager.Get(std::span(wanted).subspan(i)));
  ++profile_.windows;
  profile_.largest_window = std::max<uint64_t>(profile_.largest_window, window_.size());
}

void MixedBatches::Make(Local& local, Visit& visit, const ShelvedPart& part) {
  const ScanTimer sampling(local.scanner);
  visit.spec.part = &part.index;
  Sampler sampler(*job_.graph, local.scanner, visit.spec, part.lists.get());
  std::vector<Batch> batches = sampler.SampleInnerHops(visit.positions);
  sampler.SampleLastHop(batches);
  sampling.AddTo(profile_, kSamplingStage);
  profile_.starved_seconds += sampling.Seconds();

  const ScanTimer gathering(local.scanner);
  const EdgeKeys edge_keys(job_.dataset.info().nodes);
  const Accumulators layout = job_.model().InputLayout(job_.options().precision);
  for (size_t i = 0; i < batches.size(); ++i) {
    Batch& batch = batches_[visit.places[i]] = std::move(batches[i]);
    batch.Place(device_, local.uploader);
    part.rows.AddTo(device_, layout, edge_keys, batch.input());
    if (row_counts_.size() == kCountedBatches) continue;
    SortKeys(batch.input().keys.span());
    row_counts_.push_back(edge_keys.CountSources(batch.input().keys.span()));
  }
  gathering.AddTo(profile_, kGatherStage);
}

// A window has no more batches than the loader's queue has room for, so they may outlive their
// permits.
void MixedBatches::Fetch(Loader& loader, std::span<const Visit> visits) {
  std::vector<BatchRequest> requests;
  for (const Visit& visit : visits) {
    const PartChoice choice{visit.part, parts_.source().halo_limit};
    requests.emplace_back(visit.spec, Split::kTrain, 0, choice).positions = visit.positions;
  }
  Loader::Stream stream(loader, job_.servers->Feed(std::move(requests)), profile_);
  for (const Visit& visit : visits) {
    for (const size_t place : visit.places)
      batches_[place] = std::move(stream.Next()->batches.front());
  }
  stream.Next();  // Lets the feed end by itself, with its connections sound.
}

void MixedBatches::Record(Profile& profile) const {
  AddUp(profile_, profile);
  if (loader_) loader_->Record(profile);
  if (!local_) return;
  RecordRowCounts(row_counts_, profile);
  local_->pager.Record(profile);
  RecordStorage(local_->scanner, profile);
  profile.uploaded_bytes += local_->uploader.copied_bytes();
}

}  // namespace sluice
