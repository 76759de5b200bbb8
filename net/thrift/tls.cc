#include "net/thrift/tls.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "storage/base/fail.h"

namespace sluice {
namespace {

std::string LastError() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return reason == nullptr ? "the connection was closed" : reason;
}

// Sends as OpenSSL's own function does, but a closed connection raises no signal.
int Send(BIO* bio, const char* data, int size) {
  BIO_clear_retry_flags(bio);
  const ssize_t sent = send(static_cast<int>(BIO_get_fd(bio, nullptr)), data, size, MSG_NOSIGNAL);
  if (sent < 0 && (errno == EAGAIN || errno == EINTR)) BIO_set_retry_write(bio);
  return static_cast<int>(sent);
}

int Receive(BIO* bio, char* data, int size) {
  BIO_clear_retry_flags(bio);
  const ssize_t read = recv(static_cast<int>(BIO_get_fd(bio, nullptr)), data, size, 0);
  if (read < 0 && (errno == EAGAIN || errno == EINTR)) BIO_set_retry_read(bio);
  return static_cast<int>(read);
}

long Control(BIO* bio, int command, long /*number*/, void* /*pointer*/) {
  if (command == BIO_C_GET_FD) return static_cast<Socket*>(BIO_get_data(bio))->descriptor();
  return command == BIO_CTRL_FLUSH ? 1 : 0;
}

class TlsSocket final : public Socket {
 public:
  TlsSocket(std::unique_ptr<Socket> plain, SSL_CTX* context)
      : Socket(std::move(plain)),
        method_(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "sluice"), BIO_meth_free),
        ssl_(SSL_new(context), SSL_free) {
    if (!method_ || !ssl_) throw std::bad_alloc();
    BIO_meth_set_write(method_.get(), Send);
    BIO_meth_set_read(method_.get(), Receive);
    BIO_meth_set_ctrl(method_.get(), Control);
    BIO* const bio = BIO_new(method_.get());
    if (bio == nullptr) throw std::bad_alloc();
    BIO_set_data(bio, static_cast<Socket*>(this));
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl(), bio, bio);
  }

  SSL* ssl() const { return ssl_.get(); }

  // Repeats `step` until it succeeds. Returns false if the other end has gone.
  template <typename Step>
  bool Complete(const Step& step, const DeadlineCheck& check_deadline) const {
    for (;;) {
      ERR_clear_error();
      const int error = SSL_get_error(ssl(), step());
      if (error == SSL_ERROR_NONE) return true;
      if (error == SSL_ERROR_ZERO_RETURN || error == SSL_ERROR_SYSCALL) return false;
      if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) {
        if (const auto result = SSL_get_verify_result(ssl()); result != X509_V_OK) {
          Fail(ErrorKind::kInput,
               "its certificate is refused: {}; check --tls-ca and the host name",
               X509_verify_cert_error_string(result));
        }
        Fail(ErrorKind::kNetwork, "TLS failed: {}; give --tls to both ends or neither",
             LastError());
      }
      Await(error == SSL_ERROR_WANT_READ, check_deadline);
    }
  }

  void ShakeHands(int (*side)(SSL*), const DeadlineCheck& check_deadline) const {
    if (!Complete([&] { return side(ssl()); }, check_deadline)) {
      Fail(ErrorKind::kNetwork, "it hung up on TLS; give --tls to both ends or neither");
    }
  }

  size_t ReadSome(std::span<std::byte> out, const DeadlineCheck& check_deadline) override {
    size_t read = 0;
    Complete([&] { return SSL_read_ex(ssl(), out.data(), out.size(), &read); }, check_deadline);
    return read;
  }

  void Write(std::span<const std::byte> head, std::span<const std::byte> body,
             const DeadlineCheck& check_deadline) override {
    for (const std::span<const std::byte> bytes : {head, body}) {
      size_t written = 0;
      const auto write = [&] { return SSL_write_ex(ssl(), bytes.data(), bytes.size(), &written); };
      if (!bytes.empty() && !Complete(write, check_deadline))
        Fail(ErrorKind::kNetwork, "the connection was closed");
    }
  }

 private:
  std::unique_ptr<BIO_METHOD, decltype(&BIO_meth_free)> method_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
};

void CheckLoaded(int status, std::string_view flag, const std::filesystem::path& path) {
  if (status != 1) {
    Fail(ErrorKind::kInput, "{}: will not do for {}: {}", path.string(), flag, LastError());
  }
}

}  // namespace

Tls::Tls(bool server)
    : context_(SSL_CTX_new(server ? TLS_server_method() : TLS_client_method()), SSL_CTX_free) {
  if (!context_) Fail(ErrorKind::kSystem, "cannot start TLS: {}", LastError());
  SSL_CTX_set_min_proto_version(context_.get(), TLS1_3_VERSION);
  SSL_CTX_set_read_ahead(context_.get(), 1);
  // Otherwise a key with a pass phrase would be asked about on the terminal.
  SSL_CTX_set_default_passwd_cb(context_.get(), [](char*, int, int, void*) { return 0; });
}

Tls Tls::ForServer(const NetworkOptions& options) {
  if (options.tls_certificate.empty() || options.tls_key.empty()) {
    Fail(ErrorKind::kUsage, "a server with --tls needs --tls-certificate and --tls-key");
  }
  Tls tls(/*server=*/true);
  SSL_CTX* const context = tls.context_.get();
  SSL_CTX_set_num_tickets(context, 0);
  CheckLoaded(SSL_CTX_use_certificate_chain_file(context, options.tls_certificate.c_str()),
              "--tls-certificate", options.tls_certificate);
  CheckLoaded(SSL_CTX_use_PrivateKey_file(context, options.tls_key.c_str(), SSL_FILETYPE_PEM),
              "--tls-key", options.tls_key);
  CheckLoaded(SSL_CTX_check_private_key(context), "--tls-key", options.tls_key);
  return tls;
}

Tls Tls::ForClient(const NetworkOptions& options) {
  Tls tls(/*server=*/false);
  SSL_CTX* const context = tls.context_.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  CheckLoaded(options.tls_ca.empty() ? SSL_CTX_set_default_verify_paths(context)
                                     : SSL_CTX_load_verify_file(context, options.tls_ca.c_str()),
              "--tls-ca", options.tls_ca);
  return tls;
}

std::unique_ptr<Socket> Tls::Accept(std::unique_ptr<Socket> plain,
                                    const DeadlineCheck& check_deadline) const {
  auto socket = std::make_unique<TlsSocket>(std::move(plain), context_.get());
  socket->ShakeHands(SSL_accept, check_deadline);
  return socket;
}

std::unique_ptr<Socket> Tls::Connect(std::unique_ptr<Socket> plain, const std::string& host,
                                     const DeadlineCheck& check_deadline) const {
  auto socket = std::make_unique<TlsSocket>(std::move(plain), context_.get());
  // SSL_set1_host takes an IP address too.
  if (SSL_set1_host(socket->ssl(), host.c_str()) != 1) {
    Fail(ErrorKind::kUsage, "TLS cannot check that name: {}", LastError());
  }
  socket->ShakeHands(SSL_connect, check_deadline);
  return socket;
}

bool SameSecret(std::string_view a, std::string_view b) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data()) ==
        nullptr) {
      Fail(ErrorKind::kSystem, "cannot check the token: {}", LastError());
    }
    return bytes;
  };
  return CRYPTO_memcmp(digest(a).data(), digest(b).data(), SHA256_DIGEST_LENGTH) == 0;
}

}  // namespace sluice
