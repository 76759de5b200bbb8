#include "engine/train/mix_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "engine/train/mix_schedule.h"
#include "engine/train/mixed_steps.h"

namespace sluice {
namespace {

// With a smaller window than this, a part could be read again for every few seeds.
constexpr uint64_t kLeastWindowBytes = MiB(4);
// The steps in a window, where no part is read again for the next.
constexpr int kUsualWindowSteps = 4;
// A batch's arrays are padded on their way to a GPU, by less than this in all.
constexpr uint64_t kPaddingBytes = KiB(1);

// The bytes that are read for a part's rows, if its halo is spread evenly over the features.
double RowBytesRead(const PartSource& source, uint32_t part) {
  const DatasetInfo& info = source.dataset.info();
  const auto row_bytes = static_cast<double>(source.dataset.features().row_bytes());
  const uint64_t own = source.parts.nodes(part).size();
  const uint64_t halo = source.rows(part) - own;
  if (info.halo_rows && halo == source.parts.halo_size(part))
    return static_cast<double>(own + halo) * row_bytes;
  return (static_cast<double>(own) * row_bytes) +
         std::min(static_cast<double>(halo) * (row_bytes + kBlockBytes),
                  static_cast<double>(info.nodes - own) * row_bytes);
}

// How many times `room` holds `bytes`, which is not 0.
double TimesIn(PlacedBytes bytes, PlacedBytes room) {
  const double on_host = static_cast<double>(room.host) / static_cast<double>(bytes.host);
  if (bytes.device == 0) return on_host;
  return std::min(on_host, static_cast<double>(room.device) / static_cast<double>(bytes.device));
}

}  // namespace

MixPlan::MixPlan(const TrainingJob& job, const JobParts& parts)
    : job_(job),
      parts_(parts),
      shared_(SharesBudget(job.devices.first(), job.resources)),
      hops_(job.model().Hops(job.options().model.fanout)) {
  const DatasetInfo& info = job.dataset.info();
  for (uint32_t part = 0; part < info.parts; ++part)
    seeds_by_part.push_back(parts.stored().training(part).size());
  const size_t devices = job.devices.list.size();
  summary.parts = parts.trained().size();
  summary.mix = std::min(MixFor(job.options()), summary.parts);
  summary.batches = CeilDiv(info.train, job.options().batch_size);
  slots_ = CeilDiv(summary.mix, devices * job.ranks.size());

  const SampledJob whole = job.Describe(job.options().batch_size, devices);
  job.servers == nullptr ? PlanPaged(whole) : PlanServed(whole);
}

PlacedBytes MixPlan::Place(uint64_t host, uint64_t device) const {
  return shared_ ? PlacedBytes{host + device, 0} : PlacedBytes{host, device};
}

PlacedBytes MixPlan::BatchBytes(uint32_t seeds) const {
  if (job_.servers != nullptr) return {validation.window.batch_bytes, 0};
  const std::vector<HopBound> hops = BoundHops(job_.dataset.edges().degrees, seeds, hops_);
  const uint64_t arrays =
      InnerHopsFootprint(hops, LabelBytes(job_.dataset.info())).peak + HopFootprint(hops.back());
  const uint64_t sums = BufferManager::Charge(
      hops.back().destinations * job_.model().InputLayout(job_.options().precision).row_bytes());
  const bool copied = !job_.devices.first().on_host();
  return Place(arrays, sums + (copied ? BufferManager::Charge(arrays + kPaddingBytes) : 0));
}

// What a part takes without its lists.
PlacedBytes MixPlan::PartBytes(uint32_t part) const {
  const PartSource& source = parts_.source();
  return Place(PartIndex::Footprint(source.parts.halo_size(part), source.halo_limit),
               source.keeper.Footprint(source.rows(part)));
}

// About what one device's batches of one step take.
PlacedBytes MixPlan::StepBytes() const {
  const uint64_t seeds = std::min<uint64_t>(job_.options().batch_size, job_.dataset.info().train);
  return BatchBytes(CeilDiv(seeds, summary.mix)) * slots_;
}

// The most that any `count` parts take on the shelf.
PlacedBytes MixPlan::LargestParts(size_t count) const {
  PlacedBytes total;
  for (const auto budget : {&PlacedBytes::host, &PlacedBytes::device}) {
    std::vector<uint64_t> sizes;
    for (const uint32_t part : parts_.trained()) sizes.push_back(shelf.part_bytes[part].*budget);
    std::ranges::sort(sizes, std::greater());
    for (size_t i = 0; i < std::min(count, sizes.size()); ++i) total.*budget += sizes[i];
  }
  return total;
}

void MixPlan::PlanServed(SampledJob job) {
  job.host_bytes += parts_.Footprint() + (seeds_by_part.size() * 2 * MixSchedule::kBytesPerPart) +
                    MixedSteps::Footprint(job_);
  job.batches = (summary.batches * slots_) + summary.parts;
  validation = test = job_.PlanFor(job_.devices.list, job);
  const WindowPlan& fetched = validation.window;
  uint64_t more = std::min(fetched.capacity(), kMaxWindowBatches) - 1;
  if (!shared_) more = std::min(more, validation.spare_device_bytes / (2 * fetched.batch_bytes));
  window = {more * fetched.batch_bytes, 0};

  const Plan own = summary;
  summary = validation.summary;
  summary.parts = own.parts;
  summary.mix = own.mix;
  summary.batches = own.batches;
}

void MixPlan::PlanPaged(const SampledJob& whole) {
  const Resources& resources = job_.resources;
  const DeviceSpan devices = job_.devices.list;
  const Graph& dataset = job_.dataset;
  const uint64_t bookkeeping =
      parts_.Footprint() + (seeds_by_part.size() * 2 * MixSchedule::kBytesPerPart);
  for (uint32_t part = 0; part < seeds_by_part.size(); ++part)
    shelf.part_bytes.push_back(PartBytes(part));
  shelf.scan = sampling = ScanShape::Smallest(dataset.largest_column_bytes(), resources.io);
  least_window_ = (StepBytes() * summary.batches).AtMost({kLeastWindowBytes, kLeastWindowBytes});

  SampledJob evaluate = whole;
  evaluate.features = SampledJob::Features::kPassed;
  evaluate.host_bytes += bookkeeping;
  if (shared_) {
    evaluate.host_bytes +=
        (devices.size() - 1) * Learner::kParameterSets * job_.model().tensors().Footprint();
  }
  const uint32_t most_seeds =
      MixSchedule::MostSeeds(seeds_by_part, job_.options().batch_size, summary.mix);
  SampledJob train = job_.Describe(most_seeds, devices.size());
  train.features = SampledJob::Features::kPaged;
  train.loaders = devices.size();
  train.host_bytes +=
      bookkeeping + MixedSteps::Footprint(job_) +
      (devices.size() * (shelf.scan.Footprint() + Uploader::Footprint(job_.devices.first())));
  const LeastMemory to_train(resources, dataset, devices.first(1), train);
  const LeastMemory to_evaluate(resources, dataset, devices.first(1), evaluate);
  RequireOnePart(to_train, to_evaluate);

  AddLists(RoomBeside(to_train));
  Divide(RoomBeside(to_train), RoomBeside(to_evaluate));
  if (keeps_shelf) evaluate.host_bytes += devices.size() * shelf.capacity.host;
  validation = parts_.PlanEvaluation(evaluate, Split::kValid, 0);
  test = parts_.PlanEvaluation(evaluate, Split::kTest, 0);

  const PlacedBytes batch = BatchBytes(most_seeds);
  summary.batch_bytes = batch.host + batch.device;
  summary.features_fit = keeps_shelf && LargestParts(summary.parts).FitsIn(shelf.capacity);
  summary.dataset_fits = summary.features_fit && shelf.lists;
  summary.device_rows = parts_.source().rows(parts_.largest());
  summary.scratch_bytes = std::max(validation.summary.scratch_bytes, test.summary.scratch_bytes);
  EstimateReads();
}

// What each device has for parts and a window, beside `least`.
PlacedBytes MixPlan::RoomBeside(const LeastMemory& least) const {
  PlacedBytes available{job_.resources.memory.available(), shared_ ? 0 : UINT64_MAX};
  for (const auto& device : job_.devices.list)
    available.device = std::min(available.device, device->memory().available());
  const PlacedBytes room = available - PlacedBytes{least.host, least.device};
  return {room.host / job_.devices.list.size(), room.device};
}

void MixPlan::RequireOnePart(const LeastMemory& to_train, const LeastMemory& to_evaluate) {
  const DeviceSpan devices = job_.devices.list;
  const PlacedBytes more = LargestParts(1) + least_window_;
  const uint64_t host = to_train.host + (devices.size() * more.host);
  const uint64_t device = to_train.device + more.device;
  const PlacedBytes least{std::max(host, to_evaluate.host), std::max(device, to_evaluate.device)};
  const BufferManager& memory = job_.resources.memory;
  const BufferManager& tightest = (*std::ranges::min_element(devices, {}, [](const auto& one) {
                                    return one->memory().available();
                                  }))->memory();

  const PartSource& source = parts_.source();
  const PlacedBytes rows = Place(0, source.keeper.Footprint(source.rows(parts_.largest())));
  const PlacedBytes room = RoomBeside(to_train) - (more - rows);
  if (shared_ && host >= to_evaluate.host) parts_.RequireRoom(memory, host, room.host);
  if (!shared_ && device >= to_evaluate.device) parts_.RequireRoom(tightest, device, room.device);
  const std::string remedy = SmallerBatches(job_.options().batch_size);
  if (!shared_) tightest.Require(least.device, "one batch", remedy);
  memory.Require(least.host, "one batch", remedy);
  summary.minimum_memory = memory.BudgetFor(least.host);
  summary.minimum_device_memory = shared_ ? 0 : tightest.BudgetFor(least.device);
}

// Has the parts' lists paged with them, if the parts of all of a device's slots then fit in `room`.
// A part that only passes through the shelf gains nothing from that.
void MixPlan::AddLists(PlacedBytes room) {
  const auto fits = [&] { return (LargestParts(slots_) + least_window_).FitsIn(room); };
  if (!fits() || job_.model().relates()) return;
  const Graph& dataset = job_.dataset;
  const StoredParts& stored = parts_.stored();
  std::vector<uint64_t> starts = {0};
  for (uint32_t part = 0; part < stored.size(); ++part) starts.push_back(stored.nodes(part).end);
  Scanner scanner(job_.resources, sampling, Caching::kNever);
  const BlockFile& offsets = dataset.adjacency().offsets.file();
  GatherInPlace(scanner, offsets, sizeof(uint64_t), dataset.info().edges + 1,
                std::array{std::span(starts)});
  if (!std::ranges::is_sorted(starts)) FailOutOfRange(offsets);

  shelf.weights = hops_.front().aggregation.weights;
  for (const uint32_t part : parts_.trained()) {
    const uint64_t bytes = PartLists::Footprint(dataset, stored.nodes(part).size(),
                                                starts[part + 1] - starts[part], shelf.weights);
    shelf.part_bytes[part].host += bytes;
    list_bytes_ += bytes;
  }
  shelf.lists = fits();
  if (shelf.lists) return;
  list_bytes_ = 0;
  for (const uint32_t part : parts_.trained()) shelf.part_bytes[part] = PartBytes(part);
}

void MixPlan::Divide(PlacedBytes room, PlacedBytes room_in_evaluation) {
  summary.mix_fits = (LargestParts(slots_) + least_window_).FitsIn(room);
  shelf.cycles = !summary.mix_fits;
  const size_t held = summary.mix_fits ? slots_ : 1;
  // One more part lets paging overlap with compute, but where each window reads its parts again,
  // the window must not be the loser.
  const PlacedBytes with_next = LargestParts(held + 1);
  summary.parts_overlap =
      ((summary.mix_fits ? with_next : with_next * 2) + least_window_).FitsIn(room);
  shelf.capacity = summary.parts_overlap ? with_next : LargestParts(held);

  const uint64_t spare = (room - shelf.capacity - least_window_).host;
  for (ScanShape* shape : {&shelf.scan, &sampling}) {
    const uint64_t before = shape->Footprint();
    if (shape == &shelf.scan || !shelf.lists)
      *shape = shape->Grown(spare, job_.dataset.info().bytes);
    room.host -= shape->Footprint() - before;
  }

  // Unless the lists are on the shelf, each window reads them again.
  const uint64_t steps = shelf.lists ? std::max(kUsualWindowSteps, job_.resources.pool.threads())
                                     : 2 * summary.batches;
  const uint64_t most_steps = CeilDiv(kMostWindowBatches, slots_);
  window = (StepBytes() * std::min(steps, most_steps))
               .AtLeast(least_window_)
               .AtMost(room - shelf.capacity);

  // Parts that stay for the next epoch take memory from evaluation, which a few do not repay.
  const PlacedBytes all = LargestParts(summary.parts);
  const PlacedBytes kept = all.AtMost(room - window).AtMost(room_in_evaluation / 4 * 3);
  keeps_shelf = shelf.capacity.AtLeast(all / 4).FitsIn(kept);
  if (keeps_shelf) shelf.capacity = kept;
}

void MixPlan::EstimateReads() {
  const double steps = std::max(TimesIn(StepBytes(), window), 1.0 / static_cast<double>(slots_));
  summary.window_batches = std::clamp<uint64_t>(std::llround(steps), 1, summary.batches);
  const double windows = std::ceil(static_cast<double>(summary.batches) / steps);
  const double again = summary.mix_fits ? 0 : (windows - 1) * summary.mix / summary.parts;
  auto once = static_cast<double>(list_bytes_);
  for (const uint32_t part : parts_.trained()) once += RowBytesRead(parts_.source(), part);
  double bytes = once * (1 + again);
  if (!shelf.lists) {
    const double lists = static_cast<double>(job_.dataset.info().edges * job_.dataset.id_bytes());
    bytes += lists * (1 + ((windows - 1) * summary.mix / summary.parts));
  }
  summary.paged_bytes = static_cast<uint64_t>(bytes);
  summary.passes = summary.features_fit ? 0 : 1 + std::llround(again);
}

}  // namespace sluice
