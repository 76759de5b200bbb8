// The processes of one job, and what each knows of the others' health.
#pragma once

#include <memory>
#include <stop_token>

#include "net/ranks/channel.h"
#include "sluice/error.h"

namespace sluice {

// The ranks of a job. Thread-safe.
class Ranks {
 public:
  // Threads that do not keep in step with each other need a channel each.
  enum class Purpose {
    kCompute,
    kLoading,
    kHost,  // A channel among only the ranks that can share memory with this one.
  };
  static constexpr size_t kPurposes = 3;

  static std::unique_ptr<Ranks> Alone();
  // Joins MPI_COMM_WORLD. CMake picks mpi/mpi_ranks.cc or mpi/no_mpi.cc.
  static std::unique_ptr<Ranks> Join(double timeout_seconds);

  virtual ~Ranks() = default;

  virtual Channel& channel(Purpose purpose) = 0;
  Channel& all() { return channel(Purpose::kCompute); }
  Channel& host() { return channel(Purpose::kHost); }
  int rank() { return all().rank(); }
  int size() { return all().size(); }

  // A stop that is requested once another rank has failed or fallen silent. CheckPeers then throws,
  // naming it.
  virtual std::stop_token failed() const = 0;
  virtual void CheckPeers() const = 0;
  // How long to wait for a rank that is alive.
  virtual double deadline_seconds() const { return 0; }

  // Tells the others that this rank cannot go on, unless one of them said so first.
  virtual void Announce(const Error& error) = 0;
  // The last call after an error. A launcher kills every rank when one exits, so the others wait
  // here until rank 0 has saved what it can and called this too. Returns whether it did.
  virtual bool Depart() = 0;
};

}  // namespace sluice
