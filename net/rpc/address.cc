#include "net/rpc/address.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "sluice/runtime.h"
#include "storage/base/fail.h"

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

void CheckNetworkOptions(const NetworkOptions& options) {
  if (!(options.timeout_seconds >= 0.5 && options.timeout_seconds <= 1e6)) {
    Fail(ErrorKind::kUsage, "--timeout is {}, but must be from 0.5 to 1000000 seconds",
         options.timeout_seconds);
  }
  if (options.token.size() > kMaxTokenBytes) {
    Fail(ErrorKind::kUsage, "the token is longer than the limit of {} bytes", kMaxTokenBytes);
  }
  if (!options.tls &&
      !(options.tls_ca.empty() && options.tls_certificate.empty() && options.tls_key.empty())) {
    Fail(ErrorKind::kUsage, "--tls-ca, --tls-certificate and --tls-key go with --tls");
  }
}

}  // namespace sluice
