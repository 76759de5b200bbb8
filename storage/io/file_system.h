// The one seam between Sluice and the disk. Tests put a failing file system behind it.
//
// Every call either does all that was asked or throws an Error that names the path.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/base/block_size.h"

namespace sluice {

using Path = std::filesystem::path;

enum class Access {
  kBuffered,
  kDirect,  // Bypass the page cache if the file system can; File::direct() tells.
};

// An open file. Reads and writes at explicit offsets are thread-safe.
class File {
 public:
  virtual ~File() = default;

  // Fills `out` unless the file ends first, and returns the bytes read.
  virtual size_t ReadAt(uint64_t offset, std::span<std::byte> out) const = 0;
  virtual void WriteAt(uint64_t offset, std::span<const std::byte> data) = 0;
  virtual void Sync() = 0;
  virtual uint64_t Size() const = 0;

  virtual const Path& path() const = 0;
  virtual bool direct() const = 0;
  virtual int descriptor() const = 0;  // The file's descriptor, for io_uring and mmap.

  // As ReadAt, but a file that ends early is damaged.
  void ReadExactly(uint64_t offset, std::span<std::byte> out) const;
};

// Holds an exclusive lock until it is destroyed or the process dies.
class FolderLock {
 public:
  virtual ~FolderLock() = default;
};

enum class PathKind { kMissing, kFile, kFolder, kOther };

// A file's size and time, which change when the file does.
struct FileStamp {
  uint64_t bytes = 0;
  int64_t modified = 0;  // The time of the last change, in nanoseconds.
};

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Opens a regular file for reading.
  virtual std::unique_ptr<File> Open(const Path& path, Access access) = 0;
  // Opens a pipe or a device, or standard input for "-". Each ReadAt goes on where the last ended,
  // whatever its offset.
  virtual std::unique_ptr<File> OpenPipe(const Path& path) = 0;
  // Creates or empties a file, for writing and reading.
  virtual std::unique_ptr<File> Create(const Path& path, Access access) = 0;
  // Opens a file that exists, for writing and reading.
  virtual std::unique_ptr<File> Reopen(const Path& path, Access access) = 0;

  // Creates a file in `folder` that has no name, so that not even a kill leaves it behind.
  virtual std::unique_ptr<File> CreateUnnamed(const Path& folder, Access access) = 0;

  virtual PathKind KindOf(const Path& path) = 0;
  virtual FileStamp StampOf(const Path& path) = 0;
  virtual std::vector<std::string> List(const Path& folder) = 0;  // The names in `folder`, sorted.
  virtual uint64_t FreeSpace(const Path& folder) = 0;

  virtual void CreateFolders(const Path& folder) = 0;
  // Renames atomically, replacing a file or an empty folder at `to`.
  virtual void Rename(const Path& from, const Path& to) = 0;
  // Gives the file `from` the further name `to`, which must be free. Returns false if the file
  // system cannot: the two are on different ones, or it has no hard links or forbids this one.
  [[nodiscard]] virtual bool Link(const Path& from, const Path& to) = 0;
  // Removes a file or a whole folder, if there is one.
  virtual void Remove(const Path& path) = 0;
  // Makes the creations, links, renames and removals in `folder` durable.
  virtual void SyncFolder(const Path& folder) = 0;
  // Locks `folder`, or returns null if someone else holds the lock. The lock follows the folder
  // through a rename.
  virtual std::unique_ptr<FolderLock> TryLock(const Path& folder) = 0;
};

// The operating system's file system. It has no state.
FileSystem& LocalFileSystem();

// Throws the Error for a call that failed with `error_number`. `action` reads "cannot <action>".
[[noreturn]] void FailSystemCall(const Path& path, std::string_view action, int error_number);
[[noreturn]] void FailTruncated(const Path& path, uint64_t offset);

// The folder that holds `path`: "." for a bare name.
Path FolderOf(const Path& path);

// The free bytes on the disk that holds `path`, or would if it were made.
uint64_t FreeSpaceFor(FileSystem& fs, const Path& path);

// The absolute form of `path`, which need not exist. An empty path stays empty.
Path Absolute(const Path& path);

// Reads a whole small file. One above `max_bytes` is damaged.
std::string ReadFile(FileSystem& fs, const Path& path, uint64_t max_bytes);

inline std::span<const std::byte> BytesOf(std::string_view text) {
  return std::as_bytes(std::span(text));
}

}  // namespace sluice
