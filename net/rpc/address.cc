#include "net/rpc/address.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "sluice/runtime.h"
#include "storage/base/fail.h"
#include "storage/format/option_table.h"

namespace sluice {
namespace {

constexpr size_t kMaxTokenBytes = 1024;
constexpr size_t kMaxHostBytes = 255;

}  // namespace

Address Address::Parse(std::string_view text, std::string_view where) {
  const size_t colon = std::min(text.rfind(':'), text.size());
  std::string_view host = text.substr(0, colon);
  const std::string_view port = text.substr(std::min(colon + 1, text.size()));
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto allowed = [&](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) ||
           std::string_view(bracketed ? ".-_:%" : ".-_").find(letter) != std::string_view::npos;
  };
  Address address{.host = std::string(host)};
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (host.empty() || host.size() > kMaxHostBytes || !std::ranges::all_of(host, allowed) ||
      error != std::errc() || end != port.end()) {
    Fail(ErrorKind::kUsage, "{}: {:?} is not an address such as node7:7340 or [::1]:7340", where,
         text.substr(0, 80));
  }
  return address;
}

std::string Address::Text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

OptionTable OptionTableOf(NetworkOptions& options) {
  using enum Effect;
  const Condition tls{options.tls, "--tls"};
  OptionTable table;
  table.Section("Network");
  table
      .Add("--timeout", options.timeout_seconds, kSetup,
           "Seconds after which a silent server, client or rank is dead")
      .Within(0.5, 1e6);
  table.Add("--tls", options.tls, kSetup, "Encrypt the connections to servers");
  table.Add("--tls-ca", options.tls_ca, kSetup, "Whom to trust, as PEM [the system's authorities]")
      .GoesWith(tls);
  table
      .Add("--tls-certificate", options.tls_certificate, kSetup,
           "The server's, with its chain, as PEM")
      .GoesWith(tls);
  table.Add("--tls-key", options.tls_key, kSetup, "Its private key, as PEM").GoesWith(tls);
  return table;
}

std::vector<Flag> FlagsOf(NetworkOptions& options) { return OptionTableOf(options).flags(); }

void CheckNetworkOptions(const NetworkOptions& options) {
  CheckRows(options);
  if (options.token.size() > kMaxTokenBytes) {
    Fail(ErrorKind::kUsage, "the token is longer than the limit of {} bytes", kMaxTokenBytes);
  }
}

}  // namespace sluice
