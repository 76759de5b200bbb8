#include "engine/pipeline/shared_cache.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "net/ranks/shared_memory.h"

namespace sluice {
namespace {

struct Slice {
  const BlockFile* file;
  Range place;
};

// The starts of the files that training reads, those that save most for their size first.
std::vector<Slice> ChooseSlices(const Graph& dataset, bool features, Range room) {
  std::vector<Slice> slices;
  for (const Column* values :
       {&dataset.split(Split::kTrain), &dataset.edges().offsets, &dataset.edges().neighbours,
        &dataset.weights(), &dataset.labels(), &dataset.features()}) {
    if (!values->readable() || (values == &dataset.features() && !features)) continue;
    const BlockFile& file = values->file();
    const uint64_t whole = file.blocks() * kBlockBytes;
    const uint64_t bytes = whole <= room.size() ? whole : RoundDown(room.size(), kChunkBytes);
    slices.push_back({&file, {room.begin, room.begin + bytes}});
    room.begin += bytes;
  }
  return slices;
}

}  // namespace

SharedCache::SharedCache(Channel& host, Scanner& scanner, const Graph& dataset,
                         const LoaderPlan& plan, Device& device, const BlockFile* norms) {
  const Resources& resources = scanner.resources();
  const uint64_t nodes = dataset.info().nodes;
  // Budgets differ a little, so the ranks' plans may too.
  const bool keeps = host.Least(!plan.passes && SharesBudget(device, resources) ? 1 : 0) == 1;
  const bool passes = host.Least(plan.passes && plan.reads_features ? 1 : 0) == 1;
  const FeatureType type = plan.input.KeptType(dataset.info().feature_type);
  const uint64_t row_bytes = uint64_t{plan.input.dim} * ElementBytes(type);
  const uint64_t norms_at = keeps ? RoundUp(nodes * row_bytes, sizeof(float)) : 0;
  const uint64_t files_at =
      RoundUp(norms_at + (keeps && norms != nullptr ? norms->bytes() : 0), kBlockBytes);
  const std::vector<Slice> slices =
      ChooseSlices(dataset, passes, {files_at, files_at + host.Least(plan.shared_bytes)});
  if (slices.back().place.end == 0) return;
  std::optional<Payload> shared = ShareMemory(resources.memory, host, slices.back().place.end);
  if (!shared) {
    resources.monitor.Notice("the ranks on this host cannot share memory, so each keeps a cache");
    return;
  }
  memory = std::move(*shared);
  std::byte* const data = memory.bytes.data();

  for (const auto& [file, place] : slices) {
    const Range own = ShareOf(std::min(place.size(), file->bytes()), host.size(), host.rank());
    ScanBytes(scanner, *file, own,
              [to = data + place.begin + own.begin](std::span<const std::byte> bytes) mutable {
                to = std::ranges::copy(bytes, to).out;
              });
  }
  if (keeps) {
    const auto from_row = [&](uint64_t row) {
      return KeptRows{
          .rows = {data + (row * row_bytes), memory.owner},
          .norms = {norms == nullptr ? nullptr : data + norms_at + (row * sizeof(float))},
          .type = type};
    };
    const Range own = ShareOf(nodes, host.size(), host.rank());
    Uploader uploader(resources.memory, device);
    RowKeeper(RowTable::FeaturesOf(dataset), plan.input, norms != nullptr)
        .Fill(resources.pool, uploader, from_row(own.begin), norms,
              RowKeeper::RowsOf(scanner, own, nodes));
    rows = from_row(0);
  }
  host.Least(0);  // Every part is in.
  for (const auto& [file, place] : slices)
    scanner.Borrow(*file, memory.bytes.subspan(place.begin, place.size()));
}

}  // namespace sluice
