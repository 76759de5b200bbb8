#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "storage/io/file_system.h"

namespace sluice {

// Temporary files under one limit. They have no names, so they vanish when closed, even by a kill.
// Thread-safe. It must outlive its files.
class ScratchSpace {
 public:
  // A `limit` of 0 is no limit. `folder` is created at the first need.
  ScratchSpace(FileSystem& fs, Path folder, uint64_t limit)
      : fs_(fs), folder_(std::move(folder)), limit_(limit) {}

  // Creates a scratch file. A write that would pass the limit throws kBudget.
  std::unique_ptr<File> Create(Access access);
  // Counts a named file against the limit for as long as the result lives. For what a job keeps
  // under folder() to resume from, and removes itself.
  std::unique_ptr<File> Count(std::unique_ptr<File> file);
  const Path& folder() const { return folder_; }

  // Throws if `bytes` more would pass the limit or fill the disk. For refusing before work starts.
  void Require(uint64_t bytes);

  // The most bytes that Require would allow.
  uint64_t Room();

  uint64_t peak_bytes() const { return peak_; }

 private:
  class CountedFile;

  void CheckLimit(uint64_t total) const;

  FileSystem& fs_;
  Path folder_;
  uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
  std::atomic<uint64_t> peak_ = 0;
};

}  // namespace sluice
