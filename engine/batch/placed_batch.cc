#include "engine/batch/placed_batch.h"

#include <ranges>

namespace sluice {

template <typename Place>
void PlacedBatch::PlaceArrays(const Place& place) {
  const SampledBatch& sample = *ready_.sample;
  ready_.input.hops.clear();
  for (const Block& block : sample.blocks | std::views::reverse) {
    ready_.input.hops.push_back(block.View(place));
  }
  ready_.input.normalisers = place(sample.normalisers.span());
  pull_.keys = place(sample.keys());
  pull_.indptr = place(sample.indptr.span());
  pull_.edge_weights = place(sample.edge_weights.span());
}

PlacedBatch::PlacedBatch(Device& device, Uploader& uploader, const Batch& batch,
                         const Accumulators& layout)
    : device_(&device), ready_{.sample = &batch.sample, .input = {.gathered = layout}} {
  Accumulators& input = ready_.input.gathered;
  input.rows = batch.sample.normalisers.size();
  input.data = batch.storage.data();
  if (device.on_host()) {
    PlaceArrays([](auto values) { return values.data(); });
    return;
  }
  // Padding is sent too, so that small arrays share a copy.
  const auto padded = [](auto values) { return RoundUp(values.size_bytes(), sizeof(uint64_t)); };
  uint64_t bytes = 0;
  PlaceArrays([&](auto values) {
    bytes += padded(values);
    return values.data();
  });
  arrays_ = uploader.Allocate(bytes, "a batch");
  std::byte* next = arrays_.data;
  PlaceArrays([&](auto values) {
    auto* const there = reinterpret_cast<decltype(values.data())>(next);
    uploader.Copy(next, std::as_bytes(values));
    if (padded(values) > values.size_bytes())
      uploader.Space(next + values.size_bytes(), padded(values) - values.size_bytes());
    next += padded(values);
    return values.empty() ? nullptr : there;
  });
  if (input.data != nullptr) {
    input_ = uploader.Allocate(batch.storage.size(), "a batch's input");
    uploader.Copy(input.data = input_.data, batch.storage.span());
  }
  uploader.Drain();
}

void PlacedBatch::Pull(const KeptRows& kept, EdgeKeys edge_keys) {
  Accumulators& input = ready_.input.gathered;
  if (input.data == nullptr) {
    input_ = device_->Allocate(input.rows * input.row_bytes(), "a batch's input");
    input.data = input_.data;
  }
  pull_.table = kept.rows.data;
  pull_.type = kept.type;
  pull_.first_row = kept.first_row;
  pull_.norms = kept.norms.floats();
  pull_.edge_keys = edge_keys;
  pull_.into = input;
  device_->Run(pull_);
}

}  // namespace sluice
