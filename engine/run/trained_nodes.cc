// Two ids with one hash can only leave a node out of a score that it could have been in.
#include "engine/run/trained_nodes.h"

#include <algorithm>
#include <array>
#include <set>

#include "engine/run/run_folder.h"
#include "engine/run/run_results.h"
#include "storage/format/block_stream.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kHashSortBytes = MiB(2);
constexpr uint64_t kAnyNumberOfKeys = uint64_t{1} << 62;

}  // namespace

uint64_t TrainedNodes::Footprint(const Examples& examples, IoBackend io, bool warm) {
  const uint64_t own = examples.count(Split::kTrain);
  const uint64_t own_bytes = (own + 1) * sizeof(uint64_t);
  const uint64_t own_sort =
      own_bytes < kHashSortBytes / 4 ? BufferManager::Charge(own_bytes) : kHashSortBytes;
  return (warm ? 2 * kHashSortBytes : own_sort) +
         examples.KeysFootprint(io, warm ? kAnyNumberOfKeys : own) +
         BlockFileWriter::Footprint(kLeastStreamBuffer);
}

// Earlier runs are taken to have trained on no more nodes, or examples, than this graph has.
uint64_t TrainedNodes::ScratchBytes(const Examples& examples, bool warm) {
  const uint64_t own = examples.count(Split::kTrain);
  if (!warm) return SortScratchBytes(own * sizeof(uint64_t), kHashSortBytes);
  const uint64_t held_out = examples.count(Split::kValid) + examples.count(Split::kTest);
  const uint64_t all = examples.task() == nullptr ? examples.graph().info().nodes : own + held_out;
  return SortScratchBytes((all + held_out) * sizeof(WideKey), kHashSortBytes) +
         (2 * BlockFile::BytesOnDisk(held_out * sizeof(uint64_t)));
}

// A run passes its parent's record on. So if one has none, and the folder of its parent has one now
// or leads in a circle, another run has taken that folder.
std::optional<std::string> TrainedNodes::AddLineage(Path run) {
  FileSystem& fs = resources_.fs;
  if (run.empty()) return std::nullopt;
  if (const std::optional<FileRecord> record = ReadRunResults(fs, run).trained_nodes) {
    AddRecord(run, *record);
    return std::nullopt;
  }
  for (std::set<Path> visited = {run};;) {
    const RunOrigin origin = ReadRunOrigin(fs, run);
    if (origin.labelled()) {
      const bool same = origin.dataset_digest == dataset_.info().digest;
      if (!same && !HoldsDataset(fs, origin.dataset, origin.dataset_digest)) {
        return fmt::format(
            "{0}: does not record the nodes that it trained on, which must not be scored, and its "
            "data set is no longer at {1}; put that back, or run `sluice train ITS-DATA-SET --out "
            "{0} --resume` to say where it is now, or drop --init-from",
            run.string(), origin.dataset.string());
      }
      datasets_.push_back(same ? dataset_.folder() : origin.dataset);
    }
    const Path& parent = origin.parent;
    if (parent.empty()) return std::nullopt;
    if (!IsRunFolder(fs, parent) || ReadRunResults(fs, parent).trained_nodes ||
        !visited.insert(parent).second) {
      if (!origin.labelled() && origin.version > 1) return std::nullopt;  // It had none to pass on.
      return fmt::format(
          "{}: does not record the nodes behind it, which must not be scored, and the run that it "
          "started from is no longer at {}; put that back, or drop --init-from",
          run.string(), parent.string());
    }
    run = parent;
  }
}

void TrainedNodes::VisitHashes(const std::function<void(uint64_t)>& visit) const {
  for (const Path& folder : datasets_) {
    if (folder == dataset_.folder()) {
      examples_.VisitKeys(resources_, Split::kTrain, visit);
    } else {
      const Graph other(resources_, folder, Portion::kGraph);
      Examples(other).VisitKeys(resources_, Split::kTrain, visit);
    }
  }
  for (const auto& [run, record] : records_) {
    const auto file = BlockFile::Open(resources_, run / kTrainedNodesFile, record);
    const auto stream = StreamOf(resources_.memory, *file, kLeastStreamBuffer);
    std::array<uint64_t, 512> buffer{};
    for (std::span<uint64_t> some; !(some = ReadIds(*stream, sizeof(uint64_t), buffer)).empty();)
      std::ranges::for_each(some, visit);
  }
}

FileRecord TrainedNodes::Save(const Path& run) const {
  const bool only_own = records_.empty() && datasets_ == std::vector{dataset_.folder()};
  ExternalSorter<uint64_t> sorter(resources_, kHashSortBytes,
                                  only_own ? examples_.count(Split::kTrain) : kAnyNumberOfKeys);
  VisitHashes([&](uint64_t hash) { sorter.Add(hash); });
  BlockFileWriter writer(resources_, run / kTrainedNodesFile, kLeastStreamBuffer);
  std::optional<uint64_t> last;
  sorter.Finish([&](std::span<const uint64_t> hashes) {
    for (const uint64_t hash : hashes)
      if (std::exchange(last, hash) != hash) writer.AppendValue(hash);
  });
  return writer.Finish();
}

// A key is a hash, above 0 for a trained node or 1 more than its place for a node of the split.
std::unique_ptr<BlockFile> TrainedNodes::PlacesIn(Split split) const {
  ExternalSorter<WideKey> by_hash(resources_, kHashSortBytes, kAnyNumberOfKeys);
  VisitHashes([&](uint64_t hash) { by_hash.Add(WideKey{hash} << 64); });
  uint64_t nodes = 0;
  examples_.VisitKeys(resources_, split,
                      [&](uint64_t hash) { by_hash.Add((WideKey{hash} << 64) | ++nodes); });
  ExternalSorter<uint64_t> places(resources_, kHashSortBytes, nodes);
  std::optional<WideKey> trained;
  by_hash.Finish([&](std::span<const WideKey> keys) {
    for (const WideKey key : keys) {
      const auto low = static_cast<uint64_t>(key);
      if (low == 0) {
        trained = key;
      } else if (trained == key - low) {
        places.Add(low - 1);
      }
    }
  });
  BlockFileWriter writer(resources_, kLeastStreamBuffer);
  places.Finish([&](std::span<const uint64_t> some) { writer.AppendValues(some); });
  return writer.FinishAndOpen();
}

void VerifyTrainedNodes(const Resources& resources, const Path& run, const FileRecord& record,
                        VerifyReport& report) {
  const auto file = BlockFile::Open(resources, run / kTrainedNodesFile, record);
  StreamOf(resources.memory, *file, kLeastStreamBuffer)->Skip(file->bytes());
  report.files += 2;
  report.bytes += BlockFile::BytesOnDisk(file->bytes());
}

}  // namespace sluice
