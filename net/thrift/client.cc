#include "net/rpc/client.h"

#include "net/thrift/messages.h"
#include "net/thrift/tls.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

constexpr int kDeadlineInTimeouts = 60;

class ThriftClient final : public Client {
 public:
  ThriftClient(Address address, const Settings& settings, double seconds, std::stop_token stop)
      : address_(std::move(address)),
        traffic_(settings.traffic),
        most_silence_(std::min(seconds, settings.network.timeout_seconds / 2)),
        most_wait_(most_silence_),
        stop_(std::move(stop)),
        stub_(mailbox_.in(), mailbox_.out()) {
    const NetworkOptions& network = settings.network;
    const std::optional<Tls> tls =
        network.tls ? std::optional(Tls::ForClient(network)) : std::nullopt;
    Guard([&] {
      const DeadlineCheck check_deadline = [this] { CheckWait(); };
      std::unique_ptr<Socket> socket = Socket::Connect(address_, check_deadline);
      if (tls) socket = tls->Connect(std::move(socket), address_.host, check_deadline);
      link_ =
          std::make_unique<Link>(std::move(socket), check_deadline, traffic_.bytes, traffic_.bytes);
      ShakeHands(settings);
    });
    most_silence_ = network.timeout_seconds / 2;
    most_wait_ = network.timeout_seconds * kDeadlineInTimeouts;
  }

  const Address& address() const override { return address_; }
  const Welcome& welcome() const override { return welcome_; }
  void StopOn(std::stop_token stop) override { stop_ = std::move(stop); }
  double SilentSeconds() const override {
    return link_ ? std::min({link_->SilentSeconds(), link_->WritingSeconds(), waiting_.Seconds()})
                 : waiting_.Seconds();
  }

  ServerStatus Status() override {
    wire::Status answer;
    Guard([&] {
      stub_.send_status();
      RoundTrip();
      stub_.recv_status(answer);
    });
    ServerStatus status{.role = welcome_.role,
                        .shard = welcome_.shard,
                        .shards = welcome_.shards,
                        .dataset_digest = answer.dataset,
                        .health = answer.health,
                        .uptime_seconds = answer.uptime_seconds};
    for (const wire::Counter& counter : answer.counters)
      status.counters.emplace_back(counter.name, counter.value);
    return status;
  }

  void Begin(const RowsCall& call) override {
    stub_.send_rows(ToWire(call));
    Begun(&wire::SluiceClient::recv_rows);
  }
  void Begin(const SampleCall& call) override {
    stub_.send_sample(ToWire(call));
    Begun(&wire::SluiceClient::recv_sample);
  }
  void Begin(const TableCall& call) override {
    stub_.send_table(ToWire(call));
    Begun(&wire::SluiceClient::recv_table);
  }

  void Write(std::span<const std::byte> bytes) override {
    Guard([&] { link_->WriteAttachment(bytes); });
  }
  void Send() override {
    Guard([&] { link_->Flush(); });
  }
  void Read(std::span<std::byte> bytes) override {
    Guard([&] {
      if (link_->ReadAttachment(bytes)) return;
      ReadReply();
      Fail(ErrorKind::kNetwork, "its answer ended early");
    });
  }
  void End() override {
    Guard([&] { ReadReply(); });
  }

 private:
  template <typename Step>
  void Guard(const Step& step) {
    const auto fail = [&](ErrorKind kind, std::string_view why) {
      Fail(kind, "server {}: {}", address_.Text(), why);
    };
    waiting_ = {};
    try {
      step();
    } catch (const wire::Refusal& refusal) {
      fail(FromWire(refusal).kind(), refusal.message);
    } catch (const apache::thrift::TException& error) {
      fail(ErrorKind::kNetwork, fmt::format("its answer is malformed: {}", error.what()));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) throw;
      fail(error.kind(), error.what());
    }
  }

  void CheckWait() const {
    if (stop_.stop_requested()) FailInterrupted();
    if (SilentSeconds() > most_silence_) Fail(ErrorKind::kNetwork, "it does not answer");
    if (waiting_.Seconds() > most_wait_) {
      Fail(ErrorKind::kNetwork, "it has taken over {:.3g} s; if it is only slow, raise --timeout",
           most_wait_);
    }
  }

  void RoundTrip() {
    mailbox_.Post(*link_);
    link_->Flush();
    mailbox_.Receive(*link_);
  }

  void ShakeHands(const Settings& settings) {
    wire::Hello hello;
    hello.protocol = wire::Protocol::VERSION;
    hello.token = settings.network.token;
    hello.dataset = settings.dataset_digest;
    hello.silence_milliseconds = static_cast<int32_t>(settings.network.timeout_seconds * 500);
    stub_.send_hello(hello);
    try {
      RoundTrip();
    } catch (const Error& error) {
      const bool hung_up = error.kind() == ErrorKind::kNetwork && waiting_.Seconds() < most_wait_;
      if (!hung_up || settings.network.tls) throw;
      Fail(error.kind(), "it broke off the handshake, so it has stopped or it needs --tls: {}",
           error.what());
    }
    wire::Welcome answer;
    stub_.recv_hello(answer);
    if (answer.protocol != wire::Protocol::VERSION) {
      Fail(ErrorKind::kUsage, "it speaks protocol {} and not {}; use one version of Sluice",
           answer.protocol, static_cast<int>(wire::Protocol::VERSION));
    }
    welcome_ = FromWire(answer);
    if (welcome_.shard >= welcome_.shards || welcome_.shards > kMaxShards) {
      Fail(ErrorKind::kNetwork, "its answer is malformed");
    }
  }

  void Begun(void (wire::SluiceClient::*receive)()) {
    ++traffic_.requests;
    receive_ = receive;
    mailbox_.Post(*link_);
  }

  void ReadReply() {
    mailbox_.Receive(*link_);
    (stub_.*receive_)();
  }

  Address address_;
  Traffic& traffic_;
  double most_silence_;
  double most_wait_;
  std::stop_token stop_;
  Stopwatch waiting_;
  Mailbox mailbox_;
  wire::SluiceClient stub_;
  void (wire::SluiceClient::*receive_)() = nullptr;
  std::unique_ptr<Link> link_;
  Welcome welcome_;
};

}  // namespace

std::unique_ptr<Client> Client::Connect(const Address& address, const Settings& settings,
                                        double seconds, const std::stop_token& stop) {
  return std::make_unique<ThriftClient>(address, settings, seconds, stop);
}

}  // namespace sluice
