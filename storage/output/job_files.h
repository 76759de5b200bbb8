// Keeps a job's outputs off its inputs, and off the files of any data set or run.
#pragma once

#include <optional>
#include <vector>

#include "storage/format/own_files.h"
#include "storage/resources.h"

namespace sluice {

// What a job reads and writes, as the user spelled it. Empty paths are passed over.
struct JobFiles {
  struct Folder {
    Path path;
    FolderKind kind = FolderKind::kDataset;
    bool force = false;
  };

  std::vector<Path> stored;  // Data sets and runs that the job reads.
  // The job's other inputs: files, folders of shards, or "file.npz:member".
  std::vector<Path> inputs;
  // Outputs that the job writes without removing a folder: files, or a folder that it adds to.
  std::vector<Path> outputs;
  std::optional<Folder> folder;  // An output that the job publishes whole.
  Path work_folder;              // A folder that the job clears, and removes at the end.
};

// Throws kUsage if the job would replace or remove an input, or write where a data set or a run
// has, or may come to have, a file of its own. Gives a notice of the user's files that --force will
// leave in the folder. Call it before any work.
void CheckJobFiles(const Resources& resources, const JobFiles& job);

// Throws kUsage unless a file may be published at `path`: nothing is there, or `force` is set and
// a regular file is.
void CheckFileIsFree(FileSystem& fs, const Path& path, bool force);

}  // namespace sluice
