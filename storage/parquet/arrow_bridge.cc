#include "storage/parquet/arrow_bridge.h"

#include <arrow/buffer.h>
#include <arrow/result.h>

#include <algorithm>
#include <cstring>

#include "storage/base/fail.h"
#include "storage/parquet/parquet.h"

namespace sluice {
namespace {

class ArrowInput final : public arrow::io::RandomAccessFile {
 public:
  ArrowInput(ArrowBridge& bridge, const File& file)
      : bridge_(bridge), file_(file), size_(static_cast<int64_t>(file.Size())) {}

  arrow::Result<int64_t> Read(int64_t bytes, void* out) override {
    size_t got = 0;
    ARROW_RETURN_NOT_OK(bridge_.Attempt([&] {
      got = file_.ReadAt(position_, {static_cast<std::byte*>(out), static_cast<size_t>(bytes)});
    }));
    position_ += static_cast<int64_t>(got);
    return got;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    bytes = std::clamp<int64_t>(size_ - position_, 0, bytes);
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> buffer,
                          arrow::AllocateBuffer(bytes, &bridge_));
    ARROW_ASSIGN_OR_RAISE(const int64_t got, Read(bytes, buffer->mutable_data()));
    return arrow::SliceBuffer(buffer, 0, got);
  }

  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  ArrowBridge& bridge_;
  const File& file_;
  int64_t size_;
  int64_t position_ = 0;
};

class ArrowOutput final : public arrow::io::OutputStream {
 public:
  ArrowOutput(ArrowBridge& bridge, StagedFile& file) : bridge_(bridge), file_(file) {}

  arrow::Status Write(const void* data, int64_t bytes) override {
    position_ += bytes;
    return bridge_.Attempt(
        [&] { file_.Append({static_cast<const std::byte*>(data), static_cast<size_t>(bytes)}); });
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  ArrowBridge& bridge_;
  StagedFile& file_;
  int64_t position_ = 0;
};

}  // namespace

void RequireParquet(const Path& /*path*/) {}

std::shared_ptr<arrow::io::RandomAccessFile> ArrowBridge::Reading(const File& file) {
  return std::make_shared<ArrowInput>(*this, file);
}

std::shared_ptr<arrow::io::OutputStream> ArrowBridge::Writing(StagedFile& file) {
  return std::make_shared<ArrowOutput>(*this, file);
}

// Buffers are aligned to 64, which is all that Arrow asks for.
arrow::Status ArrowBridge::Allocate(int64_t size, int64_t /*alignment*/, uint8_t** out) {
  return Attempt([&] {
    Buffer buffer = memory_.Allocate(std::max<int64_t>(size, 1), what_);
    *out = reinterpret_cast<uint8_t*>(buffer.data());
    buffers_.emplace(*out, std::move(buffer));
    stats_.DidAllocateBytes(size);
  });
}

arrow::Status ArrowBridge::Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                                      uint8_t** ptr) {
  uint8_t* const old = *ptr;
  ARROW_RETURN_NOT_OK(Allocate(new_size, alignment, ptr));
  std::memcpy(*ptr, old, std::min(old_size, new_size));
  Free(old, old_size, alignment);
  return arrow::Status::OK();
}

void ArrowBridge::Free(uint8_t* buffer, int64_t size, int64_t /*alignment*/) {
  buffers_.erase(buffer);
  stats_.DidFreeBytes(size);
}

void ArrowBridge::Rethrow(const std::exception& error) const {
  if (cause_) std::rethrow_exception(cause_);
  if (const auto* ours = dynamic_cast<const Error*>(&error)) throw Error(*ours);
  Fail(ErrorKind::kInput,
       "{}: is damaged, or is Parquet of a kind that cannot be read ({}); export it again",
       path_.string(), Trim(error.what()));
}

}  // namespace sluice
