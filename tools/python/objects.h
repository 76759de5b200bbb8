// Python's objects and their C++ values, on the stable ABI of Python 3.11. The binding libraries
// reach that ABI only from 3.12, or with a package that is built for each version of Python.
//
// All of this needs the GIL, unless it says otherwise.
#pragma once

#include <Python.h>
#include <unistd.h>

#include <concepts>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace sluice::python {

// Takes Python's pending exception, so that it can pass through C++ and to another thread.
class PythonError : public std::exception {
 public:
  PythonError();
  // Makes the exception pending again.
  void Restore() const;

 private:
  std::shared_ptr<PyObject> value_;  // Its deleter takes the GIL.
};

// A reference to an object, which is None by default.
class Object {
 public:
  // Takes over the result of a call of Python's, and throws if that failed.
  static Object Own(PyObject* object) {
    if (object == nullptr) throw PythonError();
    return Object(object);
  }
  static Object Borrow(PyObject* object) {
    Py_IncRef(object);
    return Own(object);
  }
  static Object Import(const char* module) { return Own(PyImport_ImportModule(module)); }
  static Object Dict() { return Own(PyDict_New()); }
  static Object List() { return Own(PyList_New(0)); }

  Object() : Object(Borrow(Py_None)) {}
  Object(const Object& other) : object_(other.object_) { Py_IncRef(object_); }
  Object(Object&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Object& operator=(Object other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() { Py_DecRef(object_); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  bool is_none() const { return object_ == Py_None; }

  Object Attribute(const char* name) const { return Own(PyObject_GetAttrString(object_, name)); }
  template <typename... Values>
  Object operator()(const Values&... arguments) const;
  // The next two are for a dict. Find gives None for a key that it lacks.
  template <typename Key, typename Value>
  void Set(const Key& key, const Value& value) const;
  Object Find(const char* key) const;
  template <typename Value>
  void Append(const Value& value) const;

 private:
  explicit Object(PyObject* object) : object_(object) {}

  PyObject* object_;
};

// Throws the pending exception if a call of Python's has returned `status` below zero.
inline void Check(int status) {
  if (status < 0) throw PythonError();
}

// Calls take(), which takes the GIL. While Python shuts down, it ends any other thread that tries,
// by an unwinding that would abort the process in C++ code. Such a thread waits for the exit here.
template <typename Take>
void TakeGil(const Take& take) noexcept {
  try {
    take();
  } catch (...) {
    for (;;) pause();
  }
}

// Lets other threads run Python while it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    TakeGil([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

// Holds the GIL while it lives. Any thread may make one.
class WithGil {
 public:
  WithGil() {
    TakeGil([this] { state_ = PyGILState_Ensure(); });
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

// The bytes of a contiguous array, or of `bytes`. They stay in place while this lives.
class BorrowedBytes {
 public:
  explicit BorrowedBytes(const Object& object) {
    Check(PyObject_GetBuffer(object.get(), &view_, PyBUF_SIMPLE));
  }
  BorrowedBytes(const BorrowedBytes&) = delete;
  BorrowedBytes& operator=(const BorrowedBytes&) = delete;
  ~BorrowedBytes() { PyBuffer_Release(&view_); }

  template <typename T = std::byte>
  std::span<const T> as() const {
    return {static_cast<const T*>(view_.buf), view_.len / sizeof(T)};
  }

 private:
  Py_buffer view_{};
};

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

// Numbers, text, optionals, and ranges of those, which become lists. Text need not be UTF-8.
template <typename T>
Object ToPython(const T& value) {
  if constexpr (std::same_as<T, Object>) {
    return value;
  } else if constexpr (std::same_as<T, bool>) {
    return Object::Own(PyBool_FromLong(value ? 1 : 0));
  } else if constexpr (std::signed_integral<T>) {
    return Object::Own(PyLong_FromLongLong(value));
  } else if constexpr (std::unsigned_integral<T>) {
    return Object::Own(PyLong_FromUnsignedLongLong(value));
  } else if constexpr (std::floating_point<T>) {
    return Object::Own(PyFloat_FromDouble(value));
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    const std::string_view text = value;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
    return Object::Own(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  } else if constexpr (Optional<T>) {
    return value ? ToPython(*value) : Object();
  } else {
    Object list = Object::List();
    for (const auto& item : value) list.Append(item);
    return list;
  }
}

template <typename... Values>
Object Tuple(const Values&... values) {
  return Object::Own(PyTuple_Pack(sizeof...(values), ToPython(values).get()...));
}

// The UTF-8 of a `str`, or the bytes of `bytes`.
std::string TextOf(const Object& object);
// Raises OverflowError.
[[noreturn]] void FailOutOfRange();

// The reverse of ToPython. An enum comes as its number, and a map as a dict.
template <typename T>
T FromPython(const Object& object) {
  const auto checked = [](auto value) {
    if (PyErr_Occurred() != nullptr) throw PythonError();
    return value;
  };
  if constexpr (std::same_as<T, Object>) {
    return object;
  } else if constexpr (std::same_as<T, bool>) {
    return checked(PyObject_IsTrue(object.get())) != 0;
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(FromPython<int>(object));
  } else if constexpr (std::same_as<T, uint64_t>) {
    return checked(PyLong_AsUnsignedLongLong(Object::Own(PyNumber_Index(object.get())).get()));
  } else if constexpr (std::integral<T>) {
    const auto value = checked(PyLong_AsLongLong(object.get()));
    if (!std::in_range<T>(value)) FailOutOfRange();
    return static_cast<T>(value);
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(checked(PyFloat_AsDouble(object.get())));
  } else if constexpr (std::same_as<T, std::string>) {
    return TextOf(object);
  } else if constexpr (std::same_as<T, std::filesystem::path>) {
    return TextOf(Object::Import("os").Attribute("fsencode")(object));
  } else if constexpr (Optional<T>) {
    return object.is_none() ? T() : FromPython<typename T::value_type>(object);
  } else {
    T values;
    const Object items = Object::Own(PyObject_GetIter(object.get()));
    while (PyObject* const next = checked(PyIter_Next(items.get()))) {
      const Object item = Object::Own(next);
      if constexpr (requires { typename T::mapped_type; }) {
        const Object value = Object::Own(PyObject_GetItem(object.get(), item.get()));
        values.emplace(FromPython<typename T::key_type>(item),
                       FromPython<typename T::mapped_type>(value));
      } else {
        values.push_back(FromPython<typename T::value_type>(item));
      }
    }
    return values;
  }
}

template <typename... Values>
Object Object::operator()(const Values&... arguments) const {
  return Own(PyObject_CallObject(object_, Tuple(arguments...).get()));
}

template <typename Key, typename Value>
void Object::Set(const Key& key, const Value& value) const {
  Check(PyDict_SetItem(object_, ToPython(key).get(), ToPython(value).get()));
}

template <typename Value>
void Object::Append(const Value& value) const {
  Check(PyList_Append(object_, ToPython(value).get()));
}

}  // namespace sluice::python
