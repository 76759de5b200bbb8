// From the paths that a user gives to the files that they stand for.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/io/file_system.h"

namespace sluice {

// A column that a partitioned export keeps in a folder's name, as in "country=DE".
struct FolderValue {
  std::string column;
  std::string value;  // The column's value. Empty for a null.
};

// A user's file, an array inside an .npz file, a pipe, or "-" for standard input. ListSources
// makes these.
struct Source {
  Path path;
  std::string member;
  std::optional<FileStamp> stamp;  // The file's size and time. Nothing for a pipe.
  bool listed = false;             // Whether it was found in a folder, rather than named.
  // The columns in the names of the folders below the one that was named.
  std::vector<FolderValue> folder_values;

  // The source as messages name it: "edges.csv", "data.npz:edge_index".
  std::string name() const;
  // The name's ending, in lower case and without a compressor's suffix: ".csv" for "A.CSV.gz".
  std::string extension() const;
};

// What the user's `paths` stand for, in order. A folder stands for the shards under it, sorted by
// name, without markers and checksums such as _SUCCESS and *.crc. "data.npz:x" names a member.
std::vector<Source> ListSources(FileSystem& fs, std::span<const Path> paths);

}  // namespace sluice
