#include "engine/run/history.h"

#include "engine/run/progress_json.h"
#include "storage/format/own_files.h"

namespace sluice {
namespace {

constexpr size_t kEpochsInCheckpoint = 64;  // The most epochs that a checkpoint holds itself.
constexpr uint64_t kMostHistoryBytes = MiB(32);

// Calls visit(line) for each line, with its end.
template <typename Visit>
void ForLines(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const size_t size = std::min(text.find('\n'), text.size() - 1) + 1;
    visit(text.substr(0, size));
    text.remove_prefix(size);
  }
}

uint64_t HashLines(std::string_view text, uint64_t hash) {
  ForLines(text, [&](std::string_view line) { hash = Hash(BytesOf(line), hash); });
  return hash;
}

}  // namespace

HistoryMark HistoryMark::Of(const Json& note) {
  if (!note.contains("history")) return {};
  const Json& json = note.at("history");
  return {json.at("epochs"), json.at("bytes"), json.at("hash")};
}

void HistoryMark::AddTo(Json& note) const {
  if (epochs > 0) note["history"] = {{"epochs", epochs}, {"bytes", bytes}, {"hash", hash}};
}

HistoryMark ExtendHistory(FileSystem& fs, const Path& run, std::span<const EpochReport> epochs,
                          HistoryMark mark) {
  if (epochs.size() - mark.epochs <= kEpochsInCheckpoint) return mark;
  std::string lines;
  for (size_t i = mark.epochs; i < epochs.size(); ++i) lines += ToJson(epochs[i], i).dump() + "\n";
  const Path path = run / kHistoryName;
  if (mark.epochs == 0 && fs.KindOf(path) != PathKind::kMissing && !IsHistory(fs, path)) {
    Fail(ErrorKind::kUsage,
         "{}: is not Sluice's, and the run now needs that name; move it, and go on with --resume",
         path.string());
  }
  const auto file =
      mark.epochs == 0 ? fs.Create(path, Access::kBuffered) : fs.Reopen(path, Access::kBuffered);
  file->WriteAt(mark.bytes, BytesOf(lines));
  file->Sync();
  if (mark.epochs == 0) fs.SyncFolder(run);
  return {epochs.size(), mark.bytes + lines.size(), HashLines(lines, mark.hash)};
}

std::vector<EpochReport> ReadHistory(FileSystem& fs, const Path& run, const HistoryMark& mark) {
  std::vector<EpochReport> epochs;
  if (mark.epochs == 0) return epochs;
  const Path path = run / kHistoryName;
  const std::string text = ReadFile(fs, path, kMostHistoryBytes).substr(0, mark.bytes);
  if (HashLines(text, 0) == mark.hash) {
    ParseMembers(path, [&] {
      ForLines(text,
               [&](std::string_view line) { epochs.push_back(ParseEpoch(Json::parse(line))); });
    });
  }
  if (epochs.size() != mark.epochs) {
    Fail(ErrorKind::kDamaged, "{}: does not match the checkpoint; restore a copy of the whole run",
         path.string());
  }
  return epochs;
}

}  // namespace sluice
