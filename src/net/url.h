#pragma once

#include <string>
#include <string_view>

namespace headrace {

/// For messages: without the user, the password and the values in the query. Takes any text, since
/// a malformed URL is what an error is most likely to show.
std::string MaskUrl(std::string_view url);

/// Registers as secrets the password, and the query values whose names suggest a credential, which
/// a server may repeat in an error.
void RegisterUrlSecrets(std::string_view url);

}  // namespace headrace
