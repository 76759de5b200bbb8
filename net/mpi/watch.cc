#include "net/mpi/watch.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr int kBeatsInTimeout = 8;

}  // namespace

Watch::Watch(MPI_Comm comm, double timeout_seconds) : comm_(comm), timeout_(timeout_seconds) {
  int size = 0;
  SLUICE_MPI(Comm_rank)(comm, &rank_);
  SLUICE_MPI(Comm_size)(comm, &size);
  using Name = std::array<char, MPI_MAX_PROCESSOR_NAME>;
  Name own{};
  int length = 0;
  SLUICE_MPI(Get_processor_name)(own.data(), &length);
  std::vector<Name> names(size);
  CheckMpi(SLUICE_MPI(Allgather)(&own, sizeof(Name), MPI_CHAR, names.data(), sizeof(Name), MPI_CHAR,
                                 comm));
  for (int rank = 0; rank < size; ++rank) {
    hosts_.emplace_back(names[rank].data());
    if ((rank == 0) != (rank_ == 0)) peers_.push_back({.rank = rank});
  }
  Listen();
}

std::string Watch::NameOf(int rank) const {
  return fmt::format("rank {} on {}", rank, hosts_[rank]);
}

void Watch::Listen() {
  inbox_ = {};
  CheckMpi(
      SLUICE_MPI(Irecv)(&inbox_, sizeof(inbox_), MPI_BYTE, MPI_ANY_SOURCE, 0, comm_, &receive_));
}

void Watch::Send(const Message& message) {
  const size_t bytes = offsetof(Message, text) + std::strlen(message.text.data());
  for (const Peer& peer : peers_) {
    if (said_goodbye_ || peer.silent) continue;
    Sending& sending = outbox_.emplace_back(Sending{message});
    // A peer that cannot be reached is noticed by its silence.
    SLUICE_MPI(Isend)(&sending.message, static_cast<int>(bytes), MPI_BYTE, peer.rank, 0, comm_,
                      &sending.request);
  }
}

void Watch::Spread(const Error& error) {
  Message message{.kind = Message::Kind::kFailure, .error = error.kind()};
  std::string_view(error.what()).copy(message.text.data(), message.text.size() - 1);
  Send(message);
  failure_ = error;
}

void Watch::Announce(const Error& error) {
  if (failure_) return;
  own_failure_ = true;
  Spread({error.kind(), fmt::format("{}: {}", NameOf(rank_), error.what())});
}

void Watch::BlameSlowest(uint64_t posted, double seconds) {
  if (failure_) return;
  const Peer& slowest = *std::ranges::min_element(peers_, {}, &Peer::posted);
  const bool known = slowest.posted < posted;
  Spread({ErrorKind::kNetwork,
          fmt::format("{} has kept {} waiting for {:.0f} s; if it is only slow, raise --timeout",
                      known ? NameOf(slowest.rank) : "a rank", NameOf(rank_), seconds)});
}

void Watch::Hear(int rank) {
  Peer& peer = peers_[rank == 0 ? 0 : rank - 1];
  peer.heard = Clock::now();
  if (inbox_.kind == Message::Kind::kBeat) peer.posted = inbox_.posted;
  peer.gone |= inbox_.kind == Message::Kind::kGoodbye;
  if (inbox_.kind != Message::Kind::kFailure || failure_) return;
  const Error error(inbox_.error, inbox_.text.data());
  if (rank_ == 0) Spread(error);
  failure_ = error;
}

void Watch::Poll(uint64_t posted) {
  for (int arrived = 1; arrived != 0;) {
    MPI_Status status;
    CheckMpi(SLUICE_MPI(Test)(&receive_, &arrived, &status));
    if (arrived == 0) break;
    Hear(status.MPI_SOURCE);
    Listen();
  }
  std::erase_if(outbox_, [](Sending& sending) {
    int sent = 0;
    return SLUICE_MPI(Test)(&sending.request, &sent, MPI_STATUS_IGNORE) == MPI_SUCCESS && sent != 0;
  });

  const Clock::time_point now = Clock::now();
  // A scheduler may suspend a whole job, and then the silence was this rank's too.
  const bool slept = now - std::exchange(last_poll_, now) > timeout_ / 2;
  if (now - last_beat_ >= timeout_ / kBeatsInTimeout) {
    Send({.posted = posted});
    last_beat_ = now;
  }
  for (Peer& peer : peers_) {
    if (slept) peer.heard = now;
    if (peer.gone || peer.silent || now - peer.heard < timeout_) continue;
    peer.silent = true;
    if (failure_) continue;
    Spread({ErrorKind::kNetwork, fmt::format("{} has not answered for {:g} s (--timeout)",
                                             NameOf(peer.rank), timeout_.count())});
  }
}

void Watch::SayGoodbye() {
  Send({.kind = Message::Kind::kGoodbye});
  said_goodbye_ = true;
}

bool Watch::AllGone() const { return std::ranges::all_of(peers_, &Peer::gone); }
bool Watch::AnySilent() const { return std::ranges::any_of(peers_, &Peer::silent); }

void Watch::Close() {
  SLUICE_MPI(Cancel)(&receive_);
  SLUICE_MPI(Wait)(&receive_, MPI_STATUS_IGNORE);
  for (Sending& sending : outbox_) SLUICE_MPI(Wait)(&sending.request, MPI_STATUS_IGNORE);
}

}  // namespace sluice
