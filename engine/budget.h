// From EngineOptions to what a job, a loader or a predictor works with.
#pragma once

#include "sluice/runtime.h"
#include "storage/resources.h"

namespace sluice {

class Channel;

// With the memory and the threads filled in, for one of `sharing` processes on this machine.
EngineOptions WithResources(EngineOptions options, int sharing = 1);

// The cores that this rank can count on, if each is divided among the ranks of `host` that may run
// on it. Every one of them calls this.
int FairShareOfCores(Channel& host);

// Whose code a job runs. Other libraries page in much more code than Sluice's own, and allocate
// outside the buffer manager.
enum class Code {
  kOwn,
  kLibraries,  // Any of Arrow, ICU, METIS, Thrift, OpenSSL, MPI and CUDA.
};

// The budget of one job, less what the process holds or will come to hold by itself.
BufferManager MemoryFor(const EngineOptions& options, Code code);

// The resources of an object that stays open. Scratch files go in the system's temporary folder,
// unless the options name another.
struct OwnResources {
  OwnResources(const EngineOptions& given, const Hooks& hooks);

  EngineOptions options;
  BufferManager memory;
  ThreadPool pool;
  ScratchSpace scratch;
  Monitor monitor;
  Resources resources;
};

Path TemporaryFolder();

}  // namespace sluice
