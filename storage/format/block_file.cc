#include "storage/format/block_file.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "storage/base/fail.h"
#include "storage/format/checksum.h"

namespace sluice {
namespace {

Path DataPath(Path stem) { return stem += ".bin"; }
Path SumsPath(Path stem) { return stem += ".sum"; }

uint64_t SumsBytes(uint64_t bytes) { return CeilDiv(bytes, kBlockBytes) * sizeof(uint32_t); }

// Each 64 KiB of the checksums is hashed with the hash so far as its seed.
std::string DigestOf(const File& sums) {
  std::vector<std::byte> page(KiB(64));
  const uint64_t size = sums.Size();
  uint64_t hash = 0;
  for (uint64_t offset = 0; offset < size; offset += page.size()) {
    const auto part = std::span(page).first(std::min<uint64_t>(page.size(), size - offset));
    sums.ReadExactly(offset, part);
    hash = Hash(part, hash);
  }
  return HexDigest(hash);
}

std::unique_ptr<File> OpenSized(FileSystem& fs, const Path& path, Access access, uint64_t bytes) {
  auto file = fs.Open(path, access);
  const uint64_t size = file->Size();
  if (size != bytes) {
    Fail(ErrorKind::kDamaged,
         "{}: is {}: it holds {} bytes and should hold {}; copy or import the data set again",
         path.string(), size < bytes ? "truncated" : "too long", size, bytes);
  }
  return file;
}

std::unique_ptr<File> Counted(const Resources& resources, Lifetime lifetime,
                              std::unique_ptr<File> file) {
  return lifetime == Lifetime::kScratch ? resources.scratch.Count(std::move(file))
                                        : std::move(file);
}

}  // namespace

std::unique_ptr<BlockFile> BlockFile::Open(const Resources& resources, const Path& stem,
                                           const FileRecord& record, Lifetime lifetime) {
  const Access access = resources.io == IoBackend::kMmap ? Access::kBuffered : Access::kDirect;
  auto data = OpenSized(resources.fs, DataPath(stem), access, RoundUp(record.bytes, kBlockBytes));
  auto sums = OpenSized(resources.fs, SumsPath(stem), Access::kBuffered, SumsBytes(record.bytes));
  if (access == Access::kDirect && !data->direct()) {
    resources.monitor.NoticeOnce(
        fmt::format("{}: its file system refuses direct I/O, so reads go through the page cache",
                    FolderOf(stem).string()));
  }
  if (DigestOf(*sums) != record.digest) {
    Fail(ErrorKind::kDamaged,
         "{}: is damaged: it does not match the manifest; copy or import the data set again",
         sums->path().string());
  }
  return std::make_unique<BlockFile>(resources.memory,
                                     Counted(resources, lifetime, std::move(data)), std::move(sums),
                                     record.bytes);
}

void BlockFile::CheckSizes(FileSystem& fs, const Path& stem, const FileRecord& record) {
  OpenSized(fs, DataPath(stem), Access::kBuffered, RoundUp(record.bytes, kBlockBytes));
  OpenSized(fs, SumsPath(stem), Access::kBuffered, SumsBytes(record.bytes));
}

uint64_t BlockFile::BytesOnDisk(uint64_t bytes) {
  return RoundUp(bytes, kBlockBytes) + SumsBytes(bytes);
}

std::array<Path, 2> BlockFile::PathsOf(const Path& stem) {
  return {DataPath(stem), SumsPath(stem)};
}

FileRecord BlockFile::Record() const { return {.bytes = bytes_, .digest = DigestOf(*sums_)}; }

BlockFile::BlockFile(BufferManager& memory, std::unique_ptr<File> data, std::unique_ptr<File> sums,
                     uint64_t bytes)
    : memory_(memory),
      id_(memory.NewFileId()),
      data_(std::move(data)),
      sums_(std::move(sums)),
      bytes_(bytes) {}

BlockFile::~BlockFile() { memory_.ForgetFile(id_); }

void BlockFile::FailChecksum(uint64_t block) const {
  Fail(ErrorKind::kDamaged,
       "{}: is damaged: the block at byte {} fails its checksum; copy or import it again",
       data_->path().string(), block * kBlockBytes);
}

uint64_t BlockFileWriter::Footprint(uint64_t buffer_bytes) {
  return (2 * BufferManager::Charge(buffer_bytes)) + BufferManager::Charge(SumsBytes(buffer_bytes));
}

BlockFileWriter::BlockFileWriter(const Resources& resources, const Path& stem,
                                 uint64_t buffer_bytes, Lifetime lifetime)
    : BlockFileWriter(
          resources.memory,
          Counted(resources, lifetime, resources.fs.Create(DataPath(stem), Access::kDirect)),
          resources.fs.Create(SumsPath(stem), Access::kBuffered), buffer_bytes) {}

BlockFileWriter::BlockFileWriter(const Resources& resources, uint64_t buffer_bytes)
    : BlockFileWriter(resources.memory, resources.scratch.Create(Access::kDirect),
                      resources.scratch.Create(Access::kBuffered), buffer_bytes) {}

BlockFileWriter::BlockFileWriter(std::unique_ptr<BlockFile> used, uint64_t buffer_bytes)
    : BlockFileWriter(used->memory_, std::move(used->data_), std::move(used->sums_), buffer_bytes) {
}

BlockFileWriter::BlockFileWriter(BufferManager& memory, std::unique_ptr<File> data,
                                 std::unique_ptr<File> sums, uint64_t buffer_bytes)
    : memory_(memory),
      data_(std::move(data)),
      sums_(std::move(sums)),
      filling_(memory.Allocate(buffer_bytes, "a write buffer")),
      flushing_(memory.Allocate(buffer_bytes, "a write buffer")),
      checksums_(memory.AllocateArray<uint32_t>(buffer_bytes / kBlockBytes, "checksums")) {}

void BlockFileWriter::Append(std::span<const std::byte> data) {
  while (!data.empty()) {
    const size_t size = std::min(data.size(), Space().size());
    std::memcpy(Space().data(), data.data(), size);
    Advance(size);
    data = data.subspan(size);
  }
}

void BlockFileWriter::Advance(size_t bytes) {
  filled_ += bytes;
  if (filled_ == filling_.size()) StartFlush();
}

void BlockFileWriter::StartFlush() {
  AwaitFlush();
  const size_t blocks = CeilDiv(filled_, kBlockBytes);
  std::ranges::fill(Space().first((blocks * kBlockBytes) - filled_), std::byte{0});
  std::swap(filling_, flushing_);
  // If no thread can start, the write is done when it is awaited.
  flush_ = std::async(
      std::launch::async | std::launch::deferred, [this, blocks, first = flushed_ / kBlockBytes] {
        for (size_t i = 0; i < blocks; ++i) {
          checksums_[i] = BlockChecksum(flushing_.data() + (i * kBlockBytes), first + i);
        }
        data_->WriteAt(first * kBlockBytes, flushing_.span().first(blocks * kBlockBytes));
        sums_->WriteAt(first * sizeof(uint32_t), std::as_bytes(checksums_.span().first(blocks)));
      });
  flushed_ += std::exchange(filled_, 0);
}

void BlockFileWriter::AwaitFlush() {
  if (flush_.valid()) flush_.get();
}

FileRecord BlockFileWriter::Finish() {
  if (filled_ > 0) StartFlush();
  AwaitFlush();
  data_->Sync();
  sums_->Sync();
  filling_ = {};
  flushing_ = {};
  checksums_ = {};
  return {.bytes = flushed_, .digest = DigestOf(*sums_)};
}

std::unique_ptr<BlockFile> BlockFileWriter::FinishAndOpen() {
  const uint64_t size = Finish().bytes;
  return std::make_unique<BlockFile>(memory_, std::move(data_), std::move(sums_), size);
}

}  // namespace sluice
