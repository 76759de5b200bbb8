// Every collective is MPI's non-blocking one, so that a wait can have an end. MPI moves bytes only
// while it is being called: whoever waits calls it, and otherwise a thread of ours does.
#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "net/mpi/watch.h"
#include "net/ranks/ranks.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMostBytesInCall = GiB(1);  // MPI counts in ints.
constexpr int kDeadlineInTimeouts = 60;
// A wait spins at first, since most are short, and then leaves the core to other threads.
constexpr double kSpinSeconds = 200e-6;
constexpr auto kWaitingPause = 30us;
constexpr auto kBusyPause = 250us;
constexpr auto kIdlePause = 20ms;
// One test may move just one fragment. One that takes this long has moved something.
constexpr double kFruitfulTestSeconds = 4e-6;
constexpr int kFruitlessTests = 3;
constexpr int kMostTests = 256;

struct Requests {
  // Tests the requests, and returns whether all are done.
  bool Advance() {
    for (int tests = 0, fruitless = 0;
         !handles.empty() && tests < kMostTests && fruitless < kFruitlessTests; ++tests) {
      const Stopwatch watch;
      int done = 0;
      CheckMpi(SLUICE_MPI(Testall)(static_cast<int>(handles.size()), handles.data(), &done,
                                   MPI_STATUSES_IGNORE));
      if (done != 0) handles.clear();
      fruitless = watch.Seconds() < kFruitfulTestSeconds ? fruitless + 1 : 0;
    }
    return handles.empty();
  }

  std::vector<MPI_Request> handles;
  std::vector<Operation> operations;
};

int PostPiece(const Operation& operation, std::span<std::byte> piece, MPI_Comm comm, int rank,
              MPI_Request* request) {
  void* const data = piece.data();
  const auto bytes = static_cast<int>(piece.size());
  const int peer = operation.peer;
  switch (operation.kind) {
    case Operation::Kind::kSumFloats:
      return SLUICE_MPI(Iallreduce)(MPI_IN_PLACE, data, bytes / 4, MPI_FLOAT, MPI_SUM, comm,
                                    request);
    case Operation::Kind::kSumDoubles:
      return SLUICE_MPI(Iallreduce)(MPI_IN_PLACE, data, bytes / 8, MPI_DOUBLE, MPI_SUM, comm,
                                    request);
    case Operation::Kind::kLeast:
      return SLUICE_MPI(Iallreduce)(MPI_IN_PLACE, data, bytes / 8, MPI_UINT64_T, MPI_MIN, comm,
                                    request);
    case Operation::Kind::kSumFloatsAt:
      return SLUICE_MPI(Ireduce)(peer == rank ? MPI_IN_PLACE : data, peer == rank ? data : nullptr,
                                 bytes / 4, MPI_FLOAT, MPI_SUM, peer, comm, request);
    case Operation::Kind::kBroadcast:
      return SLUICE_MPI(Ibcast)(data, bytes, MPI_BYTE, peer, comm, request);
    case Operation::Kind::kSend:
      return SLUICE_MPI(Isend)(data, bytes, MPI_BYTE, peer, 0, comm, request);
    case Operation::Kind::kReceive:
      break;
  }
  return SLUICE_MPI(Irecv)(data, bytes, MPI_BYTE, peer, 0, comm, request);
}

// Initialises MPI if need be, and returns whether it was this call that did.
bool Initialise() {
  int finalised = 0;
  int initialised = 0;
  int level = MPI_THREAD_SINGLE;
  SLUICE_MPI(Finalized)(&finalised);
  if (finalised != 0) {
    Fail(ErrorKind::kUsage,
         "MPI has been finalised; to make several engines in turn, initialise it in the program");
  }
  SLUICE_MPI(Initialized)(&initialised);
  const int needed = initialised != 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
  CheckMpi(initialised != 0 ? SLUICE_MPI(Query_thread)(&level)
                            : SLUICE_MPI(Init_thread)(nullptr, nullptr, needed, &level));
  if (level < needed) {
    Fail(ErrorKind::kUsage,
         "MPI lacks support for threads; initialise it with MPI_THREAD_MULTIPLE");
  }
  return initialised == 0;
}

MPI_Comm NewComm(bool host_only) {
  MPI_Comm comm = MPI_COMM_NULL;
  CheckMpi(host_only ? SLUICE_MPI(Comm_split_type)(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0,
                                                   MPI_INFO_NULL, &comm)
                     : SLUICE_MPI(Comm_dup)(MPI_COMM_WORLD, &comm));
  SLUICE_MPI(Comm_set_errhandler)(comm, MPI_ERRORS_RETURN);
  return comm;
}

int Ask(int (*query)(MPI_Comm, int*), MPI_Comm comm) {
  int value = 0;
  query(comm, &value);
  return value;
}

class MpiRanks final : public Ranks {
 public:
  explicit MpiRanks(double timeout_seconds)
      : timeout_seconds_(timeout_seconds), owns_mpi_(Initialise()) {
    for (const Purpose purpose : {Purpose::kCompute, Purpose::kLoading, Purpose::kHost}) {
      channels_.emplace_back(*this, comms_.emplace_back(NewComm(purpose == Purpose::kHost)));
    }
    watch_ = std::make_unique<Watch>(comms_.emplace_back(NewComm(false)), timeout_seconds);
    mover_ = std::jthread([this](const std::stop_token& stop) { Move(stop); });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): MPI's symbols were found when it was loaded.
  ~MpiRanks() override {
    const bool clean = std::uncaught_exceptions() == 0 && !departed_ && Leave(/*wait=*/true) &&
                       !watch_->failure() && open_.empty();
    mover_ = {};
    if (!clean) {
      // MPI may yet write to these, and would wait for ever to finalise.
      (void)watch_.release();  // NOLINT(bugprone-unused-return-value)
      (void)new (std::nothrow) auto(std::move(open_));
      return;
    }
    watch_->Close();
    for (MPI_Comm& comm : comms_) SLUICE_MPI(Comm_free)(&comm);
    if (owns_mpi_) SLUICE_MPI(Finalize)();
  }

  Channel& channel(Purpose purpose) override { return channels_.at(static_cast<size_t>(purpose)); }
  std::stop_token failed() const override { return failed_.get_token(); }

  double deadline_seconds() const override { return kDeadlineInTimeouts * timeout_seconds_; }

  void CheckPeers() const override {
    const std::scoped_lock lock(mutex_);
    if (const auto& failure = watch_->failure(); failure && !watch_->own_failure())
      throw Error(*failure);
  }

  void Announce(const Error& error) override {
    const std::scoped_lock lock(mutex_);
    watch_->Announce(error);
  }

  bool Depart() override {
    departed_ = true;
    return Leave(/*wait=*/rank() != 0);
  }

 private:
  class MpiTransfer final : public Transfer {
   public:
    MpiTransfer(MpiRanks& ranks, std::shared_ptr<Requests> requests, std::stop_token stop)
        : ranks_(ranks), requests_(std::move(requests)), stop_(std::move(stop)) {}

    void Wait() override { ranks_.Await(requests_, stop_); }

   private:
    MpiRanks& ranks_;
    std::shared_ptr<Requests> requests_;
    std::stop_token stop_;
  };

  class MpiChannel final : public Channel {
   public:
    MpiChannel(MpiRanks& ranks, MPI_Comm comm)
        : Channel(Ask(SLUICE_MPI(Comm_rank), comm), Ask(SLUICE_MPI(Comm_size), comm)),
          ranks_(ranks),
          comm_(comm) {}

   private:
    std::unique_ptr<Transfer> Post(std::vector<Operation> operations) override {
      return std::make_unique<MpiTransfer>(
          ranks_, ranks_.Post(std::move(operations), comm_, rank()), stop());
    }

    MpiRanks& ranks_;
    MPI_Comm comm_;
  };

  void ThrowIfFailed() const {
    if (const auto& failure = watch_->failure()) throw Error(*failure);
  }

  std::shared_ptr<Requests> Post(std::vector<Operation> operations, MPI_Comm comm, int rank) {
    const std::scoped_lock lock(mutex_);
    ThrowIfFailed();
    ++posted_;
    auto requests = open_.emplace_back(std::make_shared<Requests>());
    requests->operations = std::move(operations);
    for (const Operation& operation : requests->operations) {
      for (std::span<std::byte> rest = operation.payload.bytes; !rest.empty();) {
        const auto piece = rest.first(std::min<uint64_t>(rest.size(), kMostBytesInCall));
        CheckMpi(PostPiece(operation, piece, comm, rank,
                           &requests->handles.emplace_back(MPI_REQUEST_NULL)));
        rest = rest.subspan(piece.size());
      }
    }
    requests->Advance();
    posted_more_.notify_all();
    return requests;
  }

  // Only this lets go of payloads, so those of a job that has failed outlive its budget untouched.
  void Await(const std::shared_ptr<Requests>& requests, const std::stop_token& stop) {
    for (const Stopwatch watch;;) {
      {
        const std::scoped_lock lock(mutex_);
        if (requests->Advance()) {
          std::erase(open_, requests);
          break;
        }
        if (watch.Seconds() > deadline_seconds()) watch_->BlameSlowest(posted_, watch.Seconds());
        ThrowIfFailed();
      }
      if (stop.stop_requested()) FailInterrupted();
      watch.Seconds() < kSpinSeconds ? std::this_thread::yield()
                                     : std::this_thread::sleep_for(kWaitingPause);
    }
    requests->operations.clear();
  }

  void Move(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      bool busy = false;
      try {
        watch_->Poll(posted_);
        for (const auto& requests : open_) busy |= !watch_->failure() && !requests->Advance();
      } catch (const Error& error) {
        watch_->Announce(error);
      }
      if (watch_->failure() && !watch_->own_failure() && !failed_.stop_requested()) {
        lock.unlock();
        failed_.request_stop();
        lock.lock();
      }
      posted_more_.wait_for(lock, stop, busy ? kBusyPause : kIdlePause,
                            [&, seen = posted_] { return !busy && posted_ != seen; });
    }
  }

  // Rank 0 keeps beating until the others have said goodbye, or it has departed.
  bool Leave(bool wait) {
    for (const Stopwatch watch;; std::this_thread::sleep_for(1ms)) {
      const std::scoped_lock lock(mutex_);
      if (!wait || watch_->AllGone() || (!departed_ && channels_.front().rank() != 0))
        watch_->SayGoodbye();
      if (!wait || watch_->AllGone()) return true;
      if (watch_->AnySilent() || watch.Seconds() > deadline_seconds()) return false;
    }
  }

  double timeout_seconds_;
  bool owns_mpi_;
  bool departed_ = false;
  std::vector<MPI_Comm> comms_;
  std::deque<MpiChannel> channels_;
  std::stop_source failed_;

  mutable std::mutex mutex_;  // Held for every call to MPI while `mover_` runs.
  std::condition_variable_any posted_more_;
  std::unique_ptr<Watch> watch_;
  std::vector<std::shared_ptr<Requests>> open_;
  uint64_t posted_ = 0;
  std::jthread mover_;
};

}  // namespace

std::unique_ptr<Ranks> Ranks::Join(double timeout_seconds) {
  return std::make_unique<MpiRanks>(timeout_seconds);
}

}  // namespace sluice
