#include "storage/base/monitor.h"

#include "sluice/error.h"
#include "storage/base/fail.h"

namespace sluice {

void Monitor::Report(const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  if (hooks_.progress) hooks_.progress(progress);
}

void Monitor::Notice(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  if (hooks_.notice) hooks_.notice(text);
}

void Monitor::NoticeOnce(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (noticed_.insert(text).second && hooks_.notice) hooks_.notice(text);
}

void Monitor::CheckStop() const {
  if (hooks_.stop.stop_requested()) FailInterrupted();
}

}  // namespace sluice
