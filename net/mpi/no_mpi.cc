#include "net/ranks/ranks.h"
#include "storage/base/fail.h"

namespace sluice {

std::unique_ptr<Ranks> Ranks::Join(double /*timeout_seconds*/) {
  Fail(ErrorKind::kUsage, "this build has no MPI; build with -DSLUICE_MPI=ON, or pass --alone");
}

}  // namespace sluice
