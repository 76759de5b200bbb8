#include "engine/link/trained_links.h"

#include <set>

#include "engine/embed/embed_run.h"
#include "engine/link/link_splits.h"
#include "storage/format/block_stream.h"
#include "storage/format/publish.h"

namespace sluice {
namespace {

constexpr std::string_view kSetName = "trained-links";
constexpr std::string_view kRecordName = "trained-links.json";
constexpr SealedFormat kRecordFormat{.name = "sluice-trained-links", .version = 1};

static_assert(TrainedLinks::kWarmFootprint >= LinkSplits::kFootprint + MiB(4));

bool HasRecord(FileSystem& fs, const Path& run) {
  return fs.KindOf(run / kRecordName) != PathKind::kMissing;
}

// What a run's settings say of the links that it trained on.
struct Lineage {
  Path dataset;
  std::string digest;
  Path parent;
  bool trains_on_edges = true;
  std::optional<LinkChoice> held_out;
};

Lineage LineageOf(FileSystem& fs, const Path& run) {
  if (IsEmbedRun(fs, run)) {
    const EmbedConfig config = ReadEmbedConfig(fs, run);
    return {config.dataset, config.dataset_digest, config.options.init_from};
  }
  const RunConfig config = ReadRunConfig(fs, run);
  return {config.dataset, config.dataset_digest, config.options.init_from,
          TrainsOnEdges(config.options), LinkChoiceOf(config.options)};
}

void Add(const Resources& resources, const Graph& dataset, const LinkSource& links,
         TrainedLinks& trained) {
  trained.set = Fingerprints(resources, dataset, SpareMemory(resources.memory))
                    .SetOf(links, trained.set.get());
}

// Links that the run held out by files count as trained on, since those files may have changed.
void AddThoseOf(const Resources& resources, const Path& run, const Lineage& lineage,
                const Graph& at_hand, TrainedLinks& trained) {
  const Path& folder = at_hand.info().digest == lineage.digest ? at_hand.folder() : lineage.dataset;
  if (!HoldsDataset(resources.fs, folder, lineage.digest)) {
    trained.unknown = run;
    return;
  }
  const Graph dataset(resources, folder, Portion::kGraph);
  if (!lineage.held_out) {
    Add(resources, dataset, LinksOf(resources, dataset), trained);
    return;
  }
  const LinkSplits splits(resources, dataset, *lineage.held_out, {}, SpareMemory(resources.memory));
  Add(resources, dataset, LinksIn(resources.memory, dataset, splits.file(Split::kTrain)), trained);
}

// For a run that has no record, and so was started from none that has one. If the folder of its
// parent has a record now, or leads in a circle, another run has taken that folder.
TrainedLinks WorkOut(const Resources& resources, Path run, const Graph& at_hand) {
  TrainedLinks trained;
  for (std::set<Path> visited = {run};;) {
    const Lineage lineage = LineageOf(resources.fs, run);
    if (lineage.trains_on_edges) AddThoseOf(resources, run, lineage, at_hand, trained);
    if (lineage.parent.empty()) return trained;
    run = lineage.parent;
    if (!IsRunFolder(resources.fs, run) || HasRecord(resources.fs, run) ||
        !visited.insert(run).second) {
      trained.unknown = run;
      return trained;
    }
  }
}

}  // namespace

TrainedLinks TrainedLinks::Collect(const Resources& resources, const Graph& dataset,
                                   const LinkSource& links, const Path& parent) {
  TrainedLinks trained;
  if (!parent.empty()) {
    std::optional<TrainedLinks> kept = Read(resources, parent);
    trained = kept ? std::move(*kept) : WorkOut(resources, parent, dataset);
  }
  if (links) Add(resources, dataset, links, trained);
  return trained;
}

std::optional<TrainedLinks> TrainedLinks::Read(const Resources& resources, const Path& run) {
  if (!HasRecord(resources.fs, run)) return std::nullopt;
  const Path path = run / kRecordName;
  const Json json = ReadSealed(resources.fs, path, kRecordFormat);
  return ParseMembers(path, [&] {
    const FileRecord record{json.at("bytes").get<uint64_t>(), json.at("digest").get<std::string>()};
    return TrainedLinks{
        record.bytes == 0 ? nullptr : BlockFile::Open(resources, run / kSetName, record),
        json.at("unknown").get<std::string>()};
  });
}

void TrainedLinks::Save(const Resources& resources, const Path& run) const {
  FileRecord record;
  if (set && set->bytes() > 0) {
    BlockFileWriter writer(resources, run / kSetName, MiB(1));
    CopyBytes(*StreamOf(resources.memory, *set, MiB(1)), set->bytes(), writer);
    record = writer.Finish();
  }
  const Json json = {
      {"bytes", record.bytes}, {"digest", record.digest}, {"unknown", unknown.string()}};
  PublishFile(resources.fs, run / kRecordName, BytesOf(Seal(kRecordFormat, json)));
}

void VerifyTrainedLinks(const Resources& resources, const Path& run, VerifyReport& report) {
  const std::optional<TrainedLinks> kept = TrainedLinks::Read(resources, run);
  if (!kept) return;
  ++report.files;
  if (!kept->set) return;
  StreamOf(resources.memory, *kept->set, MiB(1))->Skip(kept->set->bytes());
  report.files += 2;
  report.bytes += BlockFile::BytesOnDisk(kept->set->bytes());
}

}  // namespace sluice
