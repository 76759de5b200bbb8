// Gives Arrow our memory and our files, and turns its failures back into our errors.
#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>

#include <exception>
#include <memory>
#include <string>
#include <unordered_map>

#include "storage/format/publish.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// A bridge must outlive every Arrow object that was given it. One thread at a time uses it.
class ArrowBridge final : public arrow::MemoryPool {
 public:
  ArrowBridge(BufferManager& memory, const Path& path)
      : memory_(memory), path_(path), what_("the Parquet pages of " + path.string()) {}

  // Our files as Arrow's. The files outlive the results.
  std::shared_ptr<arrow::io::RandomAccessFile> Reading(const File& file);
  std::shared_ptr<arrow::io::OutputStream> Writing(StagedFile& file);

  // Returns work(). If Arrow throws, this throws the error of ours that caused it, or else says
  // that the file is damaged.
  template <typename Work>
  auto Guard(const Work& work) {
    try {
      return work();
    } catch (const std::exception& error) {
      Rethrow(error);
    }
  }

  // Runs `work` for Arrow, which takes a status rather than an exception.
  template <typename Work>
  arrow::Status Attempt(const Work& work) {
    try {
      work();
      return arrow::Status::OK();
    } catch (const std::exception& error) {
      cause_ = std::current_exception();
      return arrow::Status::IOError(error.what());
    }
  }

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override;
  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                           uint8_t** ptr) override;
  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override;
  int64_t bytes_allocated() const override { return stats_.bytes_allocated(); }
  int64_t total_bytes_allocated() const override { return stats_.total_bytes_allocated(); }
  int64_t num_allocations() const override { return stats_.num_allocations(); }
  std::string backend_name() const override { return "sluice"; }

 private:
  [[noreturn]] void Rethrow(const std::exception& error) const;

  BufferManager& memory_;
  Path path_;
  std::string what_;
  std::unordered_map<void*, Buffer> buffers_;
  arrow::internal::MemoryPoolStats stats_;
  std::exception_ptr cause_;
};

}  // namespace sluice
