// MPI cannot say which rank a collective is waiting for, and waits for ever. So rank 0 and each of
// the others exchange heartbeats, and news of a failure goes through rank 0 to all.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "net/mpi/library.h"
#include "sluice/error.h"

namespace sluice {

// The caller makes one call at a time, to the watch or to MPI.
class Watch {
 public:
  // Every rank constructs its watch together. The watch has `comm` to itself.
  Watch(MPI_Comm comm, double timeout_seconds);

  // Exchanges heartbeats; call it often. `posted` counts the transfers that this rank has started.
  void Poll(uint64_t posted);

  // The first failure that any rank had, and whether it was this rank's.
  const std::optional<Error>& failure() const { return failure_; }
  bool own_failure() const { return own_failure_; }
  void Announce(const Error& error);
  // Fails the slowest rank, for a transfer that has taken too long though all ranks live.
  void BlameSlowest(uint64_t posted, double seconds);

  // Tells the others that this rank will send nothing more.
  void SayGoodbye();
  // Whether the ranks that this one watches have all said goodbye, and whether any has fallen
  // silent.
  bool AllGone() const;
  bool AnySilent() const;
  // Ends the watch. Call it before MPI_Finalize.
  void Close();

 private:
  using Clock = std::chrono::steady_clock;

  struct Message {
    enum class Kind : int32_t { kBeat, kFailure, kGoodbye };

    Kind kind = Kind::kBeat;
    ErrorKind error = ErrorKind::kNetwork;
    uint64_t posted = 0;
    std::array<char, 1000> text{};
  };

  struct Sending {
    Message message;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  struct Peer {
    int rank = 0;
    Clock::time_point heard = Clock::now();
    uint64_t posted = 0;
    bool gone = false;
    bool silent = false;
  };

  std::string NameOf(int rank) const;
  void Listen();
  void Hear(int rank);
  void Send(const Message& message);
  void Spread(const Error& error);

  MPI_Comm comm_;
  int rank_ = 0;
  std::chrono::duration<double> timeout_;
  std::vector<std::string> hosts_;
  std::vector<Peer> peers_;
  Message inbox_;
  MPI_Request receive_ = MPI_REQUEST_NULL;
  std::list<Sending> outbox_;
  Clock::time_point last_poll_ = Clock::now();
  Clock::time_point last_beat_;
  std::optional<Error> failure_;
  bool own_failure_ = false;
  bool said_goodbye_ = false;
};

}  // namespace sluice
