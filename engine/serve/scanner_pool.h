#pragma once

#include <atomic>
#include <memory>

#include "storage/base/semaphore.h"
#include "storage/scan/scanner.h"

namespace sluice {

// A number of scanners, for a server's calls to share. None is held while a client is waited for,
// so a slow client keeps nobody from the disk. Thread-safe.
class ScannerPool {
 public:
  ScannerPool(const Resources& resources, size_t count, const ScanShape& shape, Caching caching)
      : resources_(resources), shape_(shape), caching_(caching), semaphore_(count) {}

  // Calls use(scanner) once one is free. Its scans end at `stop`.
  template <typename Use>
  void With(const std::stop_token& stop, const Use& use) {
    const Permit turn = semaphore_.Acquire(1, stop);
    Scanner scanner(resources_, shape_, caching_);
    scanner.StopOn(stop);
    use(scanner);
    bytes_read_ += scanner.stats().bytes_read;
  }

  uint64_t bytes_read() const { return bytes_read_; }

 private:
  const Resources& resources_;
  ScanShape shape_;
  Caching caching_;
  Semaphore semaphore_;
  std::atomic<uint64_t> bytes_read_ = 0;
};

}  // namespace sluice
