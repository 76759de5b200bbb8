#include "net/thrift/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <thread>
#include <utility>

#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr int kPollMilliseconds = 100;
constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

using Candidates = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

std::string Reason(int error) { return std::generic_category().message(error); }

Candidates Resolve(const Address& address, ErrorKind kind) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (status != 0) Fail(kind, "cannot look up {}: {}", address.host, gai_strerror(status));
  return {found, freeaddrinfo};
}

void Enable(int descriptor, int level, int option) {
  const int on = 1;
  setsockopt(descriptor, level, option, &on, sizeof(on));
}

bool Ready(int descriptor, bool to_read) {
  pollfd wanted{descriptor, static_cast<int16_t>(to_read ? POLLIN : POLLOUT)};
  return poll(&wanted, 1, kPollMilliseconds) > 0;
}

Address NameOf(int descriptor, decltype(&getpeername) ask) {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
  auto* const name = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (ask(descriptor, name, &size) != 0 ||
      getnameinfo(name, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {.host = "unknown"};
  }
  return {host.data(), static_cast<uint16_t>(std::stoi(port.data()))};
}

}  // namespace

std::unique_ptr<Socket> Socket::Connect(const Address& address,
                                        const DeadlineCheck& check_deadline) {
  const Candidates candidates = Resolve(address, ErrorKind::kNetwork);
  int error = 0;
  for (const addrinfo* next = candidates.get(); next != nullptr; next = next->ai_next) {
    auto made = std::make_unique<Socket>(socket(next->ai_family, SOCK_STREAM | kFlags, 0));
    error =
        made->descriptor_ < 0 || connect(made->descriptor_, next->ai_addr, next->ai_addrlen) != 0
            ? errno
            : 0;
    if (error == EINPROGRESS) {
      made->Await(/*to_read=*/false, check_deadline);
      socklen_t size = sizeof(error);
      getsockopt(made->descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
    }
    if (error != 0) continue;
    Enable(made->descriptor_, IPPROTO_TCP, TCP_NODELAY);
    return made;
  }
  Fail(ErrorKind::kNetwork, "cannot connect: {}", Reason(error));
}

Socket::Socket(std::unique_ptr<Socket> plain)
    : descriptor_(std::exchange(plain->descriptor_, -1)) {}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Socket::Await(bool to_read, const DeadlineCheck& check_deadline) const {
  do {
    check_deadline();
  } while (!Ready(descriptor_, to_read));
}

size_t Socket::ReadSome(std::span<std::byte> out, const DeadlineCheck& check_deadline) {
  for (;; Await(/*to_read=*/true, check_deadline)) {
    const ssize_t read = recv(descriptor_, out.data(), out.size(), 0);
    if (read >= 0) return read;
    if (errno != EAGAIN && errno != EINTR) Fail(ErrorKind::kNetwork, "{}", Reason(errno));
  }
}

void Socket::Write(std::span<const std::byte> head, std::span<const std::byte> body,
                   const DeadlineCheck& check_deadline) {
  while (!head.empty() || !body.empty()) {
    std::array<iovec, 2> pieces = {{{const_cast<std::byte*>(head.data()), head.size()},
                                    {const_cast<std::byte*>(body.data()), body.size()}}};
    const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
    const ssize_t sent = sendmsg(descriptor_, &message, MSG_NOSIGNAL);
    if (sent < 0) {
      if (errno != EAGAIN && errno != EINTR) Fail(ErrorKind::kNetwork, "{}", Reason(errno));
      Await(/*to_read=*/false, check_deadline);
      continue;
    }
    const size_t of_head = std::min<size_t>(sent, head.size());
    head = head.subspan(of_head);
    body = body.subspan(sent - of_head);
  }
}

Address Socket::Peer() const { return NameOf(descriptor_, getpeername); }

bool Listener::IsLoopback(const Address& address) {
  const Candidates candidates = Resolve(address, ErrorKind::kUsage);
  for (const addrinfo* next = candidates.get(); next != nullptr; next = next->ai_next) {
    const bool loopback =
        next->ai_family == AF_INET
            ? ntohl(reinterpret_cast<sockaddr_in*>(next->ai_addr)->sin_addr.s_addr) >> 24 == 127
            : IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<sockaddr_in6*>(next->ai_addr)->sin6_addr);
    if (!loopback) return false;
  }
  return true;
}

Listener::Listener(const Address& address) {
  const Candidates first = Resolve(address, ErrorKind::kUsage);
  socket_ = std::make_unique<Socket>(socket(first->ai_family, SOCK_STREAM | kFlags, 0));
  const int descriptor = socket_->descriptor();
  Enable(descriptor, SOL_SOCKET, SO_REUSEADDR);  // So that a restart can have the same port.
  if (bind(descriptor, first->ai_addr, first->ai_addrlen) != 0 ||
      listen(descriptor, SOMAXCONN) != 0) {
    Fail(ErrorKind::kUsage, "cannot listen on {}: {}; choose another --listen", address.Text(),
         Reason(errno));
  }
  address_ = NameOf(descriptor, getsockname);
  std::array<char, 256> machine{};
  const bool wildcard = address_.host == "0.0.0.0" || address_.host == "::";
  address_.host = wildcard && gethostname(machine.data(), machine.size() - 1) == 0 ? machine.data()
                                                                                   : address.host;
}

std::unique_ptr<Socket> Listener::Accept() const {
  if (!Ready(socket_->descriptor(), /*to_read=*/true)) return nullptr;
  const int descriptor = accept4(socket_->descriptor(), nullptr, nullptr, kFlags);
  if (descriptor < 0) {
    // With no descriptor to spare, the client stays in the queue, and would have us spin.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return nullptr;
  }
  Enable(descriptor, IPPROTO_TCP, TCP_NODELAY);
  return std::make_unique<Socket>(descriptor);
}

}  // namespace sluice
