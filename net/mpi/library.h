// MPI is loaded only when a job has ranks. Linked to the program, Open MPI's network libraries
// would add 0.4 s to the start of every command, and install signal handlers in a host program.
#pragma once

#include <mpi.h>

namespace sluice {

// Finds a symbol in the program's own MPI if it has one, and else in the launcher's or the
// system's. Throws kSystem.
void* MpiSymbol(const char* name);

// Throws kNetwork unless an MPI call's `status` is success.
void CheckMpi(int status);

}  // namespace sluice

#define SLUICE_MPI_SYMBOL(type, name)                                             \
  [] {                                                                            \
    static const auto kFound = reinterpret_cast<type>(::sluice::MpiSymbol(name)); \
    return kFound;                                                                \
  }()

// SLUICE_MPI(Isend) is MPI_Isend.
#define SLUICE_MPI(name) SLUICE_MPI_SYMBOL(decltype(&MPI_##name), "MPI_" #name)

// Open MPI's constants are the addresses of its globals.
#ifdef OMPI_PREDEFINED_GLOBAL
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) SLUICE_MPI_SYMBOL(type, #global)
#endif
