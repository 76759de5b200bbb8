#include "storage/io/file_system.h"

#include <cerrno>
#include <system_error>

#include "sluice/runtime.h"
#include "storage/base/fail.h"
#include "storage/io/paths.h"

namespace sluice {

void File::ReadExactly(uint64_t offset, std::span<std::byte> out) const {
  const size_t got = ReadAt(offset, out);
  if (got < out.size()) FailTruncated(path(), offset + got);
}

void FailSystemCall(const Path& path, std::string_view action, int error_number) {
  const bool wrong_path = error_number == ENOENT || error_number == ENOTDIR ||
                          error_number == EISDIR || error_number == EACCES ||
                          error_number == EROFS || error_number == ENAMETOOLONG;
  const bool full = error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
  Fail(wrong_path ? ErrorKind::kInput : ErrorKind::kSystem, "{}: cannot {}: {}{}", path.string(),
       action, std::generic_category().message(error_number),
       full ? "; free some space, or write to another disk" : "");
}

void FailTruncated(const Path& path, uint64_t offset) {
  Fail(ErrorKind::kDamaged, "{}: is truncated near byte {}; copy or make it again", path.string(),
       offset);
}

Path FolderOf(const Path& path) {
  const Path parent = (path.has_filename() ? path : path.parent_path()).parent_path();
  return parent.empty() ? "." : parent;
}

uint64_t FreeSpaceFor(FileSystem& fs, const Path& path) {
  Path folder = RealPath(path);
  while (fs.KindOf(folder) != PathKind::kFolder) folder = folder.parent_path();
  return fs.FreeSpace(folder);
}

Path Absolute(const Path& path) {
  return path.empty() ? path : std::filesystem::absolute(path).lexically_normal();
}

std::string ReadFile(FileSystem& fs, const Path& path, uint64_t max_bytes) {
  const auto file = fs.Open(path, Access::kBuffered);
  const uint64_t size = file->Size();
  if (size > max_bytes) {
    Fail(ErrorKind::kDamaged, "{}: holds {}, but should hold {} at most", path.string(),
         FormatBytes(size), FormatBytes(max_bytes));
  }
  std::string text(size, '\0');
  file->ReadExactly(0, std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace sluice
