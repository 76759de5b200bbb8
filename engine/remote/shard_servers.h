#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/remote/server_list.h"
#include "engine/remote/shard_links.h"
#include "storage/base/stopwatch.h"

namespace sluice {

// Each server says which shard it has, so they may be listed in any order. When one is lost, any
// listed server that has its shard takes over: itself restarted, or a spare. One thread uses it.
class ShardServers final : public ShardLinks {
 public:
  // Waits, up to the timeout, until every shard has a server. A refusal ends the wait.
  ShardServers(const Resources& resources, const ServerList& list, const Client::Settings& settings,
               Role role);

  uint32_t shards() const { return links_.size(); }

  Client& Get(uint32_t shard, const std::stop_token& stop) override;
  void Lose(uint32_t shard, const Error& error) override;
  void Trust(uint32_t shard) override { links_[shard].losses = 0; }

 private:
  struct Link {
    std::unique_ptr<Client> client;
    std::optional<Address> last;
    std::string failure;
    double silence = 0;  // Seconds that the server was silent before it was lost.
    int losses = 0;      // Lost connections since the shard last delivered.
  };

  // Tries each address that is not in use, until found() is true.
  template <typename Found>
  void Search(uint32_t shard, const Found& found, const std::stop_token& stop);
  void Adopt(std::unique_ptr<Client> client);

  Monitor& monitor_;
  const ServerList& list_;
  Client::Settings settings_;
  bool table_;
  std::vector<Link> links_;
  bool started_ = false;
};

}  // namespace sluice
