// An input is all that a client sends to a server on loopback, or a batch that a trainer is sent.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <future>

#include "engine/batch/codec.h"
#include "engine/sample/sampler.h"
#include "engine/serve/serve.h"
#include "net/rpc/address.h"
#include "tests/fuzz/targets.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using namespace std::string_literals;

// Thrift's binary protocol.
std::string BigEndian(uint64_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}
std::string Field(char type, int id, const std::string& value) {
  return type + BigEndian(id, 2) + value;
}
std::string Flag(int id) { return Field(2, id, "\1"); }
std::string Int(int id, uint32_t value) { return Field(8, id, BigEndian(value, 4)); }
std::string Long(int id, uint64_t value) { return Field(10, id, BigEndian(value, 8)); }
std::string Sized(const std::string& bytes) { return BigEndian(bytes.size(), 4) + bytes; }
std::string Struct(int id, const std::string& fields) { return Field(12, id, fields + '\0'); }
std::string CallOf(const std::string& name, const std::string& fields,
                   const std::string& attachment = "") {
  return Sized("\x80\1\0\1"s + Sized(name) + BigEndian(0, 4) + Struct(1, fields) + '\0') +
         (attachment.empty() ? "" : BigEndian((1U << 31) | attachment.size(), 4) + attachment);
}

class LoopbackServer {
 public:
  LoopbackServer(const Path& dataset, ServeOptions options) {
    std::promise<std::string> address;
    options.listen = "127.0.0.1:0";
    options.max_connections = 2;
    options.listening = [&](const std::string& text) { address.set_value(text); };
    if (options.role == Role::kTable) options.out = box_.folder / "tables";
    serving_ =
        std::async(std::launch::async, [=, this] { Serve(box_.resources, dataset, options, {}); });
    port_ = Address::Parse(address.get_future().get(), "it").port;
  }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer() { box_.stop.request_stop(); }

  // Throws unless the last frame is a reply that is not a refusal.
  void Send(std::string_view input) const {
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in to{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    const linger abruptly{1, 0};  // Or the ports would run out.
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &abruptly, sizeof(abruptly));
    if (connect(fd, reinterpret_cast<const sockaddr*>(&to), sizeof(to)) != 0)
      throw std::runtime_error("the server has gone");
    send(fd, input.data(), input.size(), MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    std::string answer;
    std::array<char, 4096> some{};
    for (ssize_t size = 0;
         answer.size() < MiB(1) && (size = read(fd, some.data(), some.size())) > 0;)
      answer.append(some.data(), size);
    close(fd);
    std::error_code none;
    for (const auto& table : std::filesystem::directory_iterator(box_.folder / "tables", none))
      std::filesystem::remove_all(table, none);
    if (!answer.ends_with("\0\0\0\0\0"s)) throw Error(ErrorKind::kNetwork, answer);
  }

 private:
  Sandbox box_{{.memory = MiB(64), .threads = 1, .io = IoBackend::kPread}};
  std::future<void> serving_;
  uint16_t port_ = 0;
};

struct BytesAttachment final : Attachment {
  void Write(std::span<const std::byte> more) override {
    bytes.append(reinterpret_cast<const char*>(more.data()), more.size());
  }
  void Read(std::span<std::byte> out) override {
    if (bytes.copy(reinterpret_cast<char*>(out.data()), out.size()) < out.size())
      throw Error(ErrorKind::kNetwork, "it is short");
    bytes.erase(0, out.size());
  }

  std::string bytes;
};

struct Cluster {
  BatchCodec Codec(int form) const { return {dataset, spec, static_cast<BatchCodec::Form>(form)}; }

  Path data = Path(SLUICE_TESTS) / "formats/1";
  std::array<LoopbackServer, 5> servers = {
      LoopbackServer(data / "parts", {.shards = 2}),
      LoopbackServer(data / "parts", {.role = Role::kBatches}),
      LoopbackServer(data / "parts", {.role = Role::kBatches, .hold = Hold::kParts}),
      LoopbackServer(data / "triples", {.role = Role::kBatches}),
      LoopbackServer(data / "parts", {.role = Role::kTable})};
  Sandbox box{{.threads = 1}};
  Graph dataset{box.resources, data / "parts"};
  BatchSpec spec{.chosen = {0, 3},
                 .batch_size = 3,
                 .labels = true,
                 .hops = {{2, {.roots = true}}, {2, {.roots = true}}}};
};

}  // namespace

FuzzTarget CallsTarget() {
  const auto cluster = std::make_shared<Cluster>();
  const std::string hello = CallOf("hello", Int(1, 1) + Int(4, 4000)) + CallOf("status", "");
  const std::string hop = Int(1, 2) + Int(2, 0) + Flag(3) + '\0';
  const std::string sample = Int(1, 0) + Int(2, 2) + Int(3, 1) +
                             Field(15, 4, "\x0C" + BigEndian(2, 4) + hop + hop) + Long(5, 7) +
                             Field(15, 7, "\x0A" + BigEndian(1, 4) + BigEndian(0, 8));
  const std::string part = Int(1, 0) + Long(2, UINT64_MAX);
  const auto table = [](int action, const std::string& more, const std::string& attachment = "") {
    return CallOf("table",
                  Int(1, action) + Long(2, 5) + Field(11, 3, Sized("0123456789abcdef")) + more,
                  attachment);
  };
  const std::string one_row(8, '\0');
  FuzzTarget target{
      {Seed(0, hello + CallOf("rows", Long(2, 1), "\0"s)),
       Seed(1, hello + CallOf("rows", Flag(1) + Long(2, 11) + Flag(3) + Flag(4),
                              "\2\1\0\0\0\0\1\0\0\0\0"s)),
       Seed(1, hello + CallOf("sample", sample + Flag(8))),
       Seed(2, hello + CallOf("sample", sample + Struct(6, part))),
       Seed(3, hello + CallOf("sample", sample + Struct(9, Long(3, 1) + Int(4, 2)))),
       Seed(4, hello + table(0, Struct(4, Long(1, 9) + Int(2, 16) + Int(3, 0) + Long(4, 4))) +
                   table(1, Long(6, 1), one_row) +
                   table(2, Long(6, 1) + Long(8, 1), one_row + std::string(64, '\0')))}};
  Scanner scanner(cluster->box.resources, ScanShape::Smallest(MiB(1), IoBackend::kPread),
                  Caching::kNever);
  Sampler sampler(cluster->dataset, scanner, cluster->spec);
  std::vector<Batch> batches = sampler.SampleInnerHops({0, 1});
  sampler.SampleLastHop(batches);
  for (const int form : {0, 2}) {
    BytesAttachment out;
    cluster->Codec(form).Write(batches.front(), out);
    target.seeds.push_back(Seed(5 + form, out.bytes));
  }
  target.run = [cluster](uint8_t choice, std::string_view input) {
    if (choice % 8 < 5) {
      cluster->servers.at(choice % 8).Send(input);
      return;
    }
    BytesAttachment in;
    in.bytes = input;
    cluster->Codec((choice % 8) - 5).Read(in, cluster->box.memory, MiB(1));
  };
  return target;
}

}  // namespace sluice::test
