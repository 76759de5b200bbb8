// A thread for each connection, which shares nothing with the others but counters and the
// connection slots.
#include "net/rpc/server.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "net/thrift/messages.h"
#include "net/thrift/tls.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

constexpr double kMostHelloSeconds = 10;
constexpr double kHurriedFrameSeconds = 2;
constexpr double kHurriedCallTimeouts = 10;  // Well within the deadline of the call that waits.
constexpr uint64_t kMostLoggedDrops = 100;

// What the listening thread and a connection's both see. ServerState::mutex guards `state`.
struct ConnectionSlot {
  enum class State { kUnauthenticated, kIdle, kInCall, kLeaving, kGone };

  State state = State::kUnauthenticated;
  Stopwatch since;
  std::stop_source stop;
  std::jthread thread;
};

struct ServerState {
  // Every thread looks at the others' slots, so all end before any slot goes.
  ~ServerState() {
    for (ConnectionSlot& slot : slots) slot.thread = {};
  }

  // Ends the connection that has been in `state` longest. Requires the mutex.
  bool Evict(ConnectionSlot::State state) {
    ConnectionSlot* oldest = nullptr;
    for (ConnectionSlot& slot : slots) {
      if (slot.state == state &&
          (oldest == nullptr || slot.since.Seconds() > oldest->since.Seconds()))
        oldest = &slot;
    }
    if (oldest == nullptr) return false;
    oldest->state = ConnectionSlot::State::kLeaving;
    oldest->stop.request_stop();
    return true;
  }
  uint64_t Count(ConnectionSlot::State state) const {
    return std::ranges::count(slots, state, &ConnectionSlot::state);
  }
  uint64_t Clients() const {
    return Count(ConnectionSlot::State::kIdle) + Count(ConnectionSlot::State::kInCall);
  }

  const ServeOptions& options;
  const NetworkOptions& network;
  const Service& service;
  Monitor& monitor;
  std::optional<Tls> tls;
  Stopwatch uptime;
  std::atomic<uint64_t> sent = 0;
  std::atomic<uint64_t> received = 0;
  std::atomic<uint64_t> calls = 0;
  std::atomic<uint64_t> refusals = 0;
  std::atomic<uint64_t> drops = 0;

  std::mutex mutex;
  std::string health = "ok";
  std::list<ConnectionSlot> slots;
};

class Connection final : public wire::SluiceIf, public Caller {
 public:
  Connection(ServerState& server, ConnectionSlot& slot) : server_(server), slot_(slot) {}

  void Serve(std::unique_ptr<Socket> socket) {
    const Address peer = socket->Peer();
    std::string trouble;
    try {
      const DeadlineCheck check_deadline = [this] { CheckWait(); };
      if (server_.tls) socket = server_.tls->Accept(std::move(socket), check_deadline);
      link_ =
          std::make_unique<Link>(std::move(socket), check_deadline, server_.sent, server_.received);
      trouble = Converse();
    } catch (const std::exception& error) {
      if (!slot_.stop.stop_requested()) trouble = error.what();
    }
    link_.reset();
    if (!trouble.empty() && ++server_.drops <= kMostLoggedDrops) {
      server_.monitor.Notice(fmt::format("dropped {}: {}", peer.Text(), trouble));
    }
    Become(ConnectionSlot::State::kGone);
  }

  void hello(wire::Welcome& welcome, const wire::Hello& hello) override {
    Answer([&] {
      if (hello.protocol != wire::Protocol::VERSION) {
        Fail(ErrorKind::kUsage, "it speaks protocol {} and not {}; use one version of Sluice",
             static_cast<int>(wire::Protocol::VERSION), hello.protocol);
      }
      if (!server_.network.token.empty() && !SameSecret(hello.token, server_.network.token)) {
        Fail(ErrorKind::kUsage,
             "the token is {}; give the server's in SLUICE_TOKEN or --token-file",
             hello.token.empty() ? "missing" : "wrong");
      }
      if (!hello.dataset.empty() && hello.dataset != server_.service.dataset_digest) {
        Fail(ErrorKind::kInput, "it holds another data set, whose digest is {}; serve the same one",
             server_.service.dataset_digest);
      }
      beat_ = std::chrono::milliseconds(std::clamp(hello.silence_milliseconds / 4, 20, 1000));
      greeted_ = true;
      welcome = ToWire(server_.service.welcome);
    });
    if (!Become(ConnectionSlot::State::kInCall)) Answer([&] { FailFull(); });
  }

  void status(wire::Status& answer) override {
    Answer([&] { RequireHello(); });
    ServerStatus status{.counters = {{"calls", server_.calls},
                                     {"refusals", server_.refusals},
                                     {"dropped_clients", server_.drops},
                                     {"bytes_sent", server_.sent},
                                     {"bytes_received", server_.received}}};
    server_.service.add_counters(status);
    const std::scoped_lock lock(server_.mutex);
    status.counters.emplace_back("connections", server_.Clients());
    answer.dataset = server_.service.dataset_digest;
    answer.health = server_.health;
    answer.uptime_seconds = server_.uptime.Seconds();
    for (const auto& [name, value] : status.counters) {
      wire::Counter& counter = answer.counters.emplace_back();
      counter.name = name;
      counter.value = static_cast<int64_t>(value);
    }
  }

  void rows(const wire::Rows& call) override { Handle(server_.service.rows, FromWire(call)); }
  void sample(const wire::Sample& call) override { Handle(server_.service.sample, FromWire(call)); }

  void table(const wire::Table& call) override { Handle(server_.service.table, FromWire(call)); }

  void Read(std::span<std::byte> bytes) override {
    // The clock starts again for each piece, so a long request may come over a slow link.
    for (size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
      size = std::min<size_t>(bytes.size(), KiB(256));
      reading_ = {};
      if (!link_->ReadAttachment(bytes.first(size)))
        Fail(ErrorKind::kUsage, "the request is shorter than it says");
    }
  }

  void Write(std::span<const std::byte> bytes) override {
    phase_ = Phase::kWriting;
    if (slot_.stop.stop_requested()) Fail(ErrorKind::kInterrupted, "it is stopping");
    link_->WriteAttachment(bytes);
    if (link_->WritingSeconds() > std::chrono::duration<double>(beat_).count()) link_->Beat();
  }

  void KeepWaiting(const std::function<void(const std::stop_token&)>& work) override {
    phase_ = Phase::kWriting;
    std::packaged_task<void(std::stop_token)> task(work);
    std::future<void> done = task.get_future();
    const std::jthread worker(std::move(task));
    while (done.wait_for(beat_) == std::future_status::timeout) {
      if (slot_.stop.stop_requested()) Fail(ErrorKind::kInterrupted, "it is stopping");
      link_->Beat();
    }
    done.get();
  }

  void HurryIf(std::function<bool()> wanted) override { hurry_ = std::move(wanted); }

 private:
  enum class Phase { kIdle, kReading, kWriting };

  // Serves the client. Returns why it was turned away, or nothing if it left.
  std::string Converse() {
    Mailbox mailbox;
    wire::SluiceProcessor processor({this, [](wire::SluiceIf*) {}});
    while (refusal_.empty() && link_->AwaitInput()) {
      if (greeted_) {
        if (!Become(ConnectionSlot::State::kInCall)) break;
        reading_ = {};
      }
      phase_ = Phase::kReading;
      mailbox.Receive(*link_);
      Process(processor, mailbox);
      if (!greeted_ && refusal_.empty()) return "it did not say hello";
      phase_ = Phase::kWriting;
      hurry_ = nullptr;
      hurried_.reset();
      mailbox.Post(*link_);
      link_->Flush();
      if (!refusal_.empty() || !Become(ConnectionSlot::State::kIdle)) break;
      phase_ = Phase::kIdle;
    }
    return refusal_;
  }

  // Thrift's processor prints a complaint about anything but a call, so it is not shown one.
  void Process(wire::SluiceProcessor& processor, const Mailbox& mailbox) {
    uint32_t size = 4;
    const uint8_t* const start = mailbox.in()->getTransport()->borrow(nullptr, &size);
    if (start == nullptr || start[3] != apache::thrift::protocol::T_CALL) {
      Fail(ErrorKind::kNetwork, "it sent something other than a call");
    }
    processor.process(mailbox.in(), mailbox.out(), nullptr);
    if (broken_) std::rethrow_exception(broken_);
  }

  // Moves the slot to `state`. Returns false if the slot has been taken away, or there is none.
  bool Become(ConnectionSlot::State state) {
    const std::scoped_lock lock(server_.mutex);
    if (state != ConnectionSlot::State::kGone) {
      if (slot_.state == ConnectionSlot::State::kLeaving) return false;
      // An idle client comes back by itself when it needs to.
      if (slot_.state == ConnectionSlot::State::kUnauthenticated &&
          server_.Clients() >= server_.options.max_connections &&
          !server_.Evict(ConnectionSlot::State::kIdle))
        return false;
    }
    slot_.state = state;
    slot_.since = {};
    return true;
  }

  [[noreturn]] void FailFull() const {
    Fail(ErrorKind::kNetwork, "all its {} connections are busy; raise --max-connections",
         server_.options.max_connections);
  }

  void CheckWait() {
    if (slot_.stop.stop_requested()) Fail(ErrorKind::kInterrupted, "it is stopping");
    const double timeout = server_.network.timeout_seconds;
    bool late = false;
    if (!greeted_) {
      late = reading_.Seconds() > std::min(timeout, kMostHelloSeconds);
    } else if (phase_ == Phase::kReading) {
      late = reading_.Seconds() > timeout;
    } else if (phase_ == Phase::kWriting) {
      const double seconds = link_->WritingSeconds();
      late = seconds > timeout;
      if (hurry_ && hurry_()) {
        if (!hurried_) hurried_.emplace();
        late |=
            seconds > kHurriedFrameSeconds || hurried_->Seconds() > kHurriedCallTimeouts * timeout;
      }
    }
    if (late) Fail(ErrorKind::kNetwork, "it is too slow");
  }

  void RequireHello() const {
    if (!greeted_) Fail(ErrorKind::kUsage, "the first call must be hello");
  }

  template <typename Step>
  void Answer(const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      ++server_.refusals;
      refusal_ = error.what();
      throw ToWire(error);
    }
  }

  template <typename Handler, typename Call>
  void Handle(const Handler& handler, const Call& call) {
    Answer([&] {
      RequireHello();
      if (!handler) {
        Fail(ErrorKind::kUsage, "that call is not for its --role {}; list it under the right flag",
             Name(server_.service.welcome.role));
      }
      ++server_.calls;
      try {
        handler(call, *this);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kDamaged || error.kind() == ErrorKind::kSystem) {
          const std::scoped_lock lock(server_.mutex);
          server_.health = error.what();
        }
        // Half a frame may have been sent, so no more can be.
        if (error.kind() != ErrorKind::kNetwork && error.kind() != ErrorKind::kInterrupted) throw;
        broken_ = std::current_exception();
      }
    });
  }

  ServerState& server_;
  ConnectionSlot& slot_;
  std::unique_ptr<Link> link_;
  Phase phase_ = Phase::kReading;
  Stopwatch reading_;
  bool greeted_ = false;
  std::chrono::milliseconds beat_{0};
  std::function<bool()> hurry_;
  // The time since this call was first found to keep another waiting.
  std::optional<Stopwatch> hurried_;
  std::string refusal_;
  std::exception_ptr broken_;
};

// Returns once there is room for a thread more.
void MakeRoom(ServerState& server) {
  for (bool evicted = false;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    const std::scoped_lock lock(server.mutex);
    std::erase_if(server.slots, [](const ConnectionSlot& slot) {
      return slot.state == ConnectionSlot::State::kGone;
    });
    const uint64_t unauthenticated = server.Count(ConnectionSlot::State::kUnauthenticated);
    if (unauthenticated + server.Count(ConnectionSlot::State::kLeaving) < kMostUnauthenticated)
      return;
    // The oldest has had this long, which a client that means to say hello does not need.
    const auto stale = [](const ConnectionSlot& slot) {
      return slot.state == ConnectionSlot::State::kUnauthenticated && slot.since.Seconds() > 0.5;
    };
    if (!evicted && std::ranges::any_of(server.slots, stale)) {
      for (auto count = std::ranges::count_if(server.slots, stale); count > 0; --count)
        evicted = server.Evict(ConnectionSlot::State::kUnauthenticated);
    }
  }
}

}  // namespace

void CheckListening(const ServeOptions& options, const NetworkOptions& network) {
  const Address address = Address::Parse(options.listen, "--listen");
  if (network.token.empty() && !Listener::IsLoopback(address)) {
    Fail(ErrorKind::kUsage,
         "--listen {} is open to other machines, so it needs a token; set SLUICE_TOKEN or "
         "--token-file",
         options.listen);
  }
  if (network.tls) Tls::ForServer(network);
}

void Listen(const ServeOptions& options, const NetworkOptions& network, const Service& service,
            Monitor& monitor) {
  CheckListening(options, network);
  const Address address = Address::Parse(options.listen, "--listen");
  const Listener listener(address);
  if (!network.tls && !Listener::IsLoopback(address)) {
    monitor.Notice("without --tls, the token and the data cross the network as they are");
  }
  ServerState server{options, network, service, monitor};
  if (network.tls) server.tls = Tls::ForServer(network);
  std::stop_source closing;
  const std::unique_ptr<std::stop_source, void (*)(std::stop_source*)> close_on_exit(
      &closing, [](std::stop_source* source) { source->request_stop(); });
  if (options.listening) options.listening(listener.address().Text());
  while (!monitor.stop().stop_requested()) {
    MakeRoom(server);
    std::unique_ptr<Socket> socket = listener.Accept();
    if (!socket) continue;
    const std::scoped_lock lock(server.mutex);
    ConnectionSlot& slot = server.slots.emplace_back();
    slot.thread = std::jthread(
        [&server, &slot, closed = closing.get_token(), socket = std::move(socket)]() mutable {
          const std::stop_callback on_close(closed, [&] { slot.stop.request_stop(); });
          Connection(server, slot).Serve(std::move(socket));
        });
  }
}

}  // namespace sluice
