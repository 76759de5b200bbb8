// A thread for each connection, which shares nothing with the others but counters and the seats.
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
constexpr double kHurriedCallTimeouts = 10;  // Well within the patience of the call that waits.
constexpr uint64_t kMostLoggedDrops = 100;
constexpr uint32_t kMaxConnections = 4096;

// What the listening thread and a connection's both see. The hall's mutex guards `state`.
struct Seat {
  enum class State { kStranger, kIdle, kInCall, kLeaving, kGone };

  State state = State::kStranger;
  Stopwatch since;
  std::stop_source stop;
  std::jthread thread;
};

struct Hall {
  // Every thread looks at the others' seats, so all end before any seat goes.
  ~Hall() {
    for (Seat& seat : seats) seat.thread = {};
  }

  // Ends the connection that has been in `state` longest. Requires the mutex.
  bool Evict(Seat::State state) {
    Seat* oldest = nullptr;
    for (Seat& seat : seats) {
      if (seat.state == state &&
          (oldest == nullptr || seat.since.Seconds() > oldest->since.Seconds()))
        oldest = &seat;
    }
    if (oldest == nullptr) return false;
    oldest->state = Seat::State::kLeaving;
    oldest->stop.request_stop();
    return true;
  }
  uint64_t Count(Seat::State state) const { return std::ranges::count(seats, state, &Seat::state); }
  uint64_t Clients() const { return Count(Seat::State::kIdle) + Count(Seat::State::kInCall); }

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
  std::list<Seat> seats;
};

class Connection final : public wire::SluiceIf, public Caller {
 public:
  Connection(Hall& hall, Seat& seat) : hall_(hall), seat_(seat) {}

  void Serve(std::unique_ptr<Socket> socket) {
    const Address peer = socket->Peer();
    std::string trouble;
    try {
      const Patience patience = [this] { CheckWait(); };
      if (hall_.tls) socket = hall_.tls->Accept(std::move(socket), patience);
      link_ = std::make_unique<Link>(std::move(socket), patience, hall_.sent, hall_.received);
      trouble = Converse();
    } catch (const std::exception& error) {
      if (!seat_.stop.stop_requested()) trouble = error.what();
    }
    link_.reset();
    if (!trouble.empty() && ++hall_.drops <= kMostLoggedDrops) {
      hall_.monitor.Notice(fmt::format("dropped {}: {}", peer.Text(), trouble));
    }
    Become(Seat::State::kGone);
  }

  void hello(wire::Welcome& welcome, const wire::Hello& hello) override {
    Answer([&] {
      if (hello.protocol != wire::Protocol::VERSION) {
        Fail(ErrorKind::kUsage, "it speaks protocol {} and not {}; use one version of Sluice",
             static_cast<int>(wire::Protocol::VERSION), hello.protocol);
      }
      if (!hall_.network.token.empty() && !SameSecret(hello.token, hall_.network.token)) {
        Fail(ErrorKind::kUsage,
             "the token is {}; give the server's in SLUICE_TOKEN or --token-file",
             hello.token.empty() ? "missing" : "wrong");
      }
      if (!hello.dataset.empty() && hello.dataset != hall_.service.dataset_digest) {
        Fail(ErrorKind::kInput, "it holds another data set, whose digest is {}; serve the same one",
             hall_.service.dataset_digest);
      }
      beat_ = std::chrono::milliseconds(std::clamp(hello.silence_milliseconds / 4, 20, 1000));
      greeted_ = true;
      welcome = ToWire(hall_.service.welcome);
    });
    if (!Become(Seat::State::kInCall)) Answer([&] { FailFull(); });
  }

  void status(wire::Status& answer) override {
    Answer([&] { RequireHello(); });
    ServerStatus status{.counters = {{"calls", hall_.calls},
                                     {"refusals", hall_.refusals},
                                     {"dropped_clients", hall_.drops},
                                     {"bytes_sent", hall_.sent},
                                     {"bytes_received", hall_.received}}};
    hall_.service.add_counters(status);
    const std::scoped_lock lock(hall_.mutex);
    status.counters.emplace_back("connections", hall_.Clients());
    answer.dataset = hall_.service.dataset_digest;
    answer.health = hall_.health;
    answer.uptime_seconds = hall_.uptime.Seconds();
    for (const auto& [name, value] : status.counters) {
      wire::Counter& counter = answer.counters.emplace_back();
      counter.name = name;
      counter.value = static_cast<int64_t>(value);
    }
  }

  void rows(const wire::Rows& call) override { Handle(hall_.service.rows, FromWire(call)); }
  void sample(const wire::Sample& call) override { Handle(hall_.service.sample, FromWire(call)); }

  void table(const wire::Table& call) override { Handle(hall_.service.table, FromWire(call)); }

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
    if (seat_.stop.stop_requested()) Fail(ErrorKind::kInterrupted, "it is stopping");
    link_->WriteAttachment(bytes);
    if (link_->WritingSeconds() > std::chrono::duration<double>(beat_).count()) link_->Beat();
  }

  void KeepWaiting(const std::function<void(const std::stop_token&)>& work) override {
    phase_ = Phase::kWriting;
    std::packaged_task<void(std::stop_token)> task(work);
    std::future<void> done = task.get_future();
    const std::jthread worker(std::move(task));
    while (done.wait_for(beat_) == std::future_status::timeout) {
      if (seat_.stop.stop_requested()) Fail(ErrorKind::kInterrupted, "it is stopping");
      link_->Beat();
    }
    done.get();
  }

  void HurryIf(std::function<bool()> wanted) override { hurry_ = std::move(wanted); }

 private:
  enum class Phase { kIdle, kReading, kWriting };

  // Returns why the client was turned away, or nothing if it left.
  std::string Converse() {
    Mailbox mailbox;
    wire::SluiceProcessor processor({this, [](wire::SluiceIf*) {}});
    while (refusal_.empty() && link_->AwaitInput()) {
      if (greeted_) {
        if (!Become(Seat::State::kInCall)) break;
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
      if (!refusal_.empty() || !Become(Seat::State::kIdle)) break;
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

  // Returns false if the seat has been taken away, or there is none.
  bool Become(Seat::State state) {
    const std::scoped_lock lock(hall_.mutex);
    if (state != Seat::State::kGone) {
      if (seat_.state == Seat::State::kLeaving) return false;
      // An idle client comes back by itself when it needs to.
      if (seat_.state == Seat::State::kStranger &&
          hall_.Clients() >= hall_.options.max_connections && !hall_.Evict(Seat::State::kIdle))
        return false;
    }
    seat_.state = state;
    seat_.since = {};
    return true;
  }

  [[noreturn]] void FailFull() const {
    Fail(ErrorKind::kNetwork, "all its {} connections are busy; raise --max-connections",
         hall_.options.max_connections);
  }

  void CheckWait() {
    if (seat_.stop.stop_requested()) Fail(ErrorKind::kInterrupted, "it is stopping");
    const double timeout = hall_.network.timeout_seconds;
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
      ++hall_.refusals;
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
             Name(hall_.service.welcome.role));
      }
      ++hall_.calls;
      try {
        handler(call, *this);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kDamaged || error.kind() == ErrorKind::kSystem) {
          const std::scoped_lock lock(hall_.mutex);
          hall_.health = error.what();
        }
        // Half a frame may have been sent, so no more can be.
        if (error.kind() != ErrorKind::kNetwork && error.kind() != ErrorKind::kInterrupted) throw;
        broken_ = std::current_exception();
      }
    });
  }

  Hall& hall_;
  Seat& seat_;
  std::unique_ptr<Link> link_;
  Phase phase_ = Phase::kReading;
  Stopwatch reading_;
  bool greeted_ = false;
  std::chrono::milliseconds beat_{0};
  std::function<bool()> hurry_;
  std::optional<Stopwatch> hurried_;  // Since this call was first found to keep another waiting.
  std::string refusal_;
  std::exception_ptr broken_;
};

// Returns once there is room for a thread more.
void MakeRoom(Hall& hall) {
  for (bool evicted = false;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    const std::scoped_lock lock(hall.mutex);
    std::erase_if(hall.seats, [](const Seat& seat) { return seat.state == Seat::State::kGone; });
    const uint64_t strangers = hall.Count(Seat::State::kStranger);
    if (strangers + hall.Count(Seat::State::kLeaving) < kMostStrangers) return;
    // The oldest has had this long, which a client that means to say hello does not need.
    const auto stale = [](const Seat& seat) {
      return seat.state == Seat::State::kStranger && seat.since.Seconds() > 0.5;
    };
    if (!evicted && std::ranges::any_of(hall.seats, stale)) {
      for (auto count = std::ranges::count_if(hall.seats, stale); count > 0; --count)
        evicted = hall.Evict(Seat::State::kStranger);
    }
  }
}

}  // namespace

void CheckListening(const ServeOptions& options, const NetworkOptions& network) {
  if (options.max_connections == 0 || options.max_connections > kMaxConnections) {
    Fail(ErrorKind::kUsage, "--max-connections is {}, but must be from 1 to {}",
         options.max_connections, kMaxConnections);
  }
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
  Hall hall{options, network, service, monitor};
  if (network.tls) hall.tls = Tls::ForServer(network);
  std::stop_source closing;
  const std::unique_ptr<std::stop_source, void (*)(std::stop_source*)> close_on_exit(
      &closing, [](std::stop_source* source) { source->request_stop(); });
  if (options.listening) options.listening(listener.address().Text());
  while (!monitor.stop().stop_requested()) {
    MakeRoom(hall);
    std::unique_ptr<Socket> socket = listener.Accept();
    if (!socket) continue;
    const std::scoped_lock lock(hall.mutex);
    Seat& seat = hall.seats.emplace_back();
    seat.thread = std::jthread(
        [&hall, &seat, closed = closing.get_token(), socket = std::move(socket)]() mutable {
          const std::stop_callback on_close(closed, [&] { seat.stop.request_stop(); });
          Connection(hall, seat).Serve(std::move(socket));
        });
  }
}

}  // namespace sluice
