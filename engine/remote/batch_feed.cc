#include "engine/remote/batch_feed.h"

#include <algorithm>
#include <map>

#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

constexpr double kPauseSeconds = 0.2;
constexpr size_t kMostListed = 4 * BatchServers::kMost;
constexpr int kMostFailures = 8;  // Failures of one group, beyond one for each server.
// Larger groups share more rows, but the trainer waits for the whole of the first. A server that
// reads its disk makes a pass for each, so it gets the largest that fit.
constexpr uint64_t kGroupFromMemory = 8;
constexpr uint64_t kLeastGroupsForServer = 4;

}  // namespace

BatchServers::BatchServers(const Resources& resources, const ServerList& listed,
                           const Client::Settings& client_settings, bool needs_parts)
    : list(listed), settings(client_settings), parts(needs_parts) {
  const double timeout = settings.network.timeout_seconds;
  const std::stop_token& stop = resources.monitor.stop();
  for (const Stopwatch watch;; Pause(kPauseSeconds, stop)) {
    const std::vector<Address> addresses = list.Current();
    std::string failure = addresses.empty() ? list.Emptiness() : "";
    for (const Address& address : addresses) {
      if (servers.size() == kMost) break;
      try {
        const double seconds = (timeout - watch.Seconds()) / static_cast<double>(addresses.size());
        servers.push_back({address, Connect(address, std::max(seconds, 0.2), stop)});
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kNetwork) throw;
        failure = error.what();
      }
    }
    if (!servers.empty()) return;
    if (watch.Seconds() >= timeout) {
      Fail(ErrorKind::kNetwork, "no batch server has answered in {:g} s (--timeout): {}", timeout,
           failure);
    }
    resources.monitor.NoticeOnce("waiting, since no batch server answers: " + failure);
  }
}

std::unique_ptr<Client> BatchServers::Connect(const Address& address, double seconds,
                                              const std::stop_token& stop) const {
  std::unique_ptr<Client> client = Client::Connect(address, settings, seconds, stop);
  if (client->welcome().role != Role::kBatches) {
    Fail(ErrorKind::kUsage, "server {}: it has --role {}; list it in --{}-servers", address.Text(),
         Name(client->welcome().role),
         client->welcome().role == Role::kTable ? "table" : "feature");
  }
  if (parts && client->welcome().hold != Hold::kParts) {
    Fail(ErrorKind::kUsage, "server {}: parts that take turns need it started with --hold parts",
         address.Text());
  }
  return client;
}

BatchFeed::BatchFeed(BatchServers& servers, const BatchClient& client,
                     std::vector<BatchRequest> requests, const Limits& limits)
    : servers_(servers),
      client_(client),
      monitor_(client.context.resources.monitor),
      requests_(std::move(requests)),
      limits_(limits),
      dealt_to_(requests_.size()) {}

void BatchFeed::Run(const BatchSink& sink) {
  queue_ = &sink.queue;
  profile_ = &sink.profile;
  const std::stop_callback pass_on(sink.stop, [&] { stop_.request_stop(); });
  std::jthread supervisor([&](const std::stop_token& done) { Supervise(done); });
  try {
    Cut(stop_.get_token());
  } catch (...) {
    Abort();
  }
  supervisor = {};
  if (error_) std::rethrow_exception(error_);
}

// Called in a catch. The first error is the one that counts.
void BatchFeed::Abort() {
  {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = std::current_exception();
  }
  stop_.request_stop();
}

// Memory is claimed here, in order, so the group that compute waits for always has its own.
void BatchFeed::Cut(const std::stop_token& stop) {
  for (size_t request = 0; request < requests_.size(); ++request) {
    for (Range rest = requests_[request].positions; rest.size() > 0;) {
      const uint64_t size = std::min(GroupSize(), rest.size());
      if (!client_.plan.overlaps) queue_->memory().AwaitIdle(stop);
      Permit permit = queue_->memory().Acquire(size * client_.plan.batch_bytes, stop);
      const std::scoped_lock lock(mutex_);
      tasks_.push_back({.request = request,
                        .positions = {rest.begin, rest.begin + size},
                        .permit = std::move(permit)});
      rest.begin += size;
      changed_.notify_all();
    }
  }
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return tasks_.empty(); })) FailInterrupted();
}

// A multiple of the batches that compute takes at once.
uint64_t BatchFeed::GroupSize() {
  const std::scoped_lock lock(mutex_);
  uint64_t live = 0;
  bool from_memory = true;
  for (const Server& server : servers_.servers) {
    if (!server.client) continue;
    ++live;
    from_memory &= server.client->welcome().in_memory;
  }
  live = std::clamp<uint64_t>(live, 1, limits_.at_once);
  const WindowPlan& plan = client_.plan;
  const uint64_t room = plan.capacity();
  uint64_t size = std::min<uint64_t>(limits_.group, room);
  if (size == 0) {
    uint64_t batches = 0;
    for (const BatchRequest& request : requests_) batches += request.positions.size();
    size = std::min({room / (live + 1), CeilDiv(batches, live * kLeastGroupsForServer),
                     from_memory ? kGroupFromMemory : UINT64_MAX});
  }
  return std::max(plan.group, RoundDown(std::min(size, plan.most_batches), plan.group));
}

// Keeps a thread for each server that is listed, and ends the feed if none answers.
void BatchFeed::Supervise(const std::stop_token& stop) {
  std::map<const Server*, std::jthread> workers;
  try {
    for (Stopwatch since_one_left;; Pause(kPauseSeconds, stop)) {
      const std::vector<Address> listed = servers_.list.Current();
      std::unique_lock lock(mutex_);
      std::list<Server>& servers = servers_.servers;
      AddListed(listed);
      std::vector<Server*> left;
      for (Server& server : servers) {
        if (std::ranges::count(listed, server.address) == 0) {
          left.push_back(&server);
          if (!server.failure) since_one_left = {};
        } else if (!workers.contains(&server)) {
          workers[&server] = std::jthread([&](const std::stop_token& own) { Work(server, own); });
        }
      }
      lock.unlock();
      for (const Server* server : left) workers.erase(server);
      lock.lock();
      servers.remove_if(
          [&](const Server& server) { return std::ranges::count(left, &server) > 0; });
      CheckSomeAnswer(since_one_left);
    }
  } catch (...) {
    if (!stop.stop_requested()) Abort();
  }
  for (auto& [server, worker] : workers) worker.request_stop();
}

// A file that servers append to fills up with dead addresses, so those take no one's place.
void BatchFeed::AddListed(const std::vector<Address>& listed) {
  std::list<Server>& servers = servers_.servers;
  size_t usable = std::ranges::count_if(servers, [](const Server& one) { return !one.failure; });
  for (const Address& address : listed) {
    if (usable >= BatchServers::kMost || servers.size() == kMostListed) return;
    if (std::ranges::count(servers, address, &Server::address) > 0) continue;
    servers.push_back({.address = address});
    ++usable;
  }
}

// A server that is taken out of the file has the timeout to be replaced.
void BatchFeed::CheckSomeAnswer(const Stopwatch& since_one_left) {
  const double timeout = servers_.settings.network.timeout_seconds;
  const std::list<Server>& servers = servers_.servers;
  std::string failures = servers.empty() ? servers_.list.Emptiness() : "";
  bool late = since_one_left.Seconds() >= timeout;
  for (const Server& server : servers) {
    if (!server.failure) return;
    late &= server.LostFor(timeout);
    failures += fmt::format("{}{}", failures.empty() ? "" : "; ", server.failure->what());
  }
  if (late) {
    Fail(ErrorKind::kNetwork, "no batch server has answered in {:g} s (--timeout): {}", timeout,
         failures);
  }
}

void BatchFeed::Work(Server& server, const std::stop_token& stop) try {
  while (Reconnect(server, stop)) {
    Task* task = nullptr;
    {
      std::unique_lock lock(mutex_);
      const auto found = [&] { return !stop.stop_requested() && (task = Take(server)) != nullptr; };
      if (!changed_.wait(lock, stop, found)) break;
    }
    try {
      server.client->StopOn(stop);
      while (task->positions.size() > 0) {
        const Stopwatch watch;
        std::vector<Batch> batches =
            client_.Fetch(*server.client, requests_[task->request], task->positions, stop);
        const std::scoped_lock lock(mutex_);
        profile_->gather_seconds += watch.Seconds();
        profile_->largest_window = std::max<uint64_t>(profile_->largest_window, batches.size());
        ++profile_->windows;
        task->positions.begin += batches.size();
        std::ranges::move(batches, std::back_inserter(task->made));
      }
    } catch (const Error& error) {
      const bool refused = error.kind() != ErrorKind::kNetwork && !stop.stop_requested();
      Lose(server, task, error, server.client->SilentSeconds());
      Pause(refused ? servers_.settings.network.timeout_seconds / 2 : 0, stop);
      continue;
    }
    const std::scoped_lock lock(mutex_);
    task->taken = false;
    --arriving_;
    Deliver();
  }
  const std::scoped_lock lock(mutex_);
  std::ranges::replace(dealt_to_, &server, nullptr);
  changed_.notify_all();
} catch (...) {
  if (!stop.stop_requested()) Abort();
}

// Returns false if it is stopped first.
bool BatchFeed::Reconnect(Server& server, const std::stop_token& stop) {
  while (!server.client && !stop.stop_requested()) {
    const Stopwatch watch;
    try {
      auto client =
          servers_.Connect(server.address, servers_.settings.network.timeout_seconds, stop);
      const std::scoped_lock lock(mutex_);
      if (server.announced || !server.failure)
        monitor_.Notice(fmt::format("batch server {} has joined", server.address.Text()));
      server.client = std::move(client);
      server.failure.reset();
      server.announced = false;
    } catch (const Error& error) {
      if (stop.stop_requested()) break;
      if (!std::exchange(server.announced, true))
        monitor_.Notice(fmt::format("going on without {}", error.what()));
      Lose(server, nullptr, error, watch.Seconds());
      Pause(kPauseSeconds, stop);
    }
  }
  return !stop.stop_requested();
}

BatchFeed::Task* BatchFeed::Take(const Server& server) {
  if (arriving_ == limits_.at_once) return nullptr;
  for (Task& task : tasks_) {
    const Server*& dealt = dealt_to_[task.request];
    if (task.taken || task.positions.size() == 0 || (dealt != nullptr && dealt != &server))
      continue;
    if (requests_[task.request].call.part) dealt = &server;
    task.taken = true;
    ++arriving_;
    return &task;
  }
  return nullptr;
}

void BatchFeed::Lose(Server& server, Task* task, const Error& error, double silence) {
  const std::scoped_lock lock(mutex_);
  if (!server.failure) {
    server.silence = silence;
    server.since = {};
  }
  server.failure = error;
  server.client.reset();
  std::ranges::replace(dealt_to_, &server, nullptr);
  changed_.notify_all();
  if (task == nullptr) return;
  task->taken = false;
  --arriving_;
  if (error.kind() == ErrorKind::kInterrupted) return;
  ++servers_.settings.traffic.retries;
  // A server that refuses a call will again, and the job goes on only if there is another to try.
  const bool refused = error.kind() != ErrorKind::kNetwork;
  const auto unusable = [&](const Server& other) {
    return other.LostFor(servers_.settings.network.timeout_seconds) ||
           (other.failure && other.failure->kind() != ErrorKind::kNetwork);
  };
  if (refused && std::ranges::all_of(servers_.servers, unusable)) throw error;
  if (refused) monitor_.NoticeOnce(fmt::format("going on without {}", error.what()));
  if (std::cmp_greater(++task->failures, kMostFailures + servers_.servers.size())) {
    Fail(ErrorKind::kNetwork, "the same batches have failed {} times: {}", task->failures,
         error.what());
  }
}

void BatchFeed::Deliver() {
  for (; !tasks_.empty() && !tasks_.front().taken && tasks_.front().positions.size() == 0;
       tasks_.pop_front()) {
    for (Batch& batch : tasks_.front().made)
      queue_->Push(tasks_.front().permit.Split(client_.plan.batch_bytes), std::move(batch));
  }
  changed_.notify_all();
}

}  // namespace sluice
