#include "tools/python/definitions.h"

#include <array>
#include <new>

#include "sluice/error.h"

namespace sluice::python {
namespace {

struct SharedBytes {
  std::span<std::byte> bytes;
  std::shared_ptr<void> owner;
};

int LendBytes(PyObject* self, Py_buffer* view, int flags) {
  const std::span<std::byte> bytes = Instance<SharedBytes>::Of(self)->bytes;
  return PyBuffer_FillInfo(view, self, bytes.data(), std::ssize(bytes), /*readonly=*/0, flags);
}

void RaiseError(const Error& error) noexcept try {
  constexpr std::array kKinds = {"usage",  "input",    "damaged",     "budget",
                                 "system", "diverged", "interrupted", "network"};
  const Object type = Object::Import("sluice._error").Attribute("Error");
  PyErr_SetObject(type.get(),
                  type(error.what(), kKinds.at(static_cast<size_t>(error.kind()))).get());
} catch (const PythonError& other) {
  other.Restore();
}

}  // namespace

void RaiseInPython() noexcept try { throw; } catch (const PythonError& error) {
  error.Restore();
} catch (const Error& error) {
  RaiseError(error);
} catch (const std::bad_alloc&) {
  PyErr_NoMemory();
} catch (const std::exception& error) {
  PyErr_SetString(PyExc_RuntimeError, error.what());
}

Object SharedArrayOf(std::span<std::byte> bytes, const char* dtype, std::shared_ptr<void> owner) {
  // The GIL guards these. A guarded static could deadlock with it, since an import releases it.
  static PyObject* type = nullptr;
  static PyObject* frombuffer = nullptr;
  if (frombuffer == nullptr) {
    type = NewClass<SharedBytes>("sluice._core.SharedBytes",
                                 {{Py_bf_getbuffer, reinterpret_cast<void*>(LendBytes)}},
                                 Py_TPFLAGS_DISALLOW_INSTANTIATION)
               .release();
    frombuffer = Object::Import("numpy").Attribute("frombuffer").release();
  }
  alignas(64) static std::byte nothing{};
  if (bytes.empty()) bytes = {&nothing, 0};
  return Object::Borrow(frombuffer)(NewInstance(type, SharedBytes{bytes, std::move(owner)}), dtype);
}

}  // namespace sluice::python
