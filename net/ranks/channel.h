// What the ranks of a job do together. Every rank makes the same calls on a channel, in the same
// order. No wait is endless: it throws once any rank has failed or fallen silent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/runtime.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// Bytes in transit. An operation cannot be taken back, so one that never ends keeps its owner for
// good.
struct Payload {
  static Payload Allocate(BufferManager& memory, uint64_t bytes);

  template <typename T>
  std::span<T> As() const {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  std::span<std::byte> bytes;
  std::shared_ptr<void> owner;
};

// One collective or transfer, whose result replaces its payload.
struct Operation {
  enum class Kind {
    kSumFloats,
    kSumDoubles,
    kLeast,        // The minimum of uint64 values.
    kSumFloatsAt,  // Only `peer` gets the sum.
    kBroadcast,    // Every rank gets the payload of `peer`.
    kSend,
    kReceive,
  };

  Kind kind;
  Payload payload;
  int peer = 0;
};

// Operations that are under way. They go on while the caller does other work.
class Transfer {
 public:
  virtual ~Transfer() = default;

 private:
  friend class Channel;

  virtual void Wait() = 0;
};

// One thread at a time uses a channel.
class Channel {
 public:
  // The memory that a call which takes a span holds meanwhile, in Sluice and in MPI.
  static constexpr uint64_t kFootprint = MiB(4);

  Channel(int rank, int size) : rank_(rank), size_(size) {}
  virtual ~Channel() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  // Waits throw kInterrupted once `stop` is requested.
  void StopOn(std::stop_token stop) { stop_ = std::move(stop); }

  std::unique_ptr<Transfer> Start(std::vector<Operation> operations);
  void Await(Transfer& transfer);

  // The collectives below return when they are done.
  void Sum(std::span<float> values);
  void Sum(std::span<double> values);
  uint64_t Least(uint64_t value);
  void Broadcast(std::span<std::byte> bytes, int from);
  std::string Broadcast(std::string text, int from);
  // Sends out[r] to rank r, and returns what each rank sent to this one.
  std::vector<Payload> Exchange(BufferManager& memory, std::vector<Payload> out);

  // This rank's share of the bytes that have moved. An all-reduce is counted as a ring's.
  uint64_t bytes() const { return bytes_; }
  double wait_seconds() const { return wait_seconds_; }

 protected:
  const std::stop_token& stop() const { return stop_; }

 private:
  virtual std::unique_ptr<Transfer> Post(std::vector<Operation> operations) = 0;
  void InPieces(Operation::Kind kind, std::span<std::byte> bytes, int peer = 0);

  int rank_;
  int size_;
  uint64_t bytes_ = 0;
  double wait_seconds_ = 0;
  std::stop_token stop_;
};

}  // namespace sluice
