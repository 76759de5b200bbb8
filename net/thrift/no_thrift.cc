#include "net/rpc/client.h"
#include "net/rpc/server.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

[[noreturn]] void Refuse() {
  Fail(ErrorKind::kUsage, "this build has no servers or clients; build with -DSLUICE_THRIFT=ON");
}

}  // namespace

std::unique_ptr<Client> Client::Connect(const Address& /*address*/, const Settings& /*settings*/,
                                        double /*seconds*/, const std::stop_token& /*stop*/) {
  Refuse();
}

void CheckListening(const ServeOptions& /*options*/, const NetworkOptions& /*network*/) {
  Refuse();
}

void Listen(const ServeOptions& /*options*/, const NetworkOptions& /*network*/,
            const Service& /*service*/, Monitor& /*monitor*/) {
  Refuse();
}

}  // namespace sluice
