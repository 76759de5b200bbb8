#include "storage/io/scratch.h"

#include <utility>

#include "sluice/runtime.h"
#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

// Raises `value` to at least `floor`, and returns by how much it rose.
uint64_t Raise(std::atomic<uint64_t>& value, uint64_t floor) {
  uint64_t seen = value;
  while (seen < floor) {
    if (value.compare_exchange_weak(seen, floor)) return floor - seen;
  }
  return 0;
}

}  // namespace

class ScratchSpace::CountedFile final : public File {
 public:
  CountedFile(ScratchSpace& space, std::unique_ptr<File> file, bool named)
      : space_(space), file_(std::move(file)), named_(named), size_(named ? file_->Size() : 0) {
    Raise(space_.peak_, space_.used_ += size_);
  }
  CountedFile(const CountedFile&) = delete;
  CountedFile& operator=(const CountedFile&) = delete;
  ~CountedFile() override { space_.used_ -= size_; }

  size_t ReadAt(uint64_t offset, std::span<std::byte> out) const override {
    return file_->ReadAt(offset, out);
  }

  void WriteAt(uint64_t offset, std::span<const std::byte> data) override {
    const uint64_t total = space_.used_ += Raise(size_, offset + data.size());
    space_.CheckLimit(total);
    Raise(space_.peak_, total);
    file_->WriteAt(offset, data);
  }

  // Nobody reads a file with no name after a crash.
  void Sync() override {
    if (named_) file_->Sync();
  }

  uint64_t Size() const override { return file_->Size(); }
  const Path& path() const override { return file_->path(); }
  bool direct() const override { return file_->direct(); }
  int descriptor() const override { return file_->descriptor(); }

 private:
  ScratchSpace& space_;
  std::unique_ptr<File> file_;
  bool named_;
  std::atomic<uint64_t> size_;
};

std::unique_ptr<File> ScratchSpace::Create(Access access) {
  fs_.CreateFolders(folder_);
  return std::make_unique<CountedFile>(*this, fs_.CreateUnnamed(folder_, access), /*named=*/false);
}

std::unique_ptr<File> ScratchSpace::Count(std::unique_ptr<File> file) {
  return std::make_unique<CountedFile>(*this, std::move(file), /*named=*/true);
}

void ScratchSpace::Require(uint64_t bytes) {
  if (bytes == 0) return;
  CheckLimit(used_ + bytes);
  fs_.CreateFolders(folder_);
  const uint64_t space = fs_.FreeSpace(folder_);
  if (bytes > space) {
    Fail(ErrorKind::kSystem,
         "{}: has {} free, but the job needs {} of scratch space; free some, or pass --scratch",
         folder_.string(), FormatBytes(space), FormatBytes(bytes));
  }
}

uint64_t ScratchSpace::Room() {
  const uint64_t space = FreeSpaceFor(fs_, folder_);
  return limit_ == 0 ? space : std::min(space, limit_ - std::min<uint64_t>(limit_, used_));
}

void ScratchSpace::CheckLimit(uint64_t total) const {
  if (limit_ != 0 && total > limit_) {
    // `total` is what the job has needed so far, and it may need more.
    Fail(ErrorKind::kBudget,
         "the job needs at least {} of scratch space but --scratch-limit is {}; raise it to {}MiB",
         FormatBytes(total), FormatBytes(limit_), CeilDiv(2 * total, MiB(1)));
  }
}

}  // namespace sluice
