#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "net/thrift/socket.h"

struct ssl_ctx_st;

namespace sluice {

// The settings and keys for TLS 1.3. Thread-safe.
class Tls {
 public:
  // Both factories throw kInput, naming a file that will not do.
  static Tls ForServer(const NetworkOptions& options);
  static Tls ForClient(const NetworkOptions& options);

  std::unique_ptr<Socket> Accept(std::unique_ptr<Socket> plain,
                                 const DeadlineCheck& check_deadline) const;
  // Shakes hands as a client. Throws kInput unless the server proves that it is `host`.
  std::unique_ptr<Socket> Connect(std::unique_ptr<Socket> plain, const std::string& host,
                                  const DeadlineCheck& check_deadline) const;

 private:
  explicit Tls(bool server);

  std::shared_ptr<ssl_ctx_st> context_;
};

// Compares two secrets, in a time that depends on neither's contents, nor on whether their lengths
// agree.
bool SameSecret(std::string_view a, std::string_view b);

}  // namespace sluice
