#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/serve/scanner_pool.h"
#include "net/rpc/calls.h"
#include "storage/parts/part_index.h"

namespace sluice {

// The parts that trainers have dealt to a batch server, each with its halo's rows and its own. A
// part is read when it is first asked for, in place of the one that was asked for longest ago.
class HeldParts {
 public:
  struct Part {
    PartIndex index;
    Buffer rows;  // The features as they are stored, in the order of PartIndex::RowOf.
  };

  // The memory that the largest part takes.
  static uint64_t Footprint(const Graph& dataset, const StoredParts& parts);

  HeldParts(const Graph& dataset, const StoredParts& parts, ScannerPool& scanners, size_t room)
      : dataset_(dataset), parts_(parts), scanners_(scanners), room_(room) {}

  const StoredParts& stored() const { return parts_; }

  // The part is held while the result is. Throws kUsage if there is no such part. Thread-safe.
  std::shared_ptr<const Part> Get(const PartChoice& choice, const std::stop_token& stop);
  bool crowded() const { return waiting_ > 0; }
  uint64_t paged() const { return paged_; }

 private:
  struct Entry {
    PartChoice choice;
    std::unique_ptr<Part> part;  // Null while the part is being read, or if that failed.
    int users = 0;
  };

  Entry* FindOrEvict(const PartChoice& choice);
  std::unique_ptr<Part> Read(const PartChoice& choice, const std::stop_token& stop);

  const Graph& dataset_;
  const StoredParts& parts_;
  ScannerPool& scanners_;
  size_t room_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Entry> entries_;  // The latest to be asked for is last.
  std::atomic<int> waiting_ = 0;
  std::atomic<uint64_t> paged_ = 0;
};

}  // namespace sluice
