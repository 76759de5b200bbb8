#pragma once

namespace sluice {

// How many processes, this one among them, `mpirun` or `srun` says it has started on this machine.
int LaunchedOnThisHost();

}  // namespace sluice
