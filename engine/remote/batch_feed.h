// Batches from batch servers, after Armada (Waleffe et al. 2025).
//
// A batch is a function of its index, and servers keep nothing between calls. So the trainer alone
// knows what has been made: it cuts the batches into groups, gives each to whichever server is
// free, and hands them on in order. A group whose server is lost goes to another.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "engine/batch/batch_source.h"
#include "engine/remote/batch_request.h"
#include "engine/remote/server_list.h"
#include "storage/base/stopwatch.h"

namespace sluice {

// What lasts from one feed to the next.
struct BatchServers {
  static constexpr size_t kMost = 64;  // That one trainer uses at once.

  struct Server {
    // Whether it has been out of reach for this long.
    bool LostFor(double seconds) const { return trouble && silence + since.Seconds() >= seconds; }

    Address address;
    std::unique_ptr<Client> client;
    std::optional<Error> trouble;  // Why there is no client.
    double silence = 0;            // Before that.
    Stopwatch since;
    bool announced = false;  // As lost.
  };

  // Waits, up to the timeout, until one answers. A refusal ends the wait.
  BatchServers(const Resources& resources, const ServerList& listed,
               const Client::Settings& client_settings, bool needs_parts);

  // Throws kUsage for a server that cannot make the batches.
  std::unique_ptr<Client> Connect(const Address& address, double seconds,
                                  const std::stop_token& stop) const;

  const ServerList& list;
  Client::Settings settings;
  bool parts;
  std::list<Server> servers;
};

class BatchFeed final : public BatchSource {
 public:
  struct Limits {
    uint32_t group = 0;    // As in ClusterOptions.
    uint32_t at_once = 1;  // Groups that may be arriving.
  };

  // Each order's batches follow the last's. One that has a part goes whole to one server.
  BatchFeed(BatchServers& servers, const BatchClient& client, std::vector<BatchRequest> orders,
            const Limits& limits);

  void Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) override;

 private:
  using Server = BatchServers::Server;

  struct Task {
    size_t order = 0;
    Range positions;  // That have yet to arrive.
    std::vector<Batch> made;
    bool taken = false;
    int failures = 0;
  };

  void Cut(const std::stop_token& stop);
  uint64_t GroupSize();
  void Supervise(const std::stop_token& stop);
  void Enlist(const std::vector<Address>& listed);
  void Judge(const Stopwatch& since_one_left);
  void Work(Server& server, const std::stop_token& stop);
  bool Reconnect(Server& server, const std::stop_token& stop);
  Task* Take(const Server& server);
  void Lose(Server& server, Task* task, const Error& error, double silence);
  void Deliver();
  void Abort();

  BatchServers& servers_;
  const BatchClient& client_;
  Monitor& monitor_;
  std::vector<BatchRequest> orders_;
  Limits limits_;
  BatchQueue* queue_ = nullptr;
  Profile* profile_ = nullptr;
  std::stop_source stop_;

  std::mutex mutex_;  // For all below, and for each server but its client's calls.
  std::condition_variable_any changed_;
  std::deque<Task> tasks_;
  std::vector<const Server*> dealt_to_;  // By order.
  uint32_t arriving_ = 0;
  std::exception_ptr error_;
};

}  // namespace sluice
