#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "storage/base/fail.h"
#include "storage/io/file_system.h"
#include "storage/io/paths.h"
#include "storage/io/working_names.h"

namespace sluice {
namespace {

constexpr int kLockAttempts = 8;

class Descriptor {
 public:
  // Takes the result of a call such as open, and throws if it failed.
  Descriptor(int result, const Path& path, std::string_view action) : fd_(result) {
    if (fd_ < 0) FailSystemCall(path, action, errno);
  }
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

Descriptor OpenFolder(const Path& folder) {
  return {open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), folder, "open"};
}

class LocalFile : public File {
 public:
  // Direct I/O is switched on after opening, because some file systems refuse it.
  LocalFile(Descriptor fd, Path path, Access access)
      : fd_(std::move(fd)),
        path_(std::move(path)),
        direct_(access == Access::kDirect && fcntl(fd_.get(), F_SETFL, O_DIRECT) == 0) {}

  size_t ReadAt(uint64_t offset, std::span<std::byte> out) const override {
    size_t done = 0;
    while (done < out.size()) {
      const ssize_t got =
          pread(fd_.get(), &out[done], out.size() - done, static_cast<off_t>(offset + done));
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) FailSystemCall(path_, "read", errno);
      done += got;
      if (got == 0 || (direct_ && done % kBlockBytes != 0)) break;
    }
    return done;
  }

  void WriteAt(uint64_t offset, std::span<const std::byte> data) override {
    for (size_t done = 0; done < data.size();) {
      const ssize_t put =
          pwrite(fd_.get(), &data[done], data.size() - done, static_cast<off_t>(offset + done));
      if (put < 0 && errno == EINTR) continue;
      if (put <= 0) FailSystemCall(path_, "write", put == 0 ? ENOSPC : errno);
      done += put;
    }
  }

  void Sync() override {
    if (fsync(fd_.get()) != 0) FailSystemCall(path_, "flush to disk", errno);
  }

  uint64_t Size() const override {
    struct stat status{};
    if (fstat(fd_.get(), &status) != 0) FailSystemCall(path_, "inspect", errno);
    return status.st_size;
  }

  const Path& path() const override { return path_; }
  bool direct() const override { return direct_; }
  int descriptor() const override { return fd_.get(); }

 private:
  Descriptor fd_;
  Path path_;
  bool direct_;
};

class LocalPipe final : public LocalFile {
 public:
  LocalPipe(Descriptor fd, const Path& path) : LocalFile(std::move(fd), path, Access::kBuffered) {}

  size_t ReadAt(uint64_t /*offset*/, std::span<std::byte> out) const override {
    size_t done = 0;
    while (done < out.size()) {
      const ssize_t got = read(descriptor(), &out[done], out.size() - done);
      if (got == 0) break;
      if (got < 0 && errno != EINTR) FailSystemCall(path(), "read", errno);
      done += std::max<ssize_t>(got, 0);
    }
    return done;
  }
};

// A lock on a folder itself would be local to each NFS client, so it is on a file in the folder.
// The holder removes that file before it lets go, which leaves a finished folder without it.
class LocalLock final : public FolderLock {
 public:
  LocalLock(Descriptor folder, Descriptor file)
      : folder_(std::move(folder)), file_(std::move(file)) {}
  LocalLock(const LocalLock&) = delete;
  LocalLock& operator=(const LocalLock&) = delete;
  ~LocalLock() override {
    if (IsCurrent()) unlinkat(folder_.get(), kLockName, 0);
  }

  // Whether the file still has its name.
  bool IsCurrent() const {
    struct stat held{};
    struct stat named{};
    return fstat(file_.get(), &held) == 0 &&
           fstatat(folder_.get(), kLockName, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           held.st_ino == named.st_ino;
  }

 private:
  Descriptor folder_;
  Descriptor file_;
};

void Check(const std::error_code& error, const Path& path, std::string_view action) {
  if (error) FailSystemCall(path, action, error.value());
}

// Removes `name` from the folder `parent`, and follows no link. Messages call it `path`.
// This is not std::filesystem::remove_all, because PyPI's LibTorch exports a copy of that which
// crashes on a folder that is not empty, and a host that links LibTorch would make us call it.
void RemoveAt(int parent, const char* name, const Path& path) {
  const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd < 0 && errno == ENOENT) return;
  const bool is_folder = fd >= 0 || (errno != ENOTDIR && errno != ELOOP);
  if (is_folder) {
    const Descriptor folder(fd, path, "remove");
    for (const std::string& inner : LocalFileSystem().List(path))
      RemoveAt(folder.get(), inner.c_str(), path / inner);
  }
  if (unlinkat(parent, name, is_folder ? AT_REMOVEDIR : 0) != 0 && errno != ENOENT)
    FailSystemCall(path, "remove", errno);
}

class Local final : public FileSystem {
 public:
  std::unique_ptr<File> Open(const Path& path, Access access) override {
    // Checked first, because opening a pipe would block.
    const PathKind kind = KindOf(path);
    if (kind == PathKind::kFolder || kind == PathKind::kOther) {
      Fail(ErrorKind::kInput, "{}: is {}, but a regular file is needed", path.string(),
           kind == PathKind::kFolder ? "a folder" : "a pipe or a device");
    }
    Descriptor fd(open(path.c_str(), O_RDONLY | O_CLOEXEC), path, "open");
    return std::make_unique<LocalFile>(std::move(fd), path, access);
  }

  std::unique_ptr<File> OpenPipe(const Path& path) override {
    const int result = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    return std::make_unique<LocalPipe>(Descriptor(result, path, "open"), path);
  }

  std::unique_ptr<File> Create(const Path& path, Access access) override {
    Descriptor fd(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), path, "create");
    return std::make_unique<LocalFile>(std::move(fd), path, access);
  }

  std::unique_ptr<File> Reopen(const Path& path, Access access) override {
    Descriptor fd(open(path.c_str(), O_RDWR | O_CLOEXEC), path, "open");
    return std::make_unique<LocalFile>(std::move(fd), path, access);
  }

  std::unique_ptr<File> CreateUnnamed(const Path& folder, Access access) override {
    std::string name = folder / "sluice-scratch-XXXXXX";
    Descriptor fd(mkostemp(name.data(), O_CLOEXEC), folder, "create a scratch file");
    if (unlink(name.c_str()) != 0) FailSystemCall(name, "remove", errno);
    return std::make_unique<LocalFile>(std::move(fd), name, access);
  }

  PathKind KindOf(const Path& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      if (errno == ENOENT || errno == ENOTDIR) return PathKind::kMissing;
      FailSystemCall(path, "inspect", errno);
    }
    if (S_ISREG(status.st_mode)) return PathKind::kFile;
    return S_ISDIR(status.st_mode) ? PathKind::kFolder : PathKind::kOther;
  }

  FileStamp StampOf(const Path& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) FailSystemCall(path, "inspect", errno);
    return {.bytes = static_cast<uint64_t>(status.st_size),
            .modified = (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec};
  }

  std::vector<std::string> List(const Path& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    Check(error, folder, "list");
    std::ranges::sort(names);
    return names;
  }

  uint64_t FreeSpace(const Path& folder) override {
    std::error_code error;
    const uint64_t bytes = std::filesystem::space(folder, error).available;
    Check(error, folder, "inspect");
    return bytes;
  }

  void CreateFolders(const Path& folder) override {
    std::error_code error;
    std::filesystem::create_directories(RealPath(folder), error);  // Also where a link dangles.
    Check(error, folder, "create");
  }

  void Rename(const Path& from, const Path& to) override {
    if (rename(from.c_str(), to.c_str()) != 0) FailSystemCall(to, "put in place", errno);
  }

  bool Link(const Path& from, const Path& to) override {
    if (linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
    if (errno == EXDEV || errno == EPERM || errno == EMLINK || errno == ENOTSUP || errno == ENOSYS)
      return false;
    FailSystemCall(errno == ENOENT ? from : to, "link", errno);
  }

  void Remove(const Path& path) override { RemoveAt(AT_FDCWD, path.c_str(), path); }

  void SyncFolder(const Path& folder) override {
    // EINVAL comes from file systems whose folders need no flush.
    if (fsync(OpenFolder(folder).get()) != 0 && errno != EINVAL) {
      FailSystemCall(folder, "flush to disk", errno);
    }
  }

  std::unique_ptr<FolderLock> TryLock(const Path& folder) override {
    // The last holder may remove the file between our opening it and our locking it.
    for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
      Descriptor parent = OpenFolder(folder);
      Descriptor file(
          openat(parent.get(), kLockName, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666), folder,
          "write");
      // Other errors come from network file systems that are mounted without locks.
      if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) break;
      auto lock = std::make_unique<LocalLock>(std::move(parent), std::move(file));
      if (lock->IsCurrent()) return lock;
    }
    return nullptr;
  }
};

}  // namespace

FileSystem& LocalFileSystem() {
  static Local local;
  return local;
}

}  // namespace sluice
