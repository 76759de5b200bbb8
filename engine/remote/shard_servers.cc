#include "engine/remote/shard_servers.h"

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

constexpr int kMostLosses = 8;
constexpr double kLongestPause = 0.5;

}  // namespace

ShardServers::ShardServers(const Resources& resources, const ServerList& list,
                           const Client::Settings& settings, Role role)
    : monitor_(resources.monitor), list_(list), settings_(settings), table_(role == Role::kTable) {
  for (uint32_t shard = 0; shard == 0 || shard < shards(); ++shard) {
    Search(shard, [&] { return shard < shards() && links_[shard].client; }, monitor_.stop());
  }
  started_ = true;
}

Client& ShardServers::Get(uint32_t shard, const std::stop_token& stop) {
  Link& link = links_[shard];
  Search(shard, [&] { return link.client != nullptr; }, stop);
  link.client->StopOn(stop);
  return *link.client;
}

void ShardServers::Lose(uint32_t shard, const Error& error) {
  Link& link = links_[shard];
  if (!link.client) throw error;
  if (++link.losses > kMostLosses) {
    Fail(ErrorKind::kNetwork, "shard {}/{} has failed {} times in a row: {}", shard, shards(),
         link.losses, error.what());
  }
  ++settings_.traffic.retries;
  link.failure = error.what();
  link.silence = link.client->SilentSeconds();
  link.last = link.client->address();
  link.client.reset();
}

template <typename Found>
void ShardServers::Search(uint32_t shard, const Found& found, const std::stop_token& stop) {
  const Stopwatch watch;
  const double timeout = settings_.network.timeout_seconds;
  const double allowed = timeout - (started_ ? links_[shard].silence : 0);
  std::string failure = started_ ? links_[shard].failure : "";
  bool noticed = false;
  for (double pause = 0.02; !found(); pause = std::min(2 * pause, kLongestPause)) {
    std::vector<Address> addresses = list_.Current();
    if (addresses.empty() && !started_) failure = list_.Emptiness();
    std::erase_if(addresses, [&](const Address& address) {
      return std::ranges::any_of(links_, [&](const Link& link) {
        return link.client && link.client->address() == address;
      });
    });
    // The one that was lost may be frozen, and slow to fail again.
    std::ranges::stable_partition(addresses, [&](const Address& address) {
      return !started_ || address != links_[shard].last;
    });
    for (size_t i = 0; i < addresses.size() && !found() && watch.Seconds() < allowed; ++i) {
      try {
        const double seconds = (allowed - watch.Seconds()) / (i + 1 < addresses.size() ? 2 : 1);
        Adopt(Client::Connect(addresses[i], settings_, std::max(seconds, 0.2), stop));
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kInterrupted) throw;
        if (error.kind() != ErrorKind::kNetwork && !started_) throw;
        if (!started_ || addresses[i] == links_[shard].last) failure = error.what();
        if (error.kind() != ErrorKind::kNetwork) monitor_.NoticeOnce(error.what());
      }
    }
    if (found()) break;
    const std::string who = links_.empty()
                                ? fmt::format("no {} server", table_ ? "table" : "feature")
                                : fmt::format("no server of shard {}/{}", shard, shards());
    if (failure.empty()) failure = "none that is listed has it; list every shard";
    if (watch.Seconds() >= allowed) {
      Fail(ErrorKind::kNetwork, "{} has answered in {:g} s (--timeout): {}", who, timeout, failure);
    }
    if (!std::exchange(noticed, true))
      monitor_.Notice(fmt::format("waiting, since {} answers: {}", who, failure));
    Pause(std::min(pause, allowed - watch.Seconds()), stop);
  }
  if (noticed && started_) {
    monitor_.Notice(fmt::format("shard {}/{} is back, at {}", shard, shards(),
                                links_[shard].client->address().Text()));
  }
}

void ShardServers::Adopt(std::unique_ptr<Client> client) {
  const Welcome& welcome = client->welcome();
  if ((welcome.role == Role::kTable) != table_) {
    Fail(ErrorKind::kUsage, "server {}: it has --role {}, so it is not for {}",
         client->address().Text(), Name(welcome.role),
         table_ ? "--table-servers" : "--feature-servers");
  }
  if (links_.empty()) links_.resize(welcome.shards);
  if (welcome.shards != shards()) {
    Fail(ErrorKind::kUsage,
         "server {}: it has shard {}/{}, but another has one of {}; list one set",
         client->address().Text(), welcome.shard, welcome.shards, shards());
  }
  if (!links_[welcome.shard].client) links_[welcome.shard].client = std::move(client);
}

}  // namespace sluice
