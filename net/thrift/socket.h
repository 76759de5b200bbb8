// TCP, and TLS over it, where every wait can be ended. Thrift's own sockets time out each system
// call and not a whole one of ours, print their errors, and can raise SIGPIPE in a host program.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "net/rpc/address.h"
#include "sluice/runtime.h"

namespace sluice {

// Called whenever a socket is about to wait, and ten times a second while it does. It throws to end
// the wait.
using DeadlineCheck = std::function<void()>;

// A connected socket. Failures throw kNetwork.
class Socket {
 public:
  static std::unique_ptr<Socket> Connect(const Address& address,
                                         const DeadlineCheck& check_deadline);

  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  virtual ~Socket();

  // Reads some bytes, and returns how many: 0 only if the other end has closed.
  virtual size_t ReadSome(std::span<std::byte> out, const DeadlineCheck& check_deadline);
  // Writes `head` and then `body`.
  virtual void Write(std::span<const std::byte> head, std::span<const std::byte> body,
                     const DeadlineCheck& check_deadline);

  Address Peer() const;
  int descriptor() const { return descriptor_; }

 protected:
  // Takes over the descriptor of `plain`.
  explicit Socket(std::unique_ptr<Socket> plain);

  void Await(bool to_read, const DeadlineCheck& check_deadline) const;

 private:
  int descriptor_;
};

class Listener {
 public:
  // IsLoopback and the constructor throw kUsage for an address that cannot be listened on.
  static bool IsLoopback(const Address& address);
  explicit Listener(const Address& address);

  // The address with its real port. For a wildcard, the host is this machine's name.
  const Address& address() const { return address_; }
  // The next connection, or null if none comes in a tenth of a second.
  std::unique_ptr<Socket> Accept() const;

 private:
  std::unique_ptr<Socket> socket_;
  Address address_;
};

}  // namespace sluice
