// What every operation shares: the resources it may use, and how it talks to its caller.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/names.h"

namespace sluice {

constexpr uint64_t KiB(uint64_t count) { return count << 10; }
constexpr uint64_t MiB(uint64_t count) { return count << 20; }
constexpr uint64_t GiB(uint64_t count) { return count << 30; }

// A size for a person: "1.5 GiB", "320 MiB", "12 B".
std::string FormatBytes(uint64_t bytes);
// The bytes in "512MiB", "1.5G" or "2 GB". Throws kUsage, as Flag::set does, unless that is at
// least a byte.
uint64_t ParseBytes(std::string_view text);

// The most memory that this process has had resident.
uint64_t PeakResidentBytes();

enum class IoBackend {
  kAuto,   // io_uring where it works, else kPread, with a notice that says why.
  kUring,  // io_uring with direct I/O.
  kPread,  // A pool of threads that call pread, with direct I/O.
  kMmap,   // Short-lived mapped windows, through the page cache.
};
constexpr auto NamesOf(IoBackend) { return std::array{"auto", "uring", "pread", "mmap"}; }

enum class MemoryScope {
  kEngine,   // `memory` bounds what the engine allocates. For use inside a host program.
  kProcess,  // `memory` bounds the peak RSS of the whole process, code and libraries included.
};

enum class DeviceKind { kCpu, kCuda };

struct DeviceId {
  bool operator==(const DeviceId&) const = default;

  DeviceKind kind = DeviceKind::kCpu;
  int index = 0;  // A GPU's number, as CUDA counts them.
};

// A device as --device spells it: "cpu", "cuda:0".
std::string Name(DeviceId device);

// How servers and their clients reach each other.
struct NetworkOptions {
  // A server or a rank that is silent for this long is dead. One that says it is still working gets
  // sixty times as long.
  double timeout_seconds = 30;
  std::string token;  // A shared secret. A server that has one refuses clients that lack it.
  // Whether to use TLS. A server then needs its certificate and key. A client checks the server's
  // name against the authorities in `tls_ca`, or else the system's. All three files are PEM.
  bool tls = false;
  std::filesystem::path tls_certificate;
  std::filesystem::path tls_key;
  std::filesystem::path tls_ca;
};

// What `mpirun` or `srun` has told this process through its environment.
struct Launch {
  int rank = 0;
  int ranks = 1;
};

Launch LaunchOfThisProcess();

struct EngineOptions {
  uint64_t memory = 0;  // The budget, in bytes. 0: half of what the machine or container has free.
  MemoryScope memory_scope = MemoryScope::kEngine;
  int threads = 0;  // The threads that compute. 0: as many as the process may run at once.
  IoBackend io = IoBackend::kAuto;
  // The folder for scratch files. Empty: the folder that holds the output.
  std::filesystem::path scratch;
  uint64_t scratch_limit = 0;  // The most scratch space, in bytes. 0: no limit.

  // Where models compute: GPUs, or CPUs that share the threads. Empty: the first GPU if there is
  // one, else the CPU. Prediction uses the first.
  std::vector<DeviceId> devices;
  // Each device's budget, in bytes. 0: on a GPU, nine tenths of what is free. A CPU's come out of
  // `memory`, and with 0 it has no limit but that.
  uint64_t device_memory = 0;

  // Train together with every process of MPI_COMM_WORLD. All of them make an engine, and call Train
  // in step. Each takes one of `devices`, in turn on its host, and the defaults of `memory` and
  // `threads` are divided among the ranks there. If the program has not initialised MPI, the engine
  // initialises and finalises it; otherwise it needs MPI_THREAD_MULTIPLE. After an error in Train
  // the ranks cannot go on, and the program should exit.
  bool mpi = false;
  NetworkOptions network;
};

// The processor time that a stage took, and how well threads can share it: however many cores there
// are, the stage takes at least `chain_seconds`. Both leave out waiting, so a machine with few
// cores can measure them for many threads.
struct Effort {
  Effort& operator+=(const Effort& more) {
    work_seconds += more.work_seconds;
    chain_seconds += more.chain_seconds;
    return *this;
  }

  double work_seconds = 0;   // Over all threads.
  double chain_seconds = 0;  // Along the longest chain of tasks, each of which follows the last.
};

struct Progress {
  std::string_view stage;  // The work under way: "epoch 2/10", "sorting edges".
  std::string_view unit;   // What is counted: "batches", "edges", "bytes".
  uint64_t done = 0;
  uint64_t total = 0;  // The units in the whole stage, or 0 if that is unknown.
};

// How a caller follows and stops an operation. Every member is optional. Callbacks run one at a
// time, on any thread of the operation.
struct Hooks {
  std::function<void(const Progress&)> progress;
  // One line for a person: a fallback that was taken, input that was dropped, an epoch's result.
  std::function<void(std::string_view)> notice;
  // When requested, the operation throws ErrorKind::kInterrupted. Training checkpoints first.
  std::stop_token stop;
};

}  // namespace sluice
