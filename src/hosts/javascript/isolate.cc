#include "hosts/javascript/isolate.h"

#include <libplatform/libplatform.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <vector>

#include "hosts/protocol.h"

namespace headrace::javascript {
namespace {

constexpr int kStackFrames = 24;
/// Records die young. A nursery that stays in the processor's cache beats a larger one.
constexpr size_t kYoungGenerationBytes = size_t{12} << 20;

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

v8::Local<v8::Context> Context() { return v8::Isolate::GetCurrent()->GetCurrentContext(); }

}  // namespace

v8::Isolate* StartV8(size_t memory_limit) {
  // Lanes fill the cores already, so V8's helper threads would only take turns with them.
  v8::V8::SetFlagsFromString("--single-threaded");
  static const std::unique_ptr<v8::Platform> kPlatform = v8::platform::NewSingleThreadedDefaultPlatform();
  v8::V8::InitializePlatform(kPlatform.get());
  v8::V8::Initialize();

  TheAllocator().limit = memory_limit;
  v8::Isolate::CreateParams parameters;
  parameters.array_buffer_allocator = &TheAllocator();
  parameters.allow_atomics_wait = false;
  parameters.constraints.set_max_old_generation_size_in_bytes(memory_limit);
  parameters.constraints.set_initial_young_generation_size_in_bytes(kYoungGenerationBytes);
  parameters.constraints.set_max_young_generation_size_in_bytes(kYoungGenerationBytes);
  parameters.oom_error_callback = [](const char*, const v8::OOMDetails&) { _exit(protocol::kOutOfMemoryStatus); };
  v8::Isolate* isolate = v8::Isolate::New(parameters);
  isolate->Enter();
  isolate->SetCaptureStackTraceForUncaughtExceptions(true, kStackFrames);
  // Near its limit V8 collects over and over for little gain; the first sign of that is enough.
  isolate->AddNearHeapLimitCallback([](void*, size_t, size_t) -> size_t { _exit(protocol::kOutOfMemoryStatus); }, nullptr);
  return isolate;
}

bool TakeRefusedAllocation() { return std::exchange(TheAllocator().refused, false); }

v8::Local<v8::String> NewString(std::string_view utf8) {
  return v8::String::NewFromUtf8(v8::Isolate::GetCurrent(), utf8.empty() ? "" : utf8.data(), v8::NewStringType::kNormal,
                                 static_cast<int>(utf8.size()))
      .ToLocalChecked();
}

std::string ToUtf8(v8::Local<v8::Value> string) {
  if (string.IsEmpty() || !string->IsString()) return "";
  const v8::String::Utf8Value text(v8::Isolate::GetCurrent(), string);
  return {*text, text.length()};
}

v8::Local<v8::Value> ToJavaScript(const Json& value) {
  return v8::JSON::Parse(Context(), NewString(Dump(value))).ToLocalChecked();
}

v8::Local<v8::Value> Get(v8::Local<v8::Value> object, std::string_view key) {
  return object.As<v8::Object>()->Get(Context(), NewString(key)).ToLocalChecked();
}

v8::Local<v8::Value> RunBundle(std::string_view source) {
  v8::ScriptCompiler::Source code(NewString(source));
  const auto body = v8::ScriptCompiler::CompileFunction(Context(), &code).ToLocalChecked();
  return body->Call(Context(), Context()->Global(), 0, nullptr).ToLocalChecked();
}

v8::MaybeLocal<v8::Value> CallMethod(v8::Local<v8::Value> object, std::string_view name,
                                     std::initializer_list<v8::Local<v8::Value>> arguments) {
  std::vector<v8::Local<v8::Value>> values(arguments);
  return Get(object, name).As<v8::Function>()->Call(Context(), object, static_cast<int>(values.size()), values.data());
}

void Locate(v8::Local<v8::Message> message, Error& error) {
  if (message.IsEmpty()) return;
  // Our own code has no script name.
  const v8::Local<v8::StackTrace> trace = message->GetStackTrace();
  for (int i = 0; !trace.IsEmpty() && i < trace->GetFrameCount(); ++i) {
    const v8::Local<v8::StackFrame> frame = trace->GetFrame(v8::Isolate::GetCurrent(), i);
    const Place place{ToUtf8(frame->GetScriptName()), frame->GetLineNumber(), frame->GetColumn()};
    if (place.path.empty()) continue;
    if (error.place.path.empty()) error.place = place;
    const std::string function = ToUtf8(frame->GetFunctionName());
    error.stack += std::format("{}    at {} ({})", error.stack.empty() ? "" : "\n",
                               function.empty() ? "<anonymous>" : function, place.ToString());
  }
  if (const std::string path = ToUtf8(message->GetScriptResourceName()); error.place.path.empty() && !path.empty()) {
    error.place = {path, message->GetLineNumber(Context()).FromMaybe(0), message->GetStartColumn() + 1};
  }
}

}  // namespace headrace::javascript
