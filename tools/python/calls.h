// How Python calls the library: without the GIL, and open to Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>

#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/error.h"
#include "sluice/runtime.h"

namespace sluice::python {

namespace nb = nanobind;

// Runs `work` on another thread, while this one, without the GIL, looks out for Ctrl-C.
template <typename Work>
auto Interruptibly(std::stop_source& stop, const Work& work) {
  auto result = std::async(std::launch::async, work);
  for (;;) {
    {
      const nb::gil_scoped_release release;
      if (result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) break;
    }
    if (PyErr_CheckSignals() == 0) continue;
    const nb::python_error signalled;
    stop.request_stop();
    {
      const nb::gil_scoped_release release;
      result.wait();
    }
    try {
      result.get();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInterrupted) throw;  // Such as a checkpoint that failed.
    }
    throw nb::python_error(signalled);
  }
  return result.get();
}

// Paths and ids need not be UTF-8.
inline nb::str Text(std::string_view text) {
  return nb::steal<nb::str>(  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

inline EngineOptions ResourcesOf(const std::optional<std::string>& memory, int threads) {
  try {
    return {.memory = memory ? ParseBytes(*memory) : 0, .threads = threads};
  } catch (const Error& error) {
    throw Error(error.kind(), "memory " + std::string(error.what()));
  }
}

// Calls open(hooks) without the GIL. Its notices become warnings.
template <typename T, typename Open>
void Construct(T* self, const Open& open) {
  std::stop_source stop;
  std::vector<std::string> notices;
  T made = Interruptibly(stop, [&] {
    return open(Hooks{.notice = [&](std::string_view text) { notices.emplace_back(text); },
                      .stop = stop.get_token()});
  });
  for (const std::string& text : notices)
    nb::module_::import_("warnings").attr("warn")(Text(text), nb::arg("stacklevel") = 2);
  new (self) T(std::move(made));
}

}  // namespace sluice::python
