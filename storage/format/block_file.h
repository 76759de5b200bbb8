// An array on disk with a checksum for every block: NAME.bin and NAME.sum. See docs/format.md.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <future>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "storage/base/arithmetic.h"
#include "storage/io/file_system.h"
#include "storage/memory/buffer_manager.h"
#include "storage/resources.h"

namespace sluice {

// What a manifest records of a block file.
struct FileRecord {
  uint64_t bytes = 0;  // The file's size before padding.
  std::string digest;  // A hash of the checksums, and so of the contents.
};

// Whether a named block file counts against the scratch limit while it is open.
enum class Lifetime { kLasting, kScratch };

// A finished block file. Read it through a Scanner.
class BlockFile {
 public:
  // Opens `stem`.bin and `stem`.sum, and checks their sizes and the digest against `record`.
  static std::unique_ptr<BlockFile> Open(const Resources& resources, const Path& stem,
                                         const FileRecord& record,
                                         Lifetime lifetime = Lifetime::kLasting);
  // Checks only that both files exist and have the right sizes.
  static void CheckSizes(FileSystem& fs, const Path& stem, const FileRecord& record);
  static uint64_t BytesOnDisk(uint64_t bytes);
  // The two files of `stem`.
  static std::array<Path, 2> PathsOf(const Path& stem);

  BlockFile(BufferManager& memory, std::unique_ptr<File> data, std::unique_ptr<File> sums,
            uint64_t bytes);
  BlockFile(const BlockFile&) = delete;
  BlockFile& operator=(const BlockFile&) = delete;
  ~BlockFile();

  uint64_t id() const { return id_; }  // The key of the file's chunks in the cache.
  uint64_t bytes() const { return bytes_; }
  uint64_t blocks() const { return CeilDiv(bytes_, kBlockBytes); }
  const File& data() const { return *data_; }
  const File& sums() const { return *sums_; }

  // The path of a named file, without ".bin".
  Path stem() const { return Path(data_->path()).replace_extension(); }
  // What a manifest would record of the file. It reads all the checksums.
  FileRecord Record() const;

  [[noreturn]] void FailChecksum(uint64_t block) const;

 private:
  friend class BlockFileWriter;

  BufferManager& memory_;
  uint64_t id_;
  std::unique_ptr<File> data_;
  std::unique_ptr<File> sums_;
  uint64_t bytes_;
};

// Block files by their names.
using BlockFiles = std::map<std::string, std::unique_ptr<BlockFile>>;

// Writes a block file from start to end. One buffer is summed and written, past the page cache,
// while the caller fills the other; so an error may surface in a later call.
class BlockFileWriter {
 public:
  // The working memory of a writer. `buffer_bytes` is a multiple of kBlockBytes.
  static uint64_t Footprint(uint64_t buffer_bytes);

  // Creates `stem`.bin and `stem`.sum.
  BlockFileWriter(const Resources& resources, const Path& stem, uint64_t buffer_bytes,
                  Lifetime lifetime = Lifetime::kLasting);
  // Writes to scratch space.
  BlockFileWriter(const Resources& resources, uint64_t buffer_bytes);
  // Writes over a scratch file, which keeps all the space that it has. That spares the file system
  // from freeing blocks and finding others, and the disk from trimming them.
  BlockFileWriter(std::unique_ptr<BlockFile> used, uint64_t buffer_bytes);

  void Append(std::span<const std::byte> data);
  template <typename T>
  void AppendValues(std::span<T> values) {
    Append(std::as_bytes(values));
  }
  template <typename T>
  void AppendValue(const T& value) {
    if (Space().size() <= sizeof(T)) {
      AppendValues(std::span(&value, 1));
      return;
    }
    std::memcpy(Space().data(), &value, sizeof(T));
    filled_ += sizeof(T);
  }

  // Appending without a copy: fill some of Space(), which is never empty, then Advance.
  std::span<std::byte> Space() const { return filling_.span().subspan(filled_); }
  void Advance(size_t bytes);

  uint64_t bytes() const { return flushed_ + filled_; }

  // Call Finish or FinishAndOpen, once. Both make the file durable and give the buffers back.
  FileRecord Finish();
  std::unique_ptr<BlockFile> FinishAndOpen();

 private:
  BlockFileWriter(BufferManager& memory, std::unique_ptr<File> data, std::unique_ptr<File> sums,
                  uint64_t buffer_bytes);

  void StartFlush();
  void AwaitFlush();

  BufferManager& memory_;
  std::unique_ptr<File> data_;
  std::unique_ptr<File> sums_;
  Buffer filling_;
  Buffer flushing_;
  Array<uint32_t> checksums_;
  size_t filled_ = 0;
  uint64_t flushed_ = 0;
  // The write under way. It is last, so that its destructor waits before the buffers go.
  std::future<void> flush_;
};

}  // namespace sluice
