// The SQL host: DuckDB, in a confined process of its own.

#include <poll.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "hosts/protocol.h"
#include "hosts/sql/database.h"

namespace headrace::sql {
namespace {

using protocol::Type;

/// Ends even an endless query. An engine that was killed cannot remove what the query spilled.
void ExitWithEngine(const std::string& spill) {
  pollfd closed{protocol::kSocketFd, POLLRDHUP, 0};
  while (poll(&closed, 1, -1) <= 0) {
  }
  // The query may add a file meanwhile.
  std::error_code failure;
  for (int attempt = 0; !spill.empty() && attempt < 10; ++attempt) {
    fs::remove_all(spill, failure);
    if (!failure) break;
  }
  _exit(0);
}

Status Serve(const File& socket, Database& database, std::thread& exiting) {
  Buffers buffers;
  for (;;) {
    HR_ASSIGN(protocol::Message message, protocol::Receive(socket));
    if (message.type == Type::kBuffer) {
      uint32_t id = 0;
      message.payload.copy(reinterpret_cast<char*>(&id), sizeof id);
      HR_ASSIGN(buffers[id], SharedBuffer::Map(std::move(message.attached), id));
      continue;
    }
    const Json request = Json::parse(message.payload);
    if (message.type == Type::kLoad) {
      exiting = std::thread(ExitWithEngine, request.at("spill").get<std::string>());
      HR_TRY(database.Open(request));
      HR_TRY(protocol::Send(socket, Type::kLoaded, "{}"));
    } else {
      const Json answer = database.Answer(request, buffers, message.attached);
      HR_TRY(protocol::Send(socket, Type::kAnswer, Dump(answer)));
    }
  }
}

}  // namespace
}  // namespace headrace::sql

int main() {
  using namespace headrace;
  const File socket(protocol::kSocketFd, "the engine");
  sql::Database database;
  std::thread exiting;
  const Status failure =
      Guarded("the SQL host failed", [&] { return sql::Serve(socket, database, exiting); });
  std::ignore = protocol::Send(socket, protocol::Type::kRefused, Dump(failure.error()));
  if (exiting.joinable()) exiting.join();
  _exit(1);
}
