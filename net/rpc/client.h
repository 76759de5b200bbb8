#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>

#include "net/rpc/address.h"
#include "net/rpc/calls.h"
#include "sluice/runtime.h"

namespace sluice {

struct Traffic {
  std::atomic<uint64_t> bytes = 0;  // The bytes that moved, both ways.
  std::atomic<uint64_t> requests = 0;
  std::atomic<uint64_t> retries = 0;
};

// One connection, for one thread at a time. Errors name the server. kNetwork means that it could
// not be reached, broke off, or was silent for half the timeout; any other kind is its refusal.
// After an error the connection is of no more use. Any call may be repeated.
class Client : public Attachment {
 public:
  static constexpr uint64_t kFootprint = KiB(256);

  struct Settings {
    const NetworkOptions& network;
    std::string dataset_digest;  // The digest that the server's data set must have. Empty: any.
    Traffic& traffic;
  };

  // Connects and shakes hands, within `seconds`. CMake picks thrift/client.cc or no_thrift.cc.
  static std::unique_ptr<Client> Connect(const Address& address, const Settings& settings,
                                         double seconds, const std::stop_token& stop);

  virtual const Address& address() const = 0;
  virtual const Welcome& welcome() const = 0;
  // Waits throw kInterrupted once `stop` is requested.
  virtual void StopOn(std::stop_token stop) = 0;
  // The time since the server was last heard from, or this call began.
  virtual double SilentSeconds() const = 0;

  virtual ServerStatus Status() = 0;
  // To make a call: Begin, write the request's attachment, Send, read all the answer's, and End.
  virtual void Begin(const RowsCall& call) = 0;
  virtual void Begin(const SampleCall& call) = 0;
  virtual void Begin(const TableCall& call) = 0;
  virtual void Send() = 0;
  virtual void End() = 0;
};

}  // namespace sluice
