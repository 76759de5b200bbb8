#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "net/rpc/address.h"
#include "net/rpc/calls.h"
#include "storage/base/monitor.h"

namespace sluice {

// A handler's side of one call.
class Caller : public Attachment {
 public:
  // Runs `work`, and tells the client meanwhile that it should wait. `work` may not use the
  // attachment, and should throw soon after its token is stopped.
  virtual void KeepWaiting(const std::function<void(const std::stop_token&)>& work) = 0;
  // While `wanted` is true, this call holds something that another waits for, and its client is
  // dropped if it is slow to read.
  virtual void HurryIf(std::function<bool()> wanted) = 0;
};

// Handlers run on a thread for each connection. An Error that one throws goes to its client.
struct Service {
  Welcome welcome;
  std::string dataset_digest;
  std::function<void(const RowsCall&, Caller&)> rows;
  std::function<void(const SampleCall&, Caller&)> sample;
  std::function<void(const TableCall&, Caller&)> table;
  std::function<void(ServerStatus&)> add_counters;
};

// The memory of each connection: its buffers, its stacks and TLS.
inline constexpr uint64_t kConnectionFootprint = KiB(512);
// The most connections that have yet to shake hands. A new one ends the oldest.
inline constexpr uint32_t kMostUnauthenticated = 16;

// Throws kUsage if Listen would refuse these options.
void CheckListening(const ServeOptions& options, const NetworkOptions& network);

// Serves until the monitor's stop is requested. CMake picks thrift/server.cc or no_thrift.cc.
void Listen(const ServeOptions& options, const NetworkOptions& network, const Service& service,
            Monitor& monitor);

}  // namespace sluice
