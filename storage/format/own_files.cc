#include "storage/format/own_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <span>

#include "sluice/runtime.h"
#include "storage/format/sealed_json.h"
#include "storage/io/paths.h"
#include "storage/io/working_names.h"

namespace sluice {
namespace {

// Patterns are fnmatch's, with its extensions. That of a folder ends in a slash.
using Patterns = std::span<const char* const>;

constexpr std::array kDatasetEntries = {
    "@(manifest|portion).json",
    "@(offsets|neighbours|weights|relations|features|labels|ids|id-offsets|schema).@(bin|sum)",
    "@(train|valid|test|valid-triples|test-triples).@(bin|sum)",
    "@(part-offsets|halo|halo-offsets|halo-features|ranks|ranked-nodes).@(bin|sum)",
    "nodes-+([0-9])-+([0-9])-@(cells|times|ids|id-offsets|ranks|ranked-nodes).@(bin|sum)",
    "nodes-+([0-9])-+([0-9])-change-@(keys|cells).@(bin|sum)",
    "edges-+([0-9])-+([0-9])-@(destinations|offsets|neighbours).@(bin|sum)",
    "edges-+([0-9])-+([0-9])-@(cells|times|fences|weights).@(bin|sum)",
    "task-+([0-9])-@(train|valid|test).@(bin|sum)",
};
constexpr std::array kEntriesOfAnyRun = {
    "@(run|usage).json",
    "metrics.jsonl",
    "history.jsonl",
    "trained-nodes.@(bin|sum)",
    "trained-links.@(json|bin|sum)",
    "@(embeddings|inputs)-+([0-9]).@(bin|sum)",
    "@(ids|table)/",
    "ids/ids.json",
    "ids/@(ids|id-offsets|ranked-nodes).@(bin|sum)",
    "table/@(side-[01].bin|map-+([0-9]))",
};
constexpr std::array kTrainEntries = {
    "@(checkpoint|model).safetensors",
    "@(schema|encoders).json",
    "optimisers/",
    "optimisers/+([0-9])-@(even|odd).safetensors",
};
constexpr std::array kEmbedEntries = {"checkpoint.json"};
constexpr std::array kPortionFolders = {"@(graph|shard-+([0-9]))/"};
constexpr std::array kImportWorkEntries = {"journal.json", "@(nodes|values|origins).@(bin|sum)",
                                           "@(draft|spool)-+([0-9]).@(bin|sum)"};

// How every page of `sluice report` begins.
constexpr std::string_view kReportOpening = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

struct Marker {
  FolderKind kind;
  std::string_view path;
  std::string_view format;
};

constexpr std::array kMarkers = {
    Marker{FolderKind::kDataset, "manifest.json", "sluice-dataset"},
    Marker{FolderKind::kRun, "run.json", "sluice-run"},
    Marker{FolderKind::kShards, "graph/portion.json", "sluice-portion"},
};
constexpr uint64_t kMostMarkerBytes = MiB(64);

const Marker& MarkerFor(FolderKind kind) { return kMarkers.at(static_cast<size_t>(kind)); }

bool MatchesAny(Patterns patterns, const std::string& entry) {
  return std::ranges::any_of(patterns, [&](const char* pattern) {
    return fnmatch(pattern, entry.c_str(), FNM_EXTMATCH) == 0;
  });
}

bool IsEntryOf(FolderKind kind, const std::string& entry) {
  switch (kind) {
    case FolderKind::kDataset:
      return MatchesAny(kDatasetEntries, entry);
    case FolderKind::kRun:
      return MatchesAny(kEntriesOfAnyRun, entry) || MatchesAny(kTrainEntries, entry) ||
             MatchesAny(kEmbedEntries, entry);
    case FolderKind::kShards: {
      const size_t inner = entry.find('/') + 1;
      return MatchesAny(kPortionFolders, entry.substr(0, inner)) &&
             (inner == entry.size() || MatchesAny(kDatasetEntries, entry.substr(inner)));
    }
    case FolderKind::kLeftovers:
      return MatchesAny(kImportWorkEntries, entry) ||
             std::ranges::any_of(kMarkers,
                                 [&](const Marker& other) { return IsEntryOf(other.kind, entry); });
  }
  return false;
}

// Up to `bytes` of a regular file, and nothing of anything else.
std::string StartOfFile(FileSystem& fs, const Path& path, uint64_t bytes) {
  if (fs.KindOf(path) != PathKind::kFile) return "";
  const auto file = fs.Open(path, Access::kBuffered);
  std::string text(std::min(bytes, file->Size()), '\0');
  text.resize(file->ReadAt(0, std::as_writable_bytes(std::span(text))));
  return text;
}

// The members of the marker, of any version, unless it is damaged.
std::optional<Json> ReadMarker(FileSystem& fs, const Path& folder, const Marker& marker) {
  const std::string text = StartOfFile(fs, folder / marker.path, kMostMarkerBytes);
  try {
    return Unseal(text, folder / marker.path, {.name = marker.format, .version = INT_MAX});
  } catch (const Error&) {
    return std::nullopt;
  }
}

class Stocktaker {
 public:
  Stocktaker(FileSystem& fs, const Path& folder, FolderKind kind)
      : fs_(fs),
        folder_(folder),
        kind_(kind),
        proven_(kind == FolderKind::kLeftovers || IsProven(fs, folder, kind)) {
    if (kind == FolderKind::kDataset || kind == FolderKind::kRun)
      marker_ = ReadMarker(fs, folder, MarkerFor(kind));
  }

  Inventory Take() && {
    Visit("");
    std::ranges::stable_partition(inventory_.own,
                                  [](const Path& entry) { return entry.stem() == "checkpoint"; });
    return std::move(inventory_);
  }

 private:
  void Visit(const Path& within) {
    for (const std::string& name : fs_.List(folder_ / within)) {
      const Path entry = within / name;
      if (entry == kLockName) continue;
      const bool link = IsLink(folder_ / entry);
      const PathKind found = link ? PathKind::kOther : fs_.KindOf(folder_ / entry);
      const bool own_folder = (link || found == PathKind::kFolder) && Accounts(entry / "");
      const bool own_file = (link || found == PathKind::kFile) && Accounts(entry);
      if (own_folder && !link) Visit(entry);
      (own_folder || own_file ? inventory_.own : inventory_.foreign).push_back(entry);
    }
  }

  bool Accounts(std::string entry) const {
    if (!proven_) return false;
    if (entry == kReportName && kind_ != FolderKind::kDataset && kind_ != FolderKind::kShards)
      return StartOfFile(fs_, folder_ / entry, kReportOpening.size()) == kReportOpening;
    if (entry.ends_with(kPartialSuffix)) entry.resize(entry.size() - kPartialSuffix.size());
    if (!IsEntryOf(kind_, entry)) return false;
    if (!marker_) return true;
    if (kind_ == FolderKind::kRun) return RunCanHave(*marker_, entry);
    return entry.ends_with(".json") || (marker_->contains("files") &&
                                        marker_->at("files").contains(Path(entry).stem().string()));
  }

  // Whether a run with this run.json writes `entry`, which some run may.
  bool RunCanHave(const Json& run, const std::string& entry) const {
    const Json task = run.value("task", Json("node"));
    const bool embeds = task == "embed";
    const bool learns =
        !embeds && run.value(Json::json_pointer("/recipe/inputs"), Json("features")) != "features";
    if (MatchesAny(embeds ? Patterns(kTrainEntries) : Patterns(kEmbedEntries), entry)) return false;
    if (entry == "history.jsonl") return !embeds && IsHistory(fs_, folder_ / entry);
    if (entry.starts_with("trained-")) return run.at("version") != 1;
    if (entry.starts_with("ids/") || entry.starts_with("table/")) return embeds || learns;
    const bool outputs = entry.starts_with("embeddings-");
    if (!outputs && !entry.starts_with("inputs-")) return true;
    const Path twin = Path(entry).replace_extension(entry.ends_with(".bin") ? ".sum" : ".bin");
    return (outputs ? task != "node" : learns) && fs_.KindOf(folder_ / twin) != PathKind::kMissing;
  }

  FileSystem& fs_;
  const Path& folder_;
  FolderKind kind_;
  bool proven_;
  // The marker. If it is whole, it narrows the names that the kind may have.
  std::optional<Json> marker_;
  Inventory inventory_;
};

}  // namespace

std::string_view Name(FolderKind kind) {
  constexpr std::array kNames = {"data set", "run", "set of shards", "unfinished output"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view MarkerOf(FolderKind kind) { return MarkerFor(kind).path; }

bool IsProven(FileSystem& fs, const Path& folder, FolderKind kind) {
  const Marker& marker = MarkerFor(kind);
  const std::string opening =
      fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": ", marker.format);
  return StartOfFile(fs, folder / marker.path, opening.size()) == opening;
}

bool IsHistory(FileSystem& fs, const Path& path) {
  constexpr std::string_view kOpening = R"({"epoch":1,"seconds":)";
  const std::string start = StartOfFile(fs, path, kOpening.size());
  return fs.KindOf(path) == PathKind::kFile &&
         kOpening.starts_with(start.substr(0, start.find('\0')));
}

bool IsReserved(FolderKind kind, const Path& entry) {
  return IsEntryOf(kind, entry) || IsEntryOf(kind, entry / "");
}

// Each file system of the ext family has a lost+found at its root.
bool IsHousekeeping(std::string_view name) { return IsWorkingName(name) || name == "lost+found"; }

Inventory TakeInventory(FileSystem& fs, const Path& folder, FolderKind kind) {
  return Stocktaker(fs, folder, kind).Take();
}

}  // namespace sluice
