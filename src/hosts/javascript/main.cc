// The JavaScript host: loads a user's code into V8 and calls their function on each record.

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/limits.h"
#include "formats/json_number.h"
#include "hosts/confinement.h"
#include "hosts/host.h"
#include "hosts/javascript/bundles.h"
#include "hosts/javascript/isolate.h"
#include "hosts/javascript/library_natives.h"
#include "hosts/javascript/module.h"
#include "hosts/javascript/partial_record.h"
#include "hosts/javascript/scripts.h"
#include "hosts/javascript/source_map.h"

namespace headrace::javascript {
namespace {

using v8::Local;
using v8::Value;
using Arguments = v8::FunctionCallbackInfo<Value>;

/// What a string that the runtime returns is. It says so in `returned` of runtime/natives.ts.
enum Returned : uint8_t { kText, kJson, kEdits };

/// Whether JSON that the code has built, put anywhere in a partial record, is surely within the
/// nesting limit. If not, the sink must look.
bool IsShallow(std::string_view json) {
  constexpr ptrdiff_t kSafeLevels = kMaxNesting - 100;
  const auto opens = [](char c) { return c == '{' || c == '['; };
  return std::ssize(json) <= 2 * kSafeLevels || std::ranges::count_if(json, opens) <= kSafeLevels;
}

class JavaScript final : public Language {
 public:
  Result<Json> Load(const Json& settings) override {
    memory_limit_ = settings["memory_limit"];
    isolate_ = StartV8(memory_limit_);
    HR_TRY(ConfineToComputation());
    const v8::HandleScope handles(isolate_);
    const Local<v8::Context> context = v8::Context::New(isolate_);
    context->Enter();

    map_ = SourceMap(settings["scripts"][0]);
    HR_ASSIGN(const CompiledCode code, Compile(settings["scripts"], map_));
    const bool is_module = !code.module.IsEmpty();
    HR_ASSIGN(const Json plan,
              settings.contains("plan") ? Result<Json>(settings["plan"]) : Analyse(settings, map_));
    const Json options{{"dialect", settings["dialect"]},
                       {"bigNumbers", settings["big_numbers"]},
                       {"properties", settings["properties"]},
                       {"secrets", settings.value("secrets", Json::object())},
                       {"isModule", is_module},
                       {"isMapped", !map_.empty()},
                       {"isReadOnly", plan.value("isReadOnly", false)},
                       {"keepsValues", plan.value("keepsValues", plan.contains("state"))}};
    const Local<Value> runtime =
        CallMethod(RunBundle(RuntimeBundle()), "install", {Natives(), ToJavaScript(options)})
            .ToLocalChecked();
    runtime_.Reset(isolate_, runtime);

    HR_ASSIGN(const Local<Value> function, is_module ? RunModule(code.module, plan["entry"])
                                                     : RunScripts(code.scripts, plan["entry"]));
    if (!function->IsFunction())
      return BadUsage("`{}` is not a function", plan["entry"].get<std::string>());
    plain_.Reset(
        isolate_,
        CallMethod(runtime, "plainCaller", {function}).ToLocalChecked().As<v8::Function>());
    entry_.Reset(isolate_, function);
    if (settings["fast_path"] && !plan.contains("whole")) PrepareFastPath(plan, function);
    return Json{{"name", plan["entry"]},
                {"serial", plan.contains("state") && !settings["stateless"]},
                {"description", DescribePlan(plan, settings)},
                {"shared", {{"plan", plan}}}};
  }

  void Call(std::string_view record, bool is_json, RecordOutput& output) override {
    const v8::HandleScope handles(isolate_);
    const v8::TryCatch caught(isolate_);
    const Local<v8::Context> context = isolate_->GetCurrentContext();
    record_ = record;
    record_is_json_ = is_json;

    v8::MaybeLocal<Value> called;
    if (partial_ && partial_->Scan(record)) {
      record_is_json_ = record_is_json_ || partial_->was_canonical();
      called = CallFast(context);
    } else {
      Local<Value> text = NewString(record);
      called = plain_.Get(isolate_)->Call(context, v8::Undefined(isolate_), 1, &text);
    }

    Local<Value> result;
    if (called.ToLocal(&result) && result->IsPromise()) result = Settle(result.As<v8::Promise>());
    if (rejection_) {
      output.Fail(*std::exchange(rejection_, std::nullopt));
    } else if (!result.IsEmpty()) {
      Emit(result, output);
    } else if (auto [error, is_retry] = Describe(caught); is_retry) {
      output.Retry(error);
    } else {
      output.Fail(error);
    }
  }

  /// Its only job is to parse a file.
  Status Work(Job& job) override {
    const v8::HandleScope handles(isolate_);
    const v8::TryCatch caught(isolate_);
    job_ = &job;
    HR_ASSIGN(const Local<Value> bytes, ReadWhole(job.file("file")));
    const Local<Value> promise =
        CallMethod(runtime_.Get(isolate_), "parseFile",
                   {entry_.Get(isolate_), bytes, ToJavaScript(job.request())})
            .ToLocalChecked();
    const bool has_succeeded = !Settle(promise.As<v8::Promise>()).IsEmpty();
    if (rejection_) return *std::exchange(rejection_, std::nullopt);
    if (has_succeeded) return {};
    auto [error, is_retry] = Describe(caught);
    if (is_retry) job.AskForRetry();
    return error;
  }

 private:
  Result<Local<Value>> ReadWhole(const File& file) const {
    // The filter on system calls leaves these two.
    const off_t size = lseek(file.fd(), 0, SEEK_END);
    if (size < 0 || lseek(file.fd(), 0, SEEK_SET) < 0) return SystemError("read", file.name());
    Local<v8::ArrayBuffer> buffer;
    if (!v8::ArrayBuffer::MaybeNew(isolate_, size).ToLocal(&buffer))
      return Failed("the file is larger than the parser's `memory_limit`");
    for (std::span left(static_cast<char*>(buffer->Data()), size); !left.empty();) {
      HR_ASSIGN(const size_t count, file.Read(left));
      if (count == 0) return Failed("the file changed while it was read");
      left = left.subspan(count);
    }
    return v8::Uint8Array::New(buffer, 0, size);
  }

  /// Returns the entry function.
  Result<Local<Value>> RunScripts(std::vector<Local<v8::Script>> scripts,
                                  const std::string& entry) {
    const Local<v8::Context> context = isolate_->GetCurrentContext();
    const v8::TryCatch caught(isolate_);
    // The name is evaluated, since a `const` is no property of the global object.
    if (!v8::Script::Compile(context, NewString(entry)).ToLocal(&scripts.emplace_back())) {
      return BadUsage("`{}` is not the name of a function", entry);
    }
    Local<Value> function;
    for (const Local<v8::Script> script : scripts) {
      if (!script->Run(context).ToLocal(&function) || rejection_) return FailureToLoad(caught);
    }
    return function;
  }

  /// Returns the export named `entry`.
  Result<Local<Value>> RunModule(Local<v8::Module> module, const std::string& entry) {
    const v8::TryCatch caught(isolate_);
    Local<v8::Promise> evaluated;
    if (!EvaluateModule(module, runtime_.Get(isolate_)).ToLocal(&evaluated))
      return FailureToLoad(caught);
    if (evaluated->State() == v8::Promise::kPending)
      return BadUsage("the module awaits a promise that never settles");
    if (Settle(evaluated).IsEmpty() || rejection_) return FailureToLoad(caught);
    return Get(module->GetModuleNamespace(), entry);
  }

  Error FailureToLoad(const v8::TryCatch& caught) {
    Error error = rejection_ ? *rejection_ : Describe(caught).first;
    error.kind = Error::Kind::kUsage;
    return error;
  }

  void PrepareFastPath(const Json& plan, Local<Value> function) {
    Json root = plan["root"];
    const std::span<uint8_t> kinds = partial_.emplace(root).kinds();
    uses_text_ = plan["usesText"];
    arguments_.resize(kinds.size());
    const Local<Value> caller = CallMethod(runtime_.Get(isolate_), "fastCaller",
                                           {function, ToJavaScript(root), Share(kinds)})
                                    .ToLocalChecked();
    fast_.Reset(isolate_, caller.As<v8::Function>());
  }

  v8::MaybeLocal<Value> CallFast(Local<v8::Context> context) {
    const Local<Value> undefined = v8::Undefined(isolate_);
    const std::span<const uint8_t> kinds = partial_->kinds();
    arguments_[0] = uses_text_ ? NewString(record_).As<Value>() : undefined;
    for (size_t slot = 1; slot < kinds.size(); ++slot) {
      if (kinds[slot] == PartialRecord::kValue) {
        arguments_[slot] = NewPrimitive(partial_->ValueOf(slot));
      } else if (kinds[slot] == PartialRecord::kJson) {
        arguments_[slot] = NewString(partial_->ValueOf(slot));
      } else {
        arguments_[slot] = undefined;
      }
    }
    return fast_.Get(isolate_)->Call(context, undefined, static_cast<int>(arguments_.size()),
                                     arguments_.data());
  }

  void EmitEdited(Local<v8::String> edits, RecordOutput& output) {
    const size_t capacity = Utf8Capacity(edits);
    if (edits_.size() < capacity) edits_.resize(capacity);
    const std::string_view text(edits_.data(), WriteUtf8(isolate_, edits, edits_.data()));
    if (char* out = output.Reserve(partial_->Plan(text)))
      output.Emit(partial_->Write(out), IsShallow(text));
  }

  Local<Value> NewPrimitive(std::string_view json) const {
    if (json.front() == '"') return NewString(json.substr(1, json.size() - 2));
    if (json.front() == 'n') return v8::Null(isolate_);
    if (json.front() == 't' || json.front() == 'f')
      return v8::Boolean::New(isolate_, json.front() == 't');
    double number = 0;
    std::from_chars(json.begin(), json.end(), number);
    return v8::Number::New(isolate_, number);
  }

  /// There is no event loop, so a promise has settled by the time its call returns, or never will.
  Local<Value> Settle(Local<v8::Promise> promise) {
    if (promise->State() == v8::Promise::kPending) {
      rejection_ = Failed("the function returned a promise that never settles");
      return {};
    }
    const bool is_rejected = promise->State() == v8::Promise::kRejected;
    return CallMethod(runtime_.Get(isolate_), is_rejected ? "rethrow" : "finish",
                      {promise->Result()})
        .FromMaybe(Local<Value>());
  }

  void Emit(Local<Value> result, RecordOutput& output) {
    if (result->IsString()) {
      if (returned_ == kEdits) {
        EmitEdited(result.As<v8::String>(), output);
      } else {
        EmitText(result.As<v8::String>(), returned_ == kJson, output);
      }
    } else if (result->IsTrue()) {
      output.Emit(record_, record_is_json_);
    } else if (result->IsArray()) {
      const Local<v8::Array> texts = result.As<v8::Array>();
      for (uint32_t i = 0; i < texts->Length(); ++i) {
        const v8::HandleScope handles(isolate_);
        Local<Value> text;
        if (texts->Get(isolate_->GetCurrentContext(), i).ToLocal(&text) && text->IsString())
          EmitText(text.As<v8::String>(), false, output);
      }
    }
  }

  void EmitText(Local<v8::String> text, bool is_json, RecordOutput& output) const {
    if (std::cmp_greater(text->Length(), kMaxRecordBytes)) {
      output.Fail(RecordTooLarge(text->Utf8LengthV2(isolate_)));
    } else if (char* out = output.Reserve(Utf8Capacity(text))) {
      const size_t size = WriteUtf8(isolate_, text, out);
      output.Emit(size, is_json && IsShallow({out, size}));
    }
  }

  /// The exception, and whether it asks for a retry.
  std::pair<Error, bool> Describe(const v8::TryCatch& caught) {
    Error error = Failed("the code threw a value that cannot be shown");
    Locate(caught.Message(), map_, error);
    const Local<Value> thrown = caught.Exception();
    const v8::TryCatch nested(isolate_);
    Local<Value> description;
    if (!CallMethod(runtime_.Get(isolate_), "describe", {thrown}).ToLocal(&description))
      return {error, false};
    error.message = ToUtf8(Get(description, "message"));
    if (TakeRefusedAllocation())
      error.message += fmt::format(" (the memory limit is {} MiB)", memory_limit_ >> 20);
    return {error, Get(description, "isRetry")->IsTrue()};
  }

  /// The Natives of runtime/natives.ts.
  Local<Value> Natives() {
    isolate_->SetData(0, this);
    const Local<v8::Context> context = isolate_->GetCurrentContext();
    const Local<v8::Object> natives = v8::Object::New(isolate_);
    AddLibraryNatives(natives);
    natives->Set(context, NewString("returned"), Share({&returned_, 1})).Check();
    AddFunction(natives, "log", [](const Arguments& call) { LogFromCode(ToUtf8(call[0])); });
    AddFunction(natives, "reject", [](const Arguments& call) {
      Of(call).rejection_ = Failed("{}", ToUtf8(call[0])).Hint("{}", ToUtf8(call[1]));
    });
    AddFunction(natives, "emit", [](const Arguments& call) {
      const Status added = Of(call).job_->AddMessage(ToUtf8(call[0]), /*is_json=*/false);
      if (!added.ok()) Of(call).rejection_ = added.error();
      call.GetReturnValue().Set(added.ok());
    });
    AddFunction(natives, "isLongNumber", [](const Arguments& call) {
      NumberBuffer buffer;
      call.GetReturnValue().Set(!CanonicalNumber(ToUtf8(call[0]), buffer));
    });
    AddFunction(natives, "hasLongNumber", [](const Arguments& call) {
      call.GetReturnValue().Set(Of(call).HasLongNumber(call[0]));
    });
    AddFunction(natives, "locate", [](const Arguments& call) {
      const auto number = [&](int i) {
        return call[i]->IsInt32() ? call[i].As<v8::Int32>()->Value() : 0;
      };
      const Place place = Of(call).map_.Original({ToUtf8(call[0]), number(1), number(2)});
      call.GetReturnValue().Set(NewString(place.line == 0 ? "" : place.ToString()));
    });
    return natives;
  }

  static JavaScript& Of(const Arguments& call) {
    return *static_cast<JavaScript*>(call.GetIsolate()->GetData(0));
  }

  bool HasLongNumber(Local<Value> text) {
    const bool is_record = !text->IsString();
    const auto outcome = is_record ? scanner_.Scan(record_) : scanner_.ScanCopy(ToUtf8(text));
    if (is_record) record_is_json_ = record_is_json_ || scanner_.was_canonical();
    if (outcome == JsonScanner::Outcome::kTooDeep) rejection_ = NestedTooDeeply();
    return outcome == JsonScanner::Outcome::kValid && scanner_.has_long_number();
  }

  v8::Isolate* isolate_ = nullptr;
  size_t memory_limit_ = 0;
  SourceMap map_;
  v8::Global<Value> runtime_;
  v8::Global<Value> entry_;
  v8::Global<v8::Function> plain_;
  JsonScanner scanner_;

  std::optional<PartialRecord> partial_;
  v8::Global<v8::Function> fast_;
  bool uses_text_ = false;
  std::vector<Local<Value>> arguments_;
  std::string edits_;

  // The record in hand:
  Job* job_ = nullptr;
  std::string_view record_;
  bool record_is_json_ = false;
  uint8_t returned_ = kText;
  /// Makes it a dead letter, whatever the code catches or returns.
  std::optional<Error> rejection_;
};

}  // namespace
}  // namespace headrace::javascript

int main() {
  headrace::javascript::JavaScript language;
  headrace::ServeEngine(language);
}
