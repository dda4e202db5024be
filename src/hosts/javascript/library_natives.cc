#include "hosts/javascript/library_natives.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <sys/random.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "hosts/javascript/bundles.h"
#include "hosts/javascript/isolate.h"

namespace headrace::javascript {
namespace {

using v8::Local;
using v8::Value;
using Arguments = v8::FunctionCallbackInfo<Value>;

std::array<uint8_t, EVP_MAX_MD_SIZE>& Digested() {
  static std::array<uint8_t, EVP_MAX_MD_SIZE> digested;
  return digested;
}

const uint8_t* AsBytes(const std::string& text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

/// One algorithm's state in OpenSSL, which costs more to make than a short hash does.
class Hasher {
 public:
  static Hasher& Named(const std::string& name) {
    // The host can open no file, and no machine's settings should change a result.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
    static std::map<std::string, Hasher> hashers;
    return hashers.try_emplace(name, name).first->second;
  }

  explicit Hasher(std::string name)
      : algorithm_(EVP_MD_fetch(nullptr, name.c_str(), nullptr), EVP_MD_free) {
    const std::unique_ptr<EVP_MAC, decltype(&EVP_MAC_free)> hmac(
        EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free);
    keyed_.reset(EVP_MAC_CTX_new(hmac.get()));
    const std::array settings{
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, name.data(), 0),
        OSSL_PARAM_construct_end()};
    if (!keyed_ || EVP_MAC_CTX_set_params(keyed_.get(), settings.data()) != 1) algorithm_.reset();
  }

  /// Zero if there is no such algorithm.
  int size() const { return algorithm_ ? EVP_MD_get_size(algorithm_.get()) : 0; }

  bool Hash(const std::string& data) {
    return EVP_DigestInit_ex2(plain_.get(), algorithm_.get(), nullptr) == 1 &&
           EVP_DigestUpdate(plain_.get(), data.data(), data.size()) == 1 &&
           EVP_DigestFinal_ex(plain_.get(), Digested().data(), nullptr) == 1;
  }

  bool Sign(const std::string& key, const std::string& data) {
    size_t written = 0;
    return EVP_MAC_init(keyed_.get(), AsBytes(key), key.size(), nullptr) == 1 &&
           EVP_MAC_update(keyed_.get(), AsBytes(data), data.size()) == 1 &&
           EVP_MAC_final(keyed_.get(), Digested().data(), &written, Digested().size()) == 1;
  }

 private:
  std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> algorithm_;
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> plain_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> keyed_{nullptr, EVP_MAC_CTX_free};
};

/// A copy of a view's bytes, or a string as UTF-8.
std::string ContentOf(Local<Value> value) {
  if (!value->IsArrayBufferView()) return ToUtf8(value);
  const Local<v8::ArrayBufferView> view = value.As<v8::ArrayBufferView>();
  std::string bytes(view->ByteLength(), '\0');
  view->CopyContents(bytes.data(), bytes.size());
  return bytes;
}

void Digest(const Arguments& call) {
  const Local<v8::Array> parts = call[2].As<v8::Array>();
  std::string data;
  for (uint32_t i = 0; i < parts->Length(); ++i) {
    Local<Value> part;
    if (!parts->Get(call.GetIsolate()->GetCurrentContext(), i).ToLocal(&part)) return;
    data += ContentOf(part);
  }
  Hasher& hasher = Hasher::Named(ToUtf8(call[0]));
  if (hasher.size() <= 0 ||
      !(call[1]->IsUndefined() ? hasher.Hash(data) : hasher.Sign(ContentOf(call[1]), data)))
    call.GetIsolate()->ThrowError("the hash cannot be computed");
}

void Randomise(const Arguments& call) {
  if (!call[0]->IsArrayBufferView()) return;
  const Local<v8::ArrayBufferView> view = call[0].As<v8::ArrayBufferView>();
  std::span rest(static_cast<uint8_t*>(view->Buffer()->Data()) + view->ByteOffset(),
                 view->ByteLength());
  while (!rest.empty()) {
    const ssize_t size = getrandom(rest.data(), rest.size(), 0);
    if (size < 0) {
      call.GetIsolate()->ThrowError("the system gives no random bytes");
      return;
    }
    rest = rest.subspan(size);
  }
}

void Clone(const Arguments& call) {
  const Local<v8::Context> context = call.GetIsolate()->GetCurrentContext();
  v8::ValueSerializer writer(call.GetIsolate());
  writer.WriteHeader();
  if (writer.WriteValue(context, call[0]).IsNothing()) return;
  const auto [data, size] = writer.Release();
  const std::unique_ptr<uint8_t, decltype(&std::free)> owned(data, std::free);
  v8::ValueDeserializer reader(call.GetIsolate(), data, size);
  Local<Value> copy;
  if (reader.ReadHeader(context).IsJust() && reader.ReadValue(context).ToLocal(&copy))
    call.GetReturnValue().Set(copy);
}

void CompileLibrary(const Arguments& call) {
  const std::map<std::string, std::string_view> bundles{
      {"bytes", BytesBundle()}, {"encoding", EncodingBundle()}, {"url", UrlBundle()}};
  Local<v8::Function> body;
  if (CompileBundle(bundles.at(ToUtf8(call[0]))).ToLocal(&body)) call.GetReturnValue().Set(body);
}

}  // namespace

void AddLibraryNatives(Local<v8::Object> natives) {
  AddFunction(natives, "library", CompileLibrary);
  AddFunction(natives, "clone", Clone);
  AddFunction(natives, "randomise", Randomise);
  AddFunction(natives, "digest", Digest);
  AddFunction(natives, "digestSize", [](const Arguments& call) {
    call.GetReturnValue().Set(Hasher::Named(ToUtf8(call[0])).size());
  });
  natives
      ->Set(v8::Isolate::GetCurrent()->GetCurrentContext(), NewString("digested"),
            Share(Digested()))
      .Check();
}

}  // namespace headrace::javascript
