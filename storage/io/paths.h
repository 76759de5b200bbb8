// Where a path leads, whatever its spelling. Nothing here changes the disk.
#pragma once

#include <cstdint>
#include <optional>

#include "storage/io/file_system.h"

namespace sluice {

// Whether the last name of `path` is a symbolic link.
bool IsLink(const Path& path);

// `path` without a trailing slash or, if that is a link, the end of its chain, which need not
// exist. Throws kInput if the chain is a loop.
Path FollowLinks(const Path& path);

// The absolute path with no link, "." or ".." in it. It need not exist.
Path RealPath(const Path& path);

// Whether `path` is `folder` or lies below it, once all links are followed.
bool IsWithin(const Path& path, const Path& folder);

// Whether a file system, or a bind mount of a folder or a file, is mounted at `path`. Such a path
// cannot be renamed, removed or renamed over.
bool IsMountPoint(const Path& path);

// Identifies what removing a path would remove. It is the same through linked folders and bind
// mounts, and differs between hard links in different folders.
struct EntryId {
  auto operator<=>(const EntryId&) const = default;

  uint64_t device = 0;
  uint64_t folder_inode = 0;
  uint64_t inode = 0;
};

// The id of `path`, or of the link itself if it is one. Nothing if `path` cannot be reached.
std::optional<EntryId> EntryIdOf(const Path& path);

}  // namespace sluice
