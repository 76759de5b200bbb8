#pragma once

#include "engine/kernels/portable/kernel.h"
#include "storage/base/thread_pool.h"

namespace sluice {

// Runs the kernel's tasks on all the pool's threads, with the processor's vector unit as the team.
void RunKernel(ThreadPool& pool, const portable::Kernel& kernel);

}  // namespace sluice
