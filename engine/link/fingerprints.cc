#include "engine/link/fingerprints.h"

#include <algorithm>
#include <optional>

#include "storage/base/keyed_random.h"
#include "storage/dataset/schema.h"
#include "storage/format/block_stream.h"
#include "storage/ids/id_key.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kLeastPrintSortBytes = KiB(1536);
constexpr uint64_t kTagMask = 0xFFFF;

Array<uint64_t> RelationKeys(const Resources& resources, const Graph& dataset) {
  const uint32_t count = dataset.info().relations;
  if (count == 0) return {};
  const HeldSchema held = ReadSchema(resources, dataset);
  const std::vector<std::string>& names = held.schema.relations;
  auto keys = resources.memory.AllocateArray<uint64_t>(count, "relations");
  for (uint32_t i = 0; i < count; ++i)
    keys[i] = IdKey(names.empty() ? std::to_string(i) : names[i]);
  return keys;
}

// Merges the sorter's keys with the ascending `also`, which may be null, and drops repeats.
std::unique_ptr<BlockFile> Distinct(const Resources& resources, ExternalSorter<uint64_t>& sorter,
                                    const BlockFile* also) {
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  uint64_t last = 0;
  const auto add = [&](uint64_t key) {
    if (std::exchange(last, key) != key || writer.bytes() == 0) writer.AppendValue(key);
  };
  const auto others =
      also == nullptr ? nullptr : StreamOf(resources.memory, *also, kLeastStreamBuffer);
  uint64_t other = 0;
  bool more = others && others->ReadValue(other);
  sorter.Finish([&](std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) {
      for (; more && other <= key; more = others->ReadValue(other)) add(other);
      add(key);
    }
  });
  for (; more; more = others->ReadValue(other)) add(other);
  return writer.FinishAndOpen();
}

}  // namespace

uint64_t Fingerprints::ScratchBytes(const Graph& dataset, uint64_t links, uint64_t spare) {
  const DatasetInfo& info = dataset.info();
  const uint64_t bytes = links * (info.undirected && info.relations > 0 ? 2 : 1) * sizeof(uint64_t);
  return EndKeys::ScratchBytes(dataset, links, spare) + bytes +
         SortScratchBytes(bytes, kLeastPrintSortBytes + (spare / 2));
}

Fingerprints::Fingerprints(const Resources& resources, const Graph& dataset, uint64_t spare)
    : resources_(resources),
      sort_bytes_(kLeastPrintSortBytes + (spare / 2)),
      undirected_(dataset.info().undirected),
      relation_keys_(RelationKeys(resources, dataset)),
      ends_(resources, dataset, spare) {}

// An undirected triple has a fingerprint for each direction.
void Fingerprints::Scan(const LinkSource& links,
                        const std::function<void(uint64_t, uint64_t)>& visit) const {
  uint64_t place = 0;
  ends_.Scan(links, [&](const Edge& link, uint64_t src_key, uint64_t dst_key) {
    const auto [low, high] = std::minmax(src_key, dst_key);
    const uint64_t ends = RandomKey(low).With(high).bits() & ~kTagMask;
    const auto tagged = [&](uint64_t from) {
      return ends | (1 + (RandomKey(relation_keys_[link.value]).With(from).bits() % kTagMask));
    };
    const bool typed = relation_keys_.size() > 0;
    visit(typed ? tagged(src_key) : ends, place);
    if (typed && undirected_) visit(tagged(dst_key), place);
    ++place;
  });
}

std::unique_ptr<BlockFile> Fingerprints::SetOf(const LinkSource& links,
                                               const BlockFile* also) const {
  ExternalSorter<uint64_t> sorter(resources_, sort_bytes_, UINT32_MAX);
  Scan(links, [&](uint64_t fingerprint, uint64_t) { sorter.Add(fingerprint); });
  return Distinct(resources_, sorter, also);
}

std::unique_ptr<BlockFile> Fingerprints::PlacesIn(const BlockFile& set,
                                                  const LinkSource& links) const {
  constexpr int kPlaceBits = 64;
  ExternalSorter<WideKey> asked(resources_, sort_bytes_, UINT32_MAX);
  uint64_t count = 0;
  Scan(links, [&](uint64_t fingerprint, uint64_t place) {
    asked.Add((WideKey{fingerprint} << kPlaceBits) | place);
    ++count;
  });
  ExternalSorter<uint64_t> found(resources_, sort_bytes_, count);
  const auto members = StreamOf(resources_.memory, set, kLeastStreamBuffer);
  uint64_t member = 0;
  bool more = members->ReadValue(member);
  std::optional<uint64_t> untagged;  // The last member with no relation that has been passed.
  asked.Finish([&](std::span<const WideKey> keys) {
    for (const WideKey key : keys) {
      const auto fingerprint = static_cast<uint64_t>(key >> kPlaceBits);
      for (; more && member < fingerprint; more = members->ReadValue(member)) {
        if ((member & kTagMask) == 0) untagged = member;
      }
      const bool next_matches =
          more && (member == fingerprint || (member & ~kTagMask) == fingerprint);
      if (next_matches || untagged == (fingerprint & ~kTagMask))
        found.Add(static_cast<uint64_t>(key));
    }
  });
  return Distinct(resources_, found, nullptr);
}

}  // namespace sluice
