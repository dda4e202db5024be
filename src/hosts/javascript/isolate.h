#pragma once

#include <v8.h>

#include <span>
#include <string>
#include <string_view>

#include "core/json.h"
#include "hosts/javascript/source_map.h"

namespace headrace::javascript {

/// Starts V8 and enters its one isolate for the rest of the process. Past `memory_limit` on the
/// heap the process exits; ArrayBuffers past it are refused.
v8::Isolate* StartV8(size_t memory_limit);

/// Whether an ArrayBuffer has been refused since this was last asked.
bool TakeRefusedAllocation();

v8::Local<v8::String> NewString(std::string_view utf8);
inline size_t Utf8Capacity(v8::Local<v8::String> text) { return size_t{3} * text->Length(); }
/// `out` has room for Utf8Capacity. Half a surrogate pair becomes U+FFFD. Returns the size.
size_t WriteUtf8(v8::Isolate* isolate, v8::Local<v8::String> text, char* out);
/// Empty for anything but a string.
std::string ToUtf8(v8::Local<v8::Value> string);
v8::Local<v8::Value> ToJavaScript(const Json& value);
v8::Local<v8::Value> Get(v8::Local<v8::Value> object, std::string_view key);

/// One of our own bundles, as a function that returns its exports.
v8::MaybeLocal<v8::Function> CompileBundle(std::string_view source);
/// Runs one of our own bundles in the current context, and returns its exports.
v8::Local<v8::Value> RunBundle(std::string_view source);

/// Calls the function `name` of `object`. Empty if it throws.
v8::MaybeLocal<v8::Value> CallMethod(v8::Local<v8::Value> object, std::string_view name,
                                     std::initializer_list<v8::Local<v8::Value>> arguments);

void AddFunction(v8::Local<v8::Object> object, std::string_view name, v8::FunctionCallback body);
/// A Uint8Array over memory that outlives it.
v8::Local<v8::Value> Share(std::span<uint8_t> bytes);

/// The place and stack of an exception, in the user's files alone.
void Locate(v8::Local<v8::Message> message, const SourceMap& map, Error& error);

}  // namespace headrace::javascript
