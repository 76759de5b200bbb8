#include "storage/io/paths.h"

#include <sys/stat.h>

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/base/mounts.h"

namespace sluice {
namespace {

constexpr int kMostLinks = 40;  // Linux follows no more links than this.

Path WithoutTrailingSlash(const Path& path) {
  return path.has_filename() ? path : path.parent_path();
}

// Follows one link, and counts it in `links`.
Path TargetOf(const Path& link, int& links) {
  if (++links > kMostLinks)
    Fail(ErrorKind::kInput, "{}: is a link that leads back to itself", link.string());
  std::error_code error;
  const Path target = std::filesystem::read_symlink(link, error);
  if (error) FailSystemCall(link, "follow", error.value());
  return WithoutTrailingSlash(link.parent_path() / target);
}

// std::filesystem::weakly_canonical would stop at a link whose target is missing.
Path Walk(const Path& absolute, int& links) {
  Path real;
  for (const Path& name : absolute) {
    if (name.empty() || name == ".") continue;
    real = name == ".." ? real.parent_path() : real / name;
    if (IsLink(real)) real = Walk(TargetOf(real, links), links);
  }
  return real;
}

}  // namespace

bool IsLink(const Path& path) {
  std::error_code unreachable;
  return std::filesystem::is_symlink(path, unreachable);
}

Path FollowLinks(const Path& path) {
  Path target = WithoutTrailingSlash(path);
  for (int links = 0; IsLink(target);) target = TargetOf(target, links);
  return target;
}

Path RealPath(const Path& path) {
  int links = 0;
  return Walk(std::filesystem::absolute(path.empty() ? "." : path), links);
}

bool IsWithin(const Path& path, const Path& folder) {
  const Path inner = RealPath(path);
  const Path outer = RealPath(folder);
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

bool IsMountPoint(const Path& path) {
  std::error_code unreachable;
  if (!std::filesystem::exists(path, unreachable)) return false;
  return std::ranges::count(ReadMounts(), RealPath(path), &Mount::point) > 0;
}

std::optional<EntryId> EntryIdOf(const Path& path) {
  struct stat entry{};
  struct stat folder{};
  if (lstat(WithoutTrailingSlash(path).c_str(), &entry) != 0 ||
      stat(FolderOf(path).c_str(), &folder) != 0) {
    return std::nullopt;
  }
  return EntryId{.device = entry.st_dev, .folder_inode = folder.st_ino, .inode = entry.st_ino};
}

}  // namespace sluice
