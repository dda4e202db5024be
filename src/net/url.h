#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace {

/// For messages: without the user, the password and the values in the query. Takes any text, since
/// a malformed URL is what an error is most likely to show.
std::string MaskUrl(std::string_view url);

/// The password, and the query values whose names suggest a credential, as they are written.
std::vector<std::string_view> UrlSecrets(std::string_view url);

/// Registers those as secrets, since a server may repeat them in an error.
void RegisterUrlSecrets(std::string_view url);

}  // namespace headrace
