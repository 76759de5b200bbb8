#include "storage/input/registered_inputs.h"

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "sluice/in_memory.h"

namespace sluice {
namespace {

class FileInMemory final : public File {
 public:
  FileInMemory(Path path, RegisteredInputs::Pieces pieces)
      : path_(std::move(path)), pieces_(std::move(pieces)) {}

  size_t ReadAt(uint64_t offset, std::span<std::byte> out) const override {
    size_t done = 0;
    for (const std::span<const std::byte> piece : pieces_) {
      const size_t skipped = std::min<uint64_t>(offset, piece.size());
      const size_t size = std::min(piece.size() - skipped, out.size() - done);
      std::ranges::copy(piece.subspan(skipped, size), out.subspan(done).begin());
      offset -= skipped;
      done += size;
    }
    return done;
  }
  void WriteAt(uint64_t /*offset*/, std::span<const std::byte> /*data*/) override {
    FailSystemCall(path_, "write", EBADF);
  }
  void Sync() override {}
  uint64_t Size() const override {
    uint64_t size = 0;
    for (const std::span<const std::byte> piece : pieces_) size += piece.size();
    return size;
  }
  const Path& path() const override { return path_; }
  bool direct() const override { return false; }
  int descriptor() const override { return -1; }

 private:
  Path path_;
  RegisteredInputs::Pieces pieces_;
};

Path PathInMemory(std::string_view name) { return std::string(kMemoryFolder).append(name); }

}  // namespace

Path RegisteredInputs::AddFile(std::string_view name, Pieces pieces) {
  const uint64_t bytes = FileInMemory({}, pieces).Size();
  return Add(name, {.pieces = std::move(pieces), .stamp = {bytes}});
}

Path RegisteredInputs::AddTable(std::string_view name, ArrowArrayStream& stream) {
  auto table = std::make_unique<ArrowBatches>(stream, PathInMemory(name));
  const uint64_t bytes = table->bytes();
  return Add(name, {.table = std::move(table), .stamp = {bytes}});
}

// The stamp is new each time, so that no import resumes from what other contents gave.
Path RegisteredInputs::Add(std::string_view name, Entry entry) {
  entry.stamp.modified =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::scoped_lock lock(mutex_);
  return entries_.insert_or_assign(PathInMemory(name), std::move(entry)).first->first;
}

void RegisteredInputs::Clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
}

const RegisteredInputs::Entry* RegisteredInputs::EntryAt(const Path& path) {
  if (!path.native().starts_with(kMemoryFolder)) return nullptr;
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(path);
  return found == entries_.end() ? nullptr : &found->second;
}

const ArrowBatches* RegisteredInputs::TableAt(FileSystem& fs, const Path& path) {
  auto* const inputs = Find<RegisteredInputs>(fs);
  const Entry* const entry = inputs == nullptr ? nullptr : inputs->EntryAt(path);
  return entry == nullptr ? nullptr : entry->table.get();
}

std::unique_ptr<File> RegisteredInputs::Open(const Path& path, Access access) {
  const Entry* const entry = EntryAt(path);
  return entry == nullptr ? disk().Open(path, access)
                          : std::make_unique<FileInMemory>(path, entry->pieces);
}

PathKind RegisteredInputs::KindOf(const Path& path) {
  return EntryAt(path) == nullptr ? disk().KindOf(path) : PathKind::kFile;
}

FileStamp RegisteredInputs::StampOf(const Path& path) {
  const Entry* const entry = EntryAt(path);
  return entry == nullptr ? disk().StampOf(path) : entry->stamp;
}

}  // namespace sluice
