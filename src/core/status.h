#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace headrace {

/// A place in a file that the user wrote. Lines and columns count from 1; 0 is unknown.
struct Place {
  std::string path;
  int line = 0;
  int column = 0;

  std::string ToString() const;
};

/// Something that went wrong, in words meant for the user.
struct Error {
  enum class Kind : uint8_t {
    kFailed,
    kUsage,  ///< The command or the configuration is at fault, and no data has moved.
  };

  Kind kind = Kind::kFailed;
  std::string message;
  std::string hint{};
  Place place{};
  std::string stack{};

  template <typename... Args>
  Error Hint(fmt::format_string<Args...> text, Args&&... args) && {
    hint = fmt::format(text, std::forward<Args>(args)...);
    return std::move(*this);
  }

  Error At(Place where) && {
    place = std::move(where);
    return std::move(*this);
  }

  /// "path:line:column: message", then the stack and the hint on lines of their own.
  std::string ToString() const;
};

template <typename... Args>
Error Failed(fmt::format_string<Args...> text, Args&&... args) {
  return {Error::Kind::kFailed, fmt::format(text, std::forward<Args>(args)...)};
}

template <typename... Args>
Error BadUsage(fmt::format_string<Args...> text, Args&&... args) {
  return {Error::Kind::kUsage, fmt::format(text, std::forward<Args>(args)...)};
}

/// Success, or an Error. With Result, the only way that failures travel.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::make_shared<const Error>(std::move(error))) {}

  bool ok() const { return error_ == nullptr; }
  const Error& error() const { return *error_; }
  const Status& status() const { return *this; }

 private:
  std::shared_ptr<const Error> error_;
};

template <typename T>
class [[nodiscard]] Result {
 public:
  template <typename U = T>
    requires std::is_convertible_v<U&&, T> && (!std::is_convertible_v<U &&, Status>)
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}
  Result(Error error) : status_(std::move(error)) {}
  Result(Status failure) : status_(std::move(failure)) {}

  bool ok() const { return status_.ok(); }
  const Error& error() const { return status_.error(); }
  const Status& status() const { return status_; }

  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

/// Stops a library's exceptions at the boundary: they become "`doing`: what happened".
template <typename Body>
auto Guarded(std::string_view doing, Body&& body) -> decltype(body()) {
  try {
    return std::forward<Body>(body)();
  } catch (const std::exception& exception) {
    return Failed("{}: {}", doing, exception.what());
  }
}

}  // namespace headrace

#define HR_CONCAT_INNER(a, b) a##b
#define HR_CONCAT(a, b) HR_CONCAT_INNER(a, b)

/// Returns the failure of a Status or Result to the caller.
#define HR_TRY(expression)                                         \
  do {                                                             \
    if (const auto& hr_outcome = (expression); !hr_outcome.ok()) { \
      return hr_outcome.status();                                  \
    }                                                              \
  } while (false)

/// `HR_ASSIGN(auto value, MakeResult())` takes the value or returns the failure.
// NOLINTBEGIN(bugprone-macro-parentheses): the target can be a declaration.
#define HR_ASSIGN(target, expression)                                                         \
  auto HR_CONCAT(hr_result_, __LINE__) = (expression);                                        \
  if (!HR_CONCAT(hr_result_, __LINE__).ok()) return HR_CONCAT(hr_result_, __LINE__).status(); \
  target = std::move(*HR_CONCAT(hr_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
