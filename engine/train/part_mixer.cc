#include "engine/train/part_mixer.h"

#include "engine/train/input_table.h"

namespace sluice {

PartMixer::PartMixer(const TrainingJob& job)
    : job_(job),
      parts_(job),
      source_{job.dataset,
              parts_.stored(),
              {job.dataset.features(), job.model().InputLayout(job.options().precision),
               /*norms=*/false}} {}

uint64_t PartMixer::Footprint(const TrainingJob& job, bool table_on_disk) {
  const uint32_t parts = job.dataset.info().parts;
  return JobParts::Footprint(parts) + (2 * PartLayout::Footprint(parts)) +
         ((job.devices.list.size() + 1) * PartOrder::Footprint(parts)) +
         (table_on_disk ? TableSlices::Footprint(job) : 0);
}

void PartMixer::Order(BatchSpec& spec) {
  BufferManager& memory = job_.resources.memory;
  loop_.reset();
  slices_.reset();
  if (!layout_) {
    layout_ = job_.config.links() ? std::make_unique<PartLayout>(memory, parts_.stored(),
                                                                 *spec.seeds, spec.seed_bytes)
                                  : std::make_unique<PartLayout>(parts_.stored());
    if (shelves_) paged_ = std::make_unique<PagedParts>(OpenPagedParts(job_, source_, *job_.graph));
    claim_ = memory.Reserve(Footprint(job_, /*table_on_disk=*/false), "the parts");
  }
  order_ = std::make_unique<PartOrder>(*layout_, spec.batch_size, MixFor(job_.options()),
                                       PartOrderKey(spec.key));
  spec.order = order_.get();
  if (job_.looks_ahead) slices_ = std::make_unique<TableSlices>(job_, parts_.stored(), spec);
}

bool PartMixer::Fit(const BatchSpec& spec) {
  if (!shelves_) return false;
  for (fitted_ = *shelves_; fitted_.window > 0; fitted_.window /= 2) {
    if (FitsOnShelves(*paged_, job_.devices.list.size(), fitted_, spec)) return true;
  }
  job_.resources.monitor.NoticeOnce(
      "the parts that meet in a step of this epoch do not fit in memory at once, so it reads as "
      "--strategy exact does; a little more memory would be faster");
  return false;
}

RowPreview PartMixer::preview() {
  if (!slices_) return nullptr;
  return [this](const Batch& batch, uint64_t room, const WantedRowSink& add) {
    return slices_->List(batch, room, add);
  };
}

void PartMixer::Run(const BatchSpec& spec, uint64_t first_step, Profile& profile,
                    const BatchConsumer& consume) {
  loop_ = std::make_unique<ShelfLoop>(job_.resources, *paged_, job_.devices.list, fitted_, spec);
  loop_->Run(first_step, profile, [&](std::span<const Batch> batches) {
    if (job_.table != nullptr) job_.table->rows().Prefetch(batches, nullptr, preview());
    consume(batches);
  });
  loop_->CheckDamage();
  loop_.reset();
}

}  // namespace sluice
