// Which entries of a folder Sluice wrote, and so may remove.
//
// A folder is Sluice's if its marker, such as manifest.json, is sealed JSON of the right format.
// The marker then accounts for the files that docs/format.md lists for that kind of folder, and for
// no others. They need not be whole, so a damaged folder can be replaced.
#pragma once

#include <string_view>
#include <vector>

#include "storage/io/file_system.h"

namespace sluice {

enum class FolderKind {
  kDataset,
  kRun,
  kShards,
  kLeftovers,  // Has one of the working names, and may hold part of any of the others.
};

// A kind as messages name it: "data set".
std::string_view Name(FolderKind kind);

// The marker's path within the folder. Leftovers have none.
std::string_view MarkerOf(FolderKind kind);

// Whether `folder` has the marker of `kind`. One that fails its checksum counts if it still opens
// as only Seal opens a file.
bool IsProven(FileSystem& fs, const Path& folder, FolderKind kind);

// Whether some folder of `kind` has a file or a folder at the relative path `entry`.
bool IsReserved(FolderKind kind, const Path& entry);

// Whether a folder that holds only such names counts as empty.
bool IsHousekeeping(std::string_view name);

// What a folder holds. Paths are relative to the folder. The lock is in neither list.
struct Inventory {
  // Sluice's files, in an order for removal: a checkpoint first, since a run without one cannot be
  // taken for whole, and each folder after its contents. A link under one of Sluice's names is
  // here, and is not followed.
  std::vector<Path> own;
  std::vector<Path> foreign;  // All other entries. A foreign folder stands for its contents.
};

// Lists `folder`. Everything is foreign in a folder that is not proven to be of `kind`. Leftovers
// need no proof.
Inventory TakeInventory(FileSystem& fs, const Path& folder, FolderKind kind);

// The name of a run's page of charts, unless the user chooses another.
inline constexpr std::string_view kReportName = "report.html";

// Whether the file starts as a run's history.jsonl does, or as a kill could have left one.
bool IsHistory(FileSystem& fs, const Path& path);

}  // namespace sluice
