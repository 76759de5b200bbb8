#include "storage/output/job_files.h"

#include <algorithm>
#include <array>
#include <map>

#include "storage/base/fail.h"
#include "storage/format/publish.h"
#include "storage/input/input.h"
#include "storage/io/paths.h"

namespace sluice {
namespace {

constexpr std::array kStoredKinds = {FolderKind::kDataset, FolderKind::kRun, FolderKind::kShards};

// Looks at every folder above `path`, since a folder such as RUN/table is the run's own too.
void RefuseReservedPlace(FileSystem& fs, const Path& output, const Path& path) {
  Path entry;
  for (Path folder = path; folder.has_relative_path();) {
    entry = entry.empty() ? folder.filename() : folder.filename() / entry;
    folder = folder.parent_path();
    if (IsWorkingName(entry.begin()->string())) {
      Fail(ErrorKind::kUsage,
           "{}: has a name that Sluice keeps for unfinished work; choose another", output.string());
    }
    for (const FolderKind kind : kStoredKinds) {
      if (!IsReserved(kind, *entry.begin()) || !IsProven(fs, folder, kind)) continue;
      Fail(ErrorKind::kUsage,
           "{}: belongs to the {} in {}, so not even --force writes there; choose another name",
           output.string(), Name(kind), folder.string());
    }
  }
}

// As it is spelled too, since a link in a run is the run's wherever it leads.
void RefuseReservedOutput(FileSystem& fs, const Path& output) {
  RefuseReservedPlace(fs, output, RealPath(output));
  RefuseReservedPlace(fs, output, (Absolute(output) / "").parent_path());
}

// The entries that a job would replace or remove.
class Losses {
 public:
  explicit Losses(FileSystem& fs) : fs_(fs) {}

  void AddEntry(const Path& output, const Path& path) {
    if (const auto id = EntryIdOf(path)) outputs_.emplace(*id, output);
  }

  void AddFolder(const Path& output, const Path& folder, FolderKind kind) {
    if (fs_.KindOf(folder) != PathKind::kFolder) return;
    for (const Path& entry : TakeInventory(fs_, folder, kind).own) AddEntry(output, folder / entry);
  }

  void RefuseIfStoredIsLost(const Path& folder) const {
    for (const FolderKind kind : kStoredKinds) {
      if (outputs_.empty() || folder.empty() || !IsProven(fs_, folder, kind)) continue;
      for (const Path& entry : TakeInventory(fs_, folder, kind).own) {
        if (entry != kReportName) RefuseIfLost(folder, folder / entry);
      }
    }
  }

  void RefuseIfInputIsLost(const Path& input) const {
    if (outputs_.empty() || input.empty()) return;
    for (const Source& source : ListSources(fs_, {&input, 1})) {
      if (source.stamp) RefuseIfLost(source.path, source.path);
    }
  }

 private:
  void RefuseIfLost(const Path& input, const Path& file) const {
    for (const Path& spelling : {file, RealPath(file)}) {
      const auto id = EntryIdOf(spelling);
      if (!id || !outputs_.contains(*id)) continue;
      Fail(ErrorKind::kUsage,
           "{}: writing it would destroy {}, which this job reads, so not even --force does; "
           "choose another name",
           outputs_.at(*id).string(), input.string());
    }
  }

  FileSystem& fs_;
  std::map<EntryId, Path> outputs_;  // The output to which each entry is lost.
};

void NoteFilesThatStay(const Resources& resources, const JobFiles::Folder& folder) {
  std::vector<Path> kept = TakeInventory(resources.fs, folder.path, folder.kind).foreign;
  std::erase_if(kept, [](const Path& entry) { return IsHousekeeping(entry.string()); });
  if (kept.empty()) return;
  resources.monitor.Notice(fmt::format(
      "{}: --force leaves {}{} there, as no part of the old {}", folder.path.string(),
      kept.front().string(), kept.size() > 1 ? fmt::format(" and {} more", kept.size() - 1) : "",
      Name(folder.kind)));
}

}  // namespace

void CheckJobFiles(const Resources& resources, const JobFiles& job) {
  FileSystem& fs = resources.fs;
  Losses losses(fs);
  for (const Path& output : job.outputs) {
    if (output.empty()) continue;
    RefuseReservedOutput(fs, output);
    Path target = FollowLinks(output);
    losses.AddEntry(output, target);
    losses.AddEntry(output, target += kPartialSuffix);
  }
  bool replaces = false;
  if (job.folder && !job.folder->path.empty()) {
    const auto& [path, kind, force] = *job.folder;
    RefuseReservedOutput(fs, path);
    // Without --force, the job itself says what to do about a folder of its own kind.
    const bool proven = IsProven(fs, path, kind);
    if (force || !proven) CheckFolderIsFree(fs, path, kind, force);
    replaces = force && proven;
    if (replaces) losses.AddFolder(path, path, kind);
    for (const Path& leftovers : LeftoverFolders(path))
      losses.AddFolder(path, leftovers, FolderKind::kLeftovers);
    if (!job.work_folder.empty()) {
      CheckLeftovers(fs, job.work_folder);
      losses.AddFolder(path, job.work_folder, FolderKind::kLeftovers);
    }
  }
  for (const Path& folder : job.stored) losses.RefuseIfStoredIsLost(folder);
  for (const Path& input : job.inputs) losses.RefuseIfInputIsLost(input);
  if (job.folder && replaces) NoteFilesThatStay(resources, *job.folder);
}

void CheckFileIsFree(FileSystem& fs, const Path& path, bool force) {
  const PathKind kind = fs.KindOf(FollowLinks(path));
  if (kind == PathKind::kMissing) return;
  if (kind != PathKind::kFile) {
    Fail(ErrorKind::kUsage, "{}: exists and is not a regular file; choose another name",
         path.string());
  }
  if (IsMountPoint(path)) {
    Fail(ErrorKind::kUsage,
         "{}: is a file that is mounted by itself, so it cannot be replaced whole; mount its "
         "folder instead",
         path.string());
  }
  if (!force) {
    Fail(ErrorKind::kUsage, "{}: already exists; pass --force to replace it", path.string());
  }
}

}  // namespace sluice
