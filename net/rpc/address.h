#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

struct Address {
  // Parses HOST:PORT, with an IPv6 host in brackets. Throws kUsage, starting with `where`.
  static Address Parse(std::string_view text, std::string_view where);

  bool operator==(const Address&) const = default;
  std::string Text() const;

  std::string host;
  uint16_t port = 0;
};

// Throws kUsage, naming the flag, if an option is out of range or options disagree.
struct NetworkOptions;
void CheckNetworkOptions(const NetworkOptions& options);

}  // namespace sluice
