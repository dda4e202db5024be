#include "hosts/javascript/isolate.h"

#include <libplatform/libplatform.h>
#include <simdutf.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "hosts/protocol.h"

namespace headrace::javascript {
namespace {

constexpr int kStackFrames = 24;
/// Records die young. A nursery that stays in the processor's cache beats a larger one.
constexpr size_t kYoungGenerationBytes = size_t{3} << 20;

class LimitedAllocator final : public v8::ArrayBuffer::Allocator {
 public:
  void* Allocate(size_t bytes) override {
    refused = bytes > limit - std::min<size_t>(used_, limit);
    void* data = refused ? nullptr : std::calloc(bytes, 1);
    if (data != nullptr) used_ += bytes;
    return data;
  }
  void* AllocateUninitialized(size_t bytes) override { return Allocate(bytes); }
  void Free(void* data, size_t bytes) override {
    used_ -= bytes;
    std::free(data);
  }

  size_t limit = 0;
  bool refused = false;

 private:
  std::atomic<size_t> used_ = 0;
};

LimitedAllocator& TheAllocator() {
  static LimitedAllocator allocator;
  return allocator;
}

bool IsAscii(std::string_view bytes) {
  // Most strings are a few words long, too short to repay a library call.
  if (bytes.size() > 128) return simdutf::validate_ascii(bytes.data(), bytes.size());
  uint64_t all = 0;
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    all |= word;
  }
  for (const char byte : bytes) all |= static_cast<uint8_t>(byte);
  return (all & 0x8080808080808080ULL) == 0;
}

v8::Local<v8::Context> Context() { return v8::Isolate::GetCurrent()->GetCurrentContext(); }

}  // namespace

v8::Isolate* StartV8(size_t memory_limit) {
  // Lanes fill the cores already, so V8's helper threads would only take turns with them.
  v8::V8::SetFlagsFromString("--single-threaded");
  // With this bytecode, V8 14.6 compiles and discards a for...in over varied objects without end,
  // which doubles the time of a function that walks its record.
  v8::V8::SetFlagsFromString("--no-enable-enumerated-keyed-access-bytecode");
  static const std::unique_ptr<v8::Platform> kPlatform =
      v8::platform::NewSingleThreadedDefaultPlatform();
  v8::V8::InitializePlatform(kPlatform.get());
  v8::V8::Initialize();

  TheAllocator().limit = memory_limit;
  v8::Isolate::CreateParams parameters;
  parameters.array_buffer_allocator = &TheAllocator();
  parameters.allow_atomics_wait = false;
  parameters.constraints.set_max_old_generation_size_in_bytes(memory_limit);
  parameters.constraints.set_initial_young_generation_size_in_bytes(kYoungGenerationBytes);
  parameters.constraints.set_max_young_generation_size_in_bytes(kYoungGenerationBytes);
  parameters.oom_error_callback = [](const char*, const v8::OOMDetails&) {
    _exit(protocol::kOutOfMemoryStatus);
  };
  v8::Isolate* isolate = v8::Isolate::New(parameters);
  isolate->Enter();
  isolate->SetCaptureStackTraceForUncaughtExceptions(true, kStackFrames);
  // Near its limit V8 collects over and over for little gain; the first sign of that is enough.
  isolate->AddNearHeapLimitCallback(
      [](void*, size_t, size_t) -> size_t { _exit(protocol::kOutOfMemoryStatus); }, nullptr);
  return isolate;
}

bool TakeRefusedAllocation() { return std::exchange(TheAllocator().refused, false); }

// V8's own conversions to and from UTF-8 go a byte at a time.
v8::Local<v8::String> NewString(std::string_view utf8) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (utf8.empty()) return v8::String::Empty(isolate);
  if (IsAscii(utf8)) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(utf8.data());
    return v8::String::NewFromOneByte(isolate, bytes, v8::NewStringType::kNormal,
                                      static_cast<int>(utf8.size()))
        .ToLocalChecked();
  }
  const auto units = std::make_unique_for_overwrite<char16_t[]>(utf8.size());
  const size_t count = simdutf::convert_utf8_to_utf16(utf8.data(), utf8.size(), units.get());
  return v8::String::NewFromTwoByte(isolate, reinterpret_cast<const uint16_t*>(units.get()),
                                    v8::NewStringType::kNormal, static_cast<int>(count))
      .ToLocalChecked();
}

size_t WriteUtf8(v8::Isolate* isolate, v8::Local<v8::String> text, char* out) {
  {
    const v8::String::ValueView view(isolate, text);
    if (view.is_one_byte()) {
      const std::string_view latin1(reinterpret_cast<const char*>(view.data8()), view.length());
      return IsAscii(latin1) ? latin1.copy(out, latin1.size())
                             : simdutf::convert_latin1_to_utf8(latin1.data(), latin1.size(), out);
    }
    const size_t size = simdutf::convert_utf16_to_utf8(
        reinterpret_cast<const char16_t*>(view.data16()), view.length(), out);
    if (size > 0) return size;
  }
  return text->WriteUtf8V2(isolate, out, Utf8Capacity(text),
                           v8::String::WriteFlags::kReplaceInvalidUtf8);
}

std::string ToUtf8(v8::Local<v8::Value> string) {
  if (string.IsEmpty() || !string->IsString()) return "";
  std::string text(Utf8Capacity(string.As<v8::String>()), '\0');
  text.resize(WriteUtf8(v8::Isolate::GetCurrent(), string.As<v8::String>(), text.data()));
  return text;
}

v8::Local<v8::Value> ToJavaScript(const Json& value) {
  return v8::JSON::Parse(Context(), NewString(Dump(value))).ToLocalChecked();
}

v8::Local<v8::Value> Get(v8::Local<v8::Value> object, std::string_view key) {
  return object.As<v8::Object>()->Get(Context(), NewString(key)).ToLocalChecked();
}

v8::MaybeLocal<v8::Function> CompileBundle(std::string_view source) {
  v8::ScriptCompiler::Source code(NewString(source));
  return v8::ScriptCompiler::CompileFunction(Context(), &code);
}

v8::Local<v8::Value> RunBundle(std::string_view source) {
  const auto body = CompileBundle(source).ToLocalChecked();
  return body->Call(Context(), Context()->Global(), 0, nullptr).ToLocalChecked();
}

v8::MaybeLocal<v8::Value> CallMethod(v8::Local<v8::Value> object, std::string_view name,
                                     std::initializer_list<v8::Local<v8::Value>> arguments) {
  std::vector<v8::Local<v8::Value>> values(arguments);
  return Get(object, name)
      .As<v8::Function>()
      ->Call(Context(), object, static_cast<int>(values.size()), values.data());
}

void AddFunction(v8::Local<v8::Object> object, std::string_view name, v8::FunctionCallback body) {
  object->Set(Context(), NewString(name), v8::Function::New(Context(), body).ToLocalChecked())
      .Check();
}

v8::Local<v8::Value> Share(std::span<uint8_t> bytes) {
  auto store = v8::ArrayBuffer::NewBackingStore(bytes.data(), bytes.size(),
                                                v8::BackingStore::EmptyDeleter, nullptr);
  return v8::Uint8Array::New(v8::ArrayBuffer::New(v8::Isolate::GetCurrent(), std::move(store)), 0,
                             bytes.size());
}

void Locate(v8::Local<v8::Message> message, const SourceMap& map, Error& error) {
  if (message.IsEmpty()) return;
  const auto is_in_package = [](const Place& place) {
    return place.path.find("node_modules/") != std::string::npos;
  };
  // Our own code has no script name.
  const v8::Local<v8::StackTrace> trace = message->GetStackTrace();
  for (int i = 0; !trace.IsEmpty() && i < trace->GetFrameCount(); ++i) {
    const v8::Local<v8::StackFrame> frame = trace->GetFrame(v8::Isolate::GetCurrent(), i);
    const Place place =
        map.Original({ToUtf8(frame->GetScriptName()), frame->GetLineNumber(), frame->GetColumn()});
    if (place.path.empty() || place.line == 0) continue;
    if (error.place.path.empty() || (is_in_package(error.place) && !is_in_package(place)))
      error.place = place;
    const std::string function = ToUtf8(frame->GetFunctionName());
    error.stack += fmt::format("{}    at {} ({})", error.stack.empty() ? "" : "\n",
                               function.empty() ? "<anonymous>" : function, place.ToString());
  }
  if (const std::string path = ToUtf8(message->GetScriptResourceName());
      error.place.path.empty() && !path.empty()) {
    error.place = map.Original(
        {path, message->GetLineNumber(Context()).FromMaybe(0), message->GetStartColumn() + 1});
  }
}

}  // namespace headrace::javascript
