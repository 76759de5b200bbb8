#pragma once

#include <ATen/Parallel.h>
#include <omp.h>

namespace sluice {

// Keeps LibTorch on the calling thread while this object lives. LibTorch's OpenMP team would spin
// against our pool, and its sums would depend on the size of that team. OpenMP's setting belongs to
// one thread, unlike at::set_num_threads, so a host's threads are untouched.
class SerialTorch {
 public:
  SerialTorch() : previous_(omp_get_max_threads()) {
    // LibTorch sets a thread's count at its first call on that thread.
    at::get_num_threads();
    omp_set_num_threads(1);
  }
  SerialTorch(const SerialTorch&) = delete;
  SerialTorch& operator=(const SerialTorch&) = delete;
  ~SerialTorch() { omp_set_num_threads(previous_); }

 private:
  int previous_;
};

}  // namespace sluice
