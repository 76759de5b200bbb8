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

#include "engine/batch/batch_queue.h"
#include "engine/remote/batch_request.h"
#include "engine/remote/server_list.h"
#include "storage/base/stopwatch.h"

namespace sluice {

// A trainer's connections to batch servers, which last from one feed to the next.
struct BatchServers {
  static constexpr size_t kMost = 64;  // Servers that one trainer uses at once.

  struct Server {
    // Whether it has been out of reach for this long.
    bool LostFor(double seconds) const { return failure && silence + since.Seconds() >= seconds; }

    Address address;
    std::unique_ptr<Client> client;
    std::optional<Error> failure;  // Why there is no client.
    double silence = 0;            // Seconds that the server was silent before the failure.
    Stopwatch since;               // Started at the failure.
    bool announced = false;        // The user has been told that it is lost.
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

// Fetches one epoch's batches from batch servers.
class BatchFeed {
 public:
  struct Limits {
    uint32_t group = 0;    // Batches in a group, or 0 to choose. See ClusterOptions.
    uint32_t at_once = 1;  // Groups that may be arriving.
  };

  // Each request's batches follow the last's. One that has a part goes whole to one server.
  BatchFeed(BatchServers& servers, const BatchClient& client, std::vector<BatchRequest> requests,
            const Limits& limits);

  // Pushes all the batches into `sink`, as a BatchSource does.
  void Run(const BatchSink& sink);

 private:
  using Server = BatchServers::Server;

  struct Task {
    size_t request = 0;
    Range positions;  // The batches that have yet to arrive.
    Permit permit;    // The memory of all the task's batches.
    std::vector<Batch> made;
    bool taken = false;
    int failures = 0;
  };

  void Cut(const std::stop_token& stop);
  uint64_t GroupSize();
  void Supervise(const std::stop_token& stop);
  void AddListed(const std::vector<Address>& listed);
  void CheckSomeAnswer(const Stopwatch& since_one_left);
  void Work(Server& server, const std::stop_token& stop);
  bool Reconnect(Server& server, const std::stop_token& stop);
  Task* Take(const Server& server);
  void Lose(Server& server, Task* task, const Error& error, double silence);
  void Deliver();
  void Abort();

  BatchServers& servers_;
  const BatchClient& client_;
  Monitor& monitor_;
  std::vector<BatchRequest> requests_;
  Limits limits_;
  BatchQueue* queue_ = nullptr;
  Profile* profile_ = nullptr;
  std::stop_source stop_;

  std::mutex mutex_;  // Guards all below, and each server but for its client's calls.
  std::condition_variable_any changed_;
  std::deque<Task> tasks_;
  std::vector<const Server*> dealt_to_;  // The server that has each request's part.
  uint32_t arriving_ = 0;
  std::exception_ptr error_;
};

}  // namespace sluice
