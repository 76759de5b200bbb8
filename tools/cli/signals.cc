#include "tools/cli/signals.h"

#include <semaphore.h>

#include <cerrno>
#include <csignal>

namespace sluice::cli {
namespace {

// A stop request takes locks, which a handler may not. Posting a semaphore is allowed.
sem_t signalled;

void Handle(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(number, &action, nullptr);
}

}  // namespace

SignalWatcher::SignalWatcher() {
  sem_init(&signalled, 0, 0);
  watcher_ = std::jthread([this] {
    while (sem_wait(&signalled) != 0 && errno == EINTR) {
    }
    stop_.request_stop();
  });
  for (const int number : {SIGINT, SIGTERM}) Handle(number, [](int) { sem_post(&signalled); });
  Handle(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails like one to a full disk.
}

SignalWatcher::~SignalWatcher() { sem_post(&signalled); }

}  // namespace sluice::cli
