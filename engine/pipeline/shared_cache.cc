#include "engine/pipeline/shared_cache.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "net/ranks/shared_memory.h"

namespace sluice {
namespace {

struct Prefix {
  const BlockFile* file;
  Range place;
};

// A prefix of each of the files that training reads, those that save most for their size first.
std::vector<Prefix> ChoosePrefixes(const Graph& graph, bool features, Range room) {
  std::vector<Prefix> prefixes;
  for (const Column* values :
       {&graph.split(Split::kTrain), &graph.adjacency().offsets, &graph.adjacency().neighbours,
        &graph.weights(), &graph.labels(), &graph.features()}) {
    if (!values->readable() || (values == &graph.features() && !features)) continue;
    const BlockFile& file = values->file();
    const uint64_t whole = file.blocks() * kBlockBytes;
    const uint64_t bytes = whole <= room.size() ? whole : RoundDown(room.size(), kChunkBytes);
    prefixes.push_back({&file, {room.begin, room.begin + bytes}});
    room.begin += bytes;
  }
  return prefixes;
}

}  // namespace

SharedCache::SharedCache(Channel& host, Scanner& scanner, const Graph& graph,
                         const LoaderPlan& plan, Device& device) {
  const Resources& resources = scanner.resources();
  const uint64_t nodes = graph.info().nodes;
  // Budgets differ a little, so the ranks' plans may too.
  const bool keeps =
      host.Least(!plan.window.passes && SharesBudget(device, resources) ? 1 : 0) == 1;
  const bool passes = host.Least(plan.window.passes && plan.reads_features ? 1 : 0) == 1;
  const FeatureType type = plan.window.input.KeptType(graph.info().feature_type);
  const uint64_t row_bytes = uint64_t{plan.window.input.dim} * ElementBytes(type);
  const uint64_t norms_at = keeps ? RoundUp(nodes * row_bytes, sizeof(float)) : 0;
  const uint64_t files_at =
      RoundUp(norms_at + (keeps && plan.keeps_norms ? nodes * sizeof(float) : 0), kBlockBytes);
  const std::vector<Prefix> prefixes =
      ChoosePrefixes(graph, passes, {files_at, files_at + host.Least(plan.shared_bytes)});
  if (prefixes.back().place.end == 0) return;
  std::optional<Payload> shared = ShareMemory(resources.memory, host, prefixes.back().place.end);
  if (!shared) {
    resources.monitor.Notice("the ranks on this host cannot share memory, so each keeps a cache");
    return;
  }
  memory = std::move(*shared);
  std::byte* const data = memory.bytes.data();

  for (const auto& [file, place] : prefixes) {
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
          .norms = {plan.keeps_norms ? data + norms_at + (row * sizeof(float)) : nullptr},
          .type = type};
    };
    const Range own = ShareOf(nodes, host.size(), host.rank());
    Uploader uploader(resources.memory, device);
    RowKeeper(graph.features(), plan.window.input, plan.keeps_norms)
        .Fill(resources.pool, uploader, from_row(own.begin), graph,
              RowKeeper::RowsOf(scanner, own, nodes));
    rows = from_row(0);
  }
  host.Least(0);  // Every rank has read its share.
  for (const auto& [file, place] : prefixes)
    scanner.Borrow(*file, memory.bytes.subspan(place.begin, place.size()));
}

}  // namespace sluice
