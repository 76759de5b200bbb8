#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/rpc/address.h"
#include "storage/resources.h"

namespace sluice {

// The servers of one flag: addresses, and files of them that may change while a job runs.
class ServerList {
 public:
  // Throws kUsage for an entry or a line that is not an address. A file need not exist yet.
  ServerList(const Resources& resources, std::span<const std::string> entries,
             std::string_view flag);

  // Each address once. A line that is not one, and may be half written, is skipped with a notice.
  std::vector<Address> Current() const { return Read(/*strict=*/false); }
  // A message that says why nothing is listed.
  std::string Emptiness() const;

 private:
  std::vector<Address> Read(bool strict) const;
  void ReadLines(const Path& file, std::string_view text, bool strict,
                 std::vector<Address>& addresses) const;

  const Resources& resources_;
  std::vector<Address> fixed_;
  std::vector<Path> files_;
};

// Returns early, and throws kInterrupted, if `stop` is requested.
void Pause(double seconds, const std::stop_token& stop);

}  // namespace sluice
