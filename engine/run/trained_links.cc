#include "engine/run/trained_links.h"

#include "storage/format/block_stream.h"
#include "storage/format/publish.h"
#include "storage/format/sealed_json.h"

namespace sluice {
namespace {

constexpr std::string_view kSetName = "trained-links";
constexpr std::string_view kRecordName = "trained-links.json";
constexpr SealedFormat kRecordFormat{.name = "sluice-trained-links", .version = 1};

}  // namespace

bool TrainedLinks::KeptBy(FileSystem& fs, const Path& run) {
  return fs.KindOf(run / kRecordName) != PathKind::kMissing;
}

std::optional<TrainedLinks> TrainedLinks::Read(const Resources& resources, const Path& run) {
  if (!KeptBy(resources.fs, run)) return std::nullopt;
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
