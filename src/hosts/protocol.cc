#include "hosts/protocol.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace headrace::protocol {
namespace {

constexpr uint32_t kMaxPayload = uint32_t{1} << 30;

struct Header {
  uint32_t type;
  uint32_t size;
};

/// A message header with room for one descriptor.
struct Envelope {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> space{};
  iovec bytes;
  msghdr header{.msg_iov = &bytes,
                .msg_iovlen = 1,
                .msg_control = space.data(),
                .msg_controllen = space.size()};

  Envelope(void* data, size_t size) : bytes{data, size} {}
};

}  // namespace

Status Send(const File& socket, Type type, std::string_view payload, int attached) {
  const Header header{static_cast<uint32_t>(type), static_cast<uint32_t>(payload.size())};
  std::string bytes = std::string(BytesOf(header)).append(payload);
  for (size_t sent = 0; sent < bytes.size();) {
    Envelope envelope(bytes.data() + sent, bytes.size() - sent);
    if (attached >= 0 && sent == 0) {
      cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      *rights = {
          .cmsg_len = CMSG_LEN(sizeof attached), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      std::memcpy(CMSG_DATA(rights), &attached, sizeof attached);
    } else {
      envelope.header.msg_controllen = 0;
    }
    const ssize_t count = TEMP_FAILURE_RETRY(sendmsg(socket.fd(), &envelope.header, MSG_NOSIGNAL));
    if (count < 0) return SystemError("write to", socket.name());
    sent += static_cast<size_t>(count);
  }
  return {};
}

Result<Message> Receive(const File& socket) {
  Header header{};
  Envelope envelope(&header, sizeof header);
  const ssize_t count =
      TEMP_FAILURE_RETRY(recvmsg(socket.fd(), &envelope.header, MSG_WAITALL | MSG_CMSG_CLOEXEC));
  if (count != sizeof header || header.size > kMaxPayload)
    return Failed("{} has gone", socket.name());

  Message message{static_cast<Type>(header.type), std::string(header.size, '\0'), {}};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    message.attached = File(fd, "shared memory");
  }
  for (size_t held = 0; held < header.size;) {
    HR_ASSIGN(const size_t more, socket.Read(std::span(message.payload).subspan(held)));
    if (more == 0) return Failed("{} has gone", socket.name());
    held += more;
  }
  return message;
}

}  // namespace headrace::protocol
