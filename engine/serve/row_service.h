// Answers calls for rows and for sums. A call works through its request a slice at a time, in
// memory that is its connection's own, so its size is no limit and it waits for no other client.
#pragma once

#include <atomic>
#include <cstdint>

#include "engine/serve/budget_advice.h"
#include "engine/serve/row_store.h"
#include "net/rpc/server.h"

namespace sluice {

class RowService {
 public:
  struct Shape {
    // What is gathered from memory is still in the processor's cache when the kernel copies it.
    static constexpr uint64_t kHotSliceBytes = MiB(1);

    // The memory that one call takes.
    uint64_t Footprint() const {
      return BufferManager::Charge(request_bytes) + (2 * BufferManager::Charge(slice_bytes));
    }

    uint64_t request_bytes = KiB(512);
    uint64_t slice_bytes = KiB(512);  // The rows that are read from the disk at once.
  };

  // `parts` may be null. `advice` is for the bytes of a slice.
  RowService(const Resources& resources, const RowStore& store, HeldParts* parts,
             ScannerPool& scanners, const Shape& shape, BudgetAdvice advice)
      : memory_(resources.memory),
        overlaps_(resources.pool.threads() > 1),
        store_(store),
        parts_(parts),
        scanners_(scanners),
        shape_(shape),
        advice_(std::move(advice)) {}

  // Thread-safe.
  void Answer(const RowsCall& call, Caller& caller);

  uint64_t rows_sent() const { return rows_sent_; }
  uint64_t sums_sent() const { return sums_sent_; }

 private:
  struct Job {
    bool more_kept() const { return !on_disk && !request.empty(); }

    const RowsCall& call;
    Caller& caller;
    Unpacker request;
    RowStore::Finder finder;
    NodeId node = 0;       // The last node that was taken from a request for rows.
    bool on_disk = false;  // That node's row is on disk, and has yet to be sent.
  };

  std::span<const std::byte> GatherKept(Job& job, std::span<std::byte> slice);
  void SendKeptRows(Job& job);
  void SendRowsFromDisk(Job& job);
  void SendSums(Job& job);
  void SendSumsFromDisk(Job& job);
  bool Rounds(const Job& job) const;

  BufferManager& memory_;
  bool overlaps_;
  const RowStore& store_;
  HeldParts* parts_;
  ScannerPool& scanners_;
  Shape shape_;
  BudgetAdvice advice_;
  std::atomic<uint64_t> rows_sent_ = 0;
  std::atomic<uint64_t> sums_sent_ = 0;
};

}  // namespace sluice
