#pragma once

// The process's secrets, so that text on its way to people can be rid of them. All thread-safe.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace headrace {

inline constexpr std::string_view kMasked = "***";

/// From now on MaskSecrets hides `value`, also as JSON, Python or a URL would escape it. Values of
/// under four bytes are ignored: hiding them would garble every message, and show what they are.
void RegisterSecret(std::string_view value);

/// `text` with kMasked in place of each secret.
std::string MaskSecrets(std::string_view text);

/// Hosts that start from now on and can open files do not see into `folder`.
void RegisterPrivateFolder(const std::filesystem::path& folder);
/// Those of them that exist.
std::vector<std::string> PrivateFolders();

/// Whether the value of a kSecret option only says where the secret is, as `file:PATH` does.
bool IsSecretReference(std::string_view value);

}  // namespace headrace
