#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <sodium.h>

#include <algorithm>

#include "core/secrets.h"
#include "core/text.h"
#include "rows/builtins/array_step.h"
#include "rows/builtins/json_view.h"
#include "rows/builtins/nested.h"
#include "rows/columns/columns.h"

namespace headrace {
namespace {

using arrow::Type;

constexpr auto kOptions = std::to_array<Option>({
    {.name = "fields",
     .type = OptionType::kTextList,
     .help = "The fields to mask, which may be dotted paths, also through lists.",
     .required = true},
    {.name = "method",
     .type = OptionType::kChoice,
     .help = "`hash` gives the HMAC-SHA-256 in hex, `truncate` the first characters, and `redact` "
             "a fixed text.",
     .default_value = "hash",
     .choices = "hash|truncate|redact"},
    {.name = "key",
     .type = OptionType::kSecret,
     .help = "For `hash`, which needs it: without a key, anyone could hash guesses and compare."},
    {.name = "length",
     .type = OptionType::kCount,
     .help = "For `truncate`, which needs it: how many characters to keep."},
    {.name = "replacement",
     .type = OptionType::kText,
     .help = "For `redact`: the text.",
     .default_value = kMasked},
});

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// Masks one text.
class Masker {
 public:
  explicit Masker(const Options& options)
      : length_(options.Number("length")), replacement_(options.Text("replacement")) {
    const std::string& key = options.Text("key");
    crypto_auth_hmacsha256_init(&keyed_, Unsigned(key), key.size());
    if (options.Text("method") == "truncate") method_ = Method::kTruncate;
    if (options.Text("method") == "redact") method_ = Method::kRedact;
  }

  bool takes_bytes() const { return method_ != Method::kTruncate; }

  /// Valid until the next call, and while `text` is.
  std::string_view Mask(std::string_view text) {
    if (method_ == Method::kHash) return Hash(text);
    return method_ == Method::kTruncate ? Truncate(text) : replacement_;
  }

 private:
  enum class Method : uint8_t { kHash, kTruncate, kRedact };

  std::string_view Hash(std::string_view text) {
    std::array<unsigned char, crypto_auth_hmacsha256_BYTES> digest{};
    crypto_auth_hmacsha256_state state = keyed_;
    crypto_auth_hmacsha256_update(&state, Unsigned(text), text.size());
    crypto_auth_hmacsha256_final(&state, digest.data());
    return {sodium_bin2hex(hex_.data(), hex_.size(), digest.data(), digest.size()),
            hex_.size() - 1};
  }

  std::string_view Truncate(std::string_view text) const {
    uint64_t characters = 0;
    for (size_t i = 0; i < text.size(); ++i) {
      if ((text[i] & 0xC0) != 0x80 && characters++ == length_) return text.substr(0, i);
    }
    return text;
  }

  Method method_ = Method::kHash;
  uint64_t length_;
  std::string replacement_;
  crypto_auth_hmacsha256_state keyed_{};
  std::array<char, 2 * crypto_auth_hmacsha256_BYTES + 1> hex_{};
};

class MaskWorker final : public ArrayWorker {
 public:
  explicit MaskWorker(const Options& options) : options_(options), masker_(options) {}

 private:
  /// A scalar field or, with `keys`, some of the values of a map.
  struct Target {
    std::vector<int> route;
    /// In lower case.
    std::vector<std::string> keys{};
  };

  Status Bind(const arrow::DataType& row) override {
    const Place& place = options_.PlaceOf("fields");
    targets_.clear();
    for (const std::string& path : options_.TextList("fields")) {
      HR_ASSIGN(const std::vector<FoundField> found, FindFields(row, path, place));
      for (const FoundField& field : found) {
        if (!field.key || field.type->id() != Type::MAP) {
          AddLeaves(*field.type, field.route);
          continue;
        }
        const auto& map = static_cast<const arrow::MapType&>(*field.type);
        if (map.key_type()->id() != Type::STRING || map.item_type()->id() != Type::STRING) {
          return BadUsage("`{}` is {}: one key can be masked only in a map of text", field.path,
                          TypeName(map))
              .At(place)
              .Hint("mask all of `{}`, or declare it as a struct", field.path);
        }
        Add(ToValues(field.route), Lowercase(*field.key));
      }
    }
    return {};
  }

  static std::vector<int> ToValues(std::vector<int> map) {
    map.insert(map.end(), {0, 1});
    return map;
  }

  void AddLeaves(const arrow::DataType& type, const std::vector<int>& route) {
    if (type.id() == Type::MAP) {
      AddLeaves(*static_cast<const arrow::MapType&>(type).item_type(), ToValues(route));
    } else if (type.id() == Type::STRUCT || type.id() == Type::LIST) {
      for (int i = 0; i < type.num_fields(); ++i) {
        std::vector<int> inside = route;
        inside.push_back(i);
        AddLeaves(*type.field(i)->type(), inside);
      }
    } else if (type.id() != Type::NA) {
      Add(route, std::nullopt);
    }
  }

  /// Paths that overlap still mask a value once.
  void Add(const std::vector<int>& route, const std::optional<std::string>& key) {
    const auto known = std::ranges::find(targets_, route, &Target::route);
    if (known == targets_.end()) {
      targets_.push_back({route, key ? std::vector{*key} : std::vector<std::string>()});
    } else if (!key) {
      known->keys.clear();
    } else if (!known->keys.empty()) {
      known->keys.push_back(*key);
    }
  }

  Result<StructPtr> Apply(const StructPtr& rows, StepOutput& /*output*/,
                          const Pulse& /*pulse*/) override {
    ArrayPtr result = rows;
    for (const Target& target : targets_) {
      const Route route = target.route;
      HR_ASSIGN(const ArrayPtr parent, DescendantOf(result, route.first(route.size() - 1)));
      HR_ASSIGN(const ArrayPtr values, ChildOf(parent, route.back()));
      const auto* keys = target.keys.empty() ? nullptr : AsBytes(*AsStruct(parent)->field(0));
      HR_ASSIGN(const ArrayPtr masked, MaskValues(*values, keys, target));
      HR_ASSIGN(result, Replace(result, route, masked));
    }
    return AsStruct(result);
  }

  Result<ArrayPtr> MaskValues(const arrow::Array& values, const arrow::BinaryArray* keys,
                              const Target& target) {
    const bool is_plain = values.type_id() == Type::STRING ||
                          (values.type_id() == Type::BINARY && masker_.takes_bytes());
    const arrow::BinaryArray* plain = is_plain ? AsBytes(values) : nullptr;
    arrow::StringBuilder masked;
    HR_TRY(FromArrow(masked.Reserve(values.length())));
    for (int64_t i = 0; i < values.length(); ++i) {
      if (values.IsNull(i)) {
        masked.UnsafeAppendNull();
        continue;
      }
      std::string_view text = plain != nullptr ? plain->GetView(i) : TextOf(values, i);
      if (keys == nullptr || std::ranges::count(target.keys, Lowercase(keys->GetView(i))) > 0) {
        text = masker_.Mask(text);
      }
      HR_TRY(FromArrow(masked.Append(text)));
    }
    return FromArrow(masked.Finish());
  }

  /// As in JSON but without quotes, so that 42 and "42" give the same hash and can be joined.
  std::string_view TextOf(const arrow::Array& values, int64_t index) {
    scratch_.clear();
    AppendJson(values, index, scratch_);
    // One fraction in a column makes doubles of its whole numbers, whose hashes must not change.
    if (arrow::is_floating(values.type_id()) && scratch_.ends_with(".0"))
      scratch_.resize(scratch_.size() - 2);
    const JsonView json(scratch_);
    if (scratch_.find('\\') == std::string::npos) return json.unquoted();
    if (std::optional<std::string> text = json.Unescaped()) scratch_ = std::move(*text);
    return scratch_;
  }

  const Options& options_;
  Masker masker_;
  std::vector<Target> targets_;
  std::string scratch_;
};

Result<std::unique_ptr<Step>> Make(const Options& options) {
  if (options.TextList("fields").empty()) {
    return BadUsage("`fields` of mask is empty").At(options.PlaceOf("fields"));
  }
  const std::string& method = options.Text("method");
  for (const auto& [owner, option] :
       {std::pair{"hash", "key"}, {"truncate", "length"}, {"redact", "replacement"}}) {
    if (options.Has(option) && method != owner) {
      return BadUsage("`{}` is for `method: {}`, not `{}`", option, owner, method)
          .At(options.PlaceOf(option));
    }
  }
  if (method == "hash" && !options.Has("key")) {
    return BadUsage("mask needs the option `key` to hash")
        .At(options.PlaceOf("method"))
        .Hint("give `${{NAME}}` or `file:PATH`, or set `method` to truncate or redact");
  }
  if (method == "truncate" && !options.Has("length")) {
    return BadUsage("mask needs the option `length` to truncate").At(options.PlaceOf("method"));
  }
  if (sodium_init() < 0) return Failed("cannot start libsodium");
  return std::make_unique<PlainStep<MaskWorker>>("mask", kOptions, options);
}

}  // namespace

Component<Step> MaskComponent() {
  return {"mask", "Hashes, truncates or redacts the values of fields.", kOptions, Make};
}

}  // namespace headrace
