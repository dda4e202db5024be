// Headrace steps in C++17 or later, or in C. This is the whole SDK: there is nothing to link.
//
//     #include "headrace.h"
//
//     HEADRACE_RECORD_STEP(shout, std::string_view record, headrace::Call& call) {
//       call.Emit(std::string(record) + "!");
//     }
//
// Build a shared library, and give `--step libmine.so:shout`.

#ifndef HEADRACE_H
#define HEADRACE_H

// NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this part is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Arrow's C data and stream interfaces, under the guards that their specification gives.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  struct ArrowSchema** children;
  struct ArrowSchema* dictionary;
  void (*release)(struct ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  struct ArrowArray** children;
  struct ArrowArray* dictionary;
  void (*release)(struct ArrowArray*);
  void* private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
  int (*get_schema)(struct ArrowArrayStream*, struct ArrowSchema*);
  int (*get_next)(struct ArrowArrayStream*, struct ArrowArray*);
  const char* (*get_last_error)(struct ArrowArrayStream*);
  void (*release)(struct ArrowArrayStream*);
  void* private_data;
};
#endif

// A later version only adds members at the end of these structs, so a library keeps working.
#define HEADRACE_ABI_VERSION 1

typedef struct HeadraceText {
  // Null for a value that is absent.
  const char* data;
  size_t size;
} HeadraceText;

typedef struct HeadraceOrigin {
  HeadraceText source;
  uint64_t record;
  uint64_t line;
} HeadraceOrigin;

// What the host does for a step, during its call and on its thread. Those that return an int give
// 0, or else have failed the call.
typedef struct HeadraceHost {
  HeadraceText (*property)(HeadraceText name);
  HeadraceText (*secret)(HeadraceText name);
  void (*log)(HeadraceText line);
  // Takes back what the call has emitted. With `retry`, the call is made again after a pause.
  void (*fail)(HeadraceText message, int retry);

  // For a step on records:
  HeadraceOrigin (*origin)(void);
  int (*emit)(HeadraceText utf8);

  // For a step on rows, whose own input is `src`. The caller releases the stream and what it gives.
  int (*open_rows)(HeadraceText input, struct ArrowArrayStream* stream);
  // Copies a struct array, which stays the caller's. Columns of the input cost no copy.
  int (*emit_rows)(const struct ArrowSchema* schema, const struct ArrowArray* rows);
} HeadraceHost;

// It has one of the two functions.
typedef struct HeadraceStep {
  const char* name;
  void (*on_record)(const HeadraceHost* host, HeadraceText record);
  void (*on_rows)(const HeadraceHost* host);
} HeadraceStep;

typedef struct HeadraceLibrary {
  uint32_t abi_version;
  uint32_t step_count;
  const HeadraceStep* steps;
} HeadraceLibrary;

// What a library exports. In C++ the macros below define it.
__attribute__((visibility("default"))) HeadraceLibrary headrace_library(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size)

#if defined(__cplusplus) && !defined(HEADRACE_C_ONLY)

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Each library has its own list of steps, whatever else the process has loaded.
#pragma GCC visibility push(hidden)
namespace headrace {

/// Throw it to have the same call made again after a pause.
class Retry : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Owns a struct of Arrow's C interface.
template <typename Struct>
struct Owned : Struct {
  Owned() : Struct() {}
  Owned(Owned&& other) noexcept : Struct(other) { other.release = nullptr; }
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

/// An input's rows, in read-only memory that the engine shares. Text is `utf8`, with 32-bit
/// offsets.
class RowStream {
 public:
  explicit RowStream(Owned<ArrowArrayStream> stream) : stream_(std::move(stream)) {
    stream_.get_schema(&stream_, &schema_);
  }

  const ArrowSchema& schema() const { return schema_; }
  /// The next batch, as a struct array, or nothing at the end.
  std::optional<Owned<ArrowArray>> Next() {
    Owned<ArrowArray> batch;
    stream_.get_next(&stream_, &batch);
    if (batch.release == nullptr) return std::nullopt;
    return batch;
  }
  /// For a library that takes the stream over, such as arrow::ImportRecordBatchReader.
  ArrowArrayStream* stream() { return &stream_; }

 private:
  Owned<ArrowArrayStream> stream_;
  Owned<ArrowSchema> schema_;
};

/// One call of a step. A step that emits nothing drops its input, and one that throws fails it.
class Call {
 public:
  struct Origin {
    std::string_view source;
    uint64_t record;
    uint64_t line;
  };

  explicit Call(const HeadraceHost* host) : host_(host) {}

  std::optional<std::string_view> Property(std::string_view name) const {
    return Found(host_->property(Text(name)));
  }
  std::optional<std::string_view> Secret(std::string_view name) const {
    return Found(host_->secret(Text(name)));
  }
  void Log(std::string_view line) const { host_->log(Text(line)); }

  Origin origin() const {
    const HeadraceOrigin origin = host_->origin();
    return {{origin.source.data, origin.source.size}, origin.record, origin.line};
  }
  void Emit(std::string_view utf8) const { Check(host_->emit(Text(utf8))); }

  RowStream Input(std::string_view name) const {
    Owned<ArrowArrayStream> stream;
    Check(host_->open_rows(Text(name), &stream));
    return RowStream(std::move(stream));
  }
  void Emit(const ArrowSchema& schema, const ArrowArray& rows) const {
    Check(host_->emit_rows(&schema, &rows));
  }

  /// No exception crosses the C interface.
  template <typename Body>
  static void Run(const HeadraceHost* host, Body body) noexcept {
    try {
      Call call(host);
      body(call);
    } catch (const Retry& retry) {
      host->fail(Text(retry.what()), 1);
    } catch (const std::exception& exception) {
      host->fail(Text(exception.what()), 0);
    } catch (...) {
      host->fail(Text("the code threw something that is not a std::exception"), 0);
    }
  }

 private:
  static HeadraceText Text(std::string_view text) { return {text.data(), text.size()}; }
  static std::optional<std::string_view> Found(HeadraceText text) {
    if (text.data == nullptr) return std::nullopt;
    return std::string_view(text.data, text.size);
  }
  static void Check(int code) {
    // The host keeps its own, first account of the failure.
    if (code != 0) throw std::runtime_error("Headrace has failed this call");
  }

  const HeadraceHost* host_;
};

inline std::vector<HeadraceStep>& Steps() {
  static std::vector<HeadraceStep> steps;
  return steps;
}

template <void (*kFunction)(std::string_view, Call&)>
bool AddRecordStep(const char* name) noexcept {
  const auto run = [](const HeadraceHost* host, HeadraceText record) {
    Call::Run(host, [&](Call& call) { kFunction({record.data, record.size}, call); });
  };
  Steps().push_back({name, run, nullptr});
  return true;
}

template <void (*kFunction)(RowStream&, Call&)>
bool AddRowsStep(const char* name) noexcept {
  const auto run = [](const HeadraceHost* host) {
    Call::Run(host, [](Call& call) {
      RowStream rows = call.Input("src");
      kFunction(rows, call);
    });
  };
  Steps().push_back({name, nullptr, run});
  return true;
}

}  // namespace headrace
#pragma GCC visibility pop

extern "C" __attribute__((used)) inline HeadraceLibrary headrace_library() {
  return {HEADRACE_ABI_VERSION, static_cast<uint32_t>(headrace::Steps().size()),
          headrace::Steps().data()};
}

#define HEADRACE_STEP_OF_KIND(add, name, ...)                \
  static void headrace_step_##name(__VA_ARGS__);             \
  [[maybe_unused]] static const bool headrace_added_##name = \
      ::headrace::add<headrace_step_##name>(#name);          \
  static void headrace_step_##name(__VA_ARGS__)

/// Begins a step whose parameters are (std::string_view record, headrace::Call& call).
#define HEADRACE_RECORD_STEP(name, ...) HEADRACE_STEP_OF_KIND(AddRecordStep, name, __VA_ARGS__)
/// Begins a step whose parameters are (headrace::RowStream& rows, headrace::Call& call).
#define HEADRACE_ROWS_STEP(name, ...) HEADRACE_STEP_OF_KIND(AddRowsStep, name, __VA_ARGS__)

#endif  // The C++ part
#endif  // HEADRACE_H
