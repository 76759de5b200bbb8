// Answers calls for rows and for sums. A call works through its request a slice at a time, in
// memory that is its connection's own, so its size is no limit and it waits for no other client.
#pragma once

#include <atomic>
#include <cstdint>

#include "engine/serve/row_store.h"
#include "net/rpc/server.h"

namespace sluice {

class RowService {
 public:
  struct Shape {
    // Of one call.
    uint64_t Footprint() const {
      return BufferManager::Charge(request_bytes) + (2 * BufferManager::Charge(slice_bytes));
    }

    uint64_t request_bytes = KiB(512);
    uint64_t slice_bytes = KiB(512);  // Read from the disk at once.
  };

  // `parts` may be null.
  RowService(BufferManager& memory, const RowStore& store, HeldParts* parts, ScannerPool& scanners,
             const Shape& shape)
      : memory_(memory), store_(store), parts_(parts), scanners_(scanners), shape_(shape) {}

  // Thread-safe.
  void Answer(const RowsCall& call, Caller& caller);

  uint64_t rows_sent() const { return rows_sent_; }
  uint64_t sums_sent() const { return sums_sent_; }

 private:
  struct Job {
    const RowsCall& call;
    Caller& caller;
    Unpacker request;
    RowStore::Finder finder;
  };

  void SendRows(Job& job);
  void SendRowsFromDisk(Job& job, NodeId first);
  void SendSums(Job& job);
  void SendSumsFromDisk(Job& job);
  bool Rounds(const Job& job) const;

  BufferManager& memory_;
  const RowStore& store_;
  HeldParts* parts_;
  ScannerPool& scanners_;
  Shape shape_;
  std::atomic<uint64_t> rows_sent_ = 0;
  std::atomic<uint64_t> sums_sent_ = 0;
};

}  // namespace sluice
