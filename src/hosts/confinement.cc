#include "hosts/confinement.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <span>

#include "core/file.h"

namespace headrace {
namespace {

constexpr auto kAllowed = std::to_array<int>({
    // Memory
    SCMP_SYS(brk),
    SCMP_SYS(mmap),
    SCMP_SYS(mremap),
    SCMP_SYS(munmap),
    SCMP_SYS(mprotect),
    SCMP_SYS(madvise),
    SCMP_SYS(pkey_alloc),
    SCMP_SYS(pkey_free),
    SCMP_SYS(pkey_mprotect),
    SCMP_SYS(membarrier),
    // Descriptors in hand
    SCMP_SYS(read),
    SCMP_SYS(write),
    SCMP_SYS(writev),
    SCMP_SYS(recvmsg),
    SCMP_SYS(sendmsg),
    SCMP_SYS(poll),
    SCMP_SYS(ppoll),
    SCMP_SYS(lseek),
    SCMP_SYS(ftruncate),
    SCMP_SYS(close),
    // Threads and signals
    SCMP_SYS(futex),
    SCMP_SYS(rseq),
    SCMP_SYS(set_robust_list),
    SCMP_SYS(sched_yield),
    SCMP_SYS(sched_getaffinity),
    SCMP_SYS(getpid),
    SCMP_SYS(gettid),
    SCMP_SYS(rt_sigaction),
    SCMP_SYS(rt_sigprocmask),
    SCMP_SYS(rt_sigreturn),
    SCMP_SYS(sigaltstack),
    SCMP_SYS(restart_syscall),
    SCMP_SYS(exit),
    SCMP_SYS(exit_group),
    // Time and chance
    SCMP_SYS(clock_gettime),
    SCMP_SYS(clock_getres),
    SCMP_SYS(gettimeofday),
    SCMP_SYS(time),
    SCMP_SYS(nanosleep),
    SCMP_SYS(clock_nanosleep),
    SCMP_SYS(getrusage),
    SCMP_SYS(getrandom),
});

constexpr auto kFileCalls = std::to_array<int>({
    SCMP_SYS(openat),
    SCMP_SYS(pread64),
    SCMP_SYS(pwrite64),
    SCMP_SYS(fcntl),
    SCMP_SYS(fsync),
    SCMP_SYS(stat),
    SCMP_SYS(lstat),
    SCMP_SYS(fstat),
    SCMP_SYS(newfstatat),
    SCMP_SYS(statfs),
    SCMP_SYS(access),
    SCMP_SYS(getdents64),
    SCMP_SYS(unlink),
    SCMP_SYS(unlinkat),
    SCMP_SYS(rmdir),
});

/// Of the rights in `handled`, leaves only those in `granted`, and only under `folder`.
Status RestrictFiles(const fs::path& folder, uint64_t handled, uint64_t granted) {
  const landlock_ruleset_attr governed{.handled_access_fs = handled};
  const File rules(
      static_cast<int>(syscall(__NR_landlock_create_ruleset, &governed, sizeof governed, 0)),
      "Landlock");
  if (!rules.is_open()) return {};
  HR_ASSIGN(const File opened, File::Open(folder, O_PATH));
  const landlock_path_beneath_attr allowed{.allowed_access = granted, .parent_fd = opened.fd()};
  if (syscall(__NR_landlock_add_rule, rules.fd(), LANDLOCK_RULE_PATH_BENEATH, &allowed, 0) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(__NR_landlock_restrict_self, rules.fd(), 0) != 0)
    return SystemError("confine", "the host with Landlock");
  return {};
}

/// A core file would hold records.
void ForbidCoreFiles() {
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);
}

Status WriteSetting(const char* path, const std::string& value) {
  HR_ASSIGN(const File file, File::Open(path, O_WRONLY));
  return file.Write(value);
}

/// False if the kernel does not allow it.
Result<bool> TakeOwnMounts() {
  const std::string user = fmt::format("{0} {0} 1", geteuid());
  const std::string group = fmt::format("{0} {0} 1", getegid());
  if (unshare(CLONE_NEWNS) != 0) {
    // Some systems let a process enter a user namespace, and then not keep its identity there.
    const pid_t scout = fork();
    const auto enter = [&] {
      return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
             WriteSetting("/proc/self/setgroups", "deny").ok() &&
             WriteSetting("/proc/self/uid_map", user).ok() &&
             WriteSetting("/proc/self/gid_map", group).ok();
    };
    if (scout == 0) _exit(enter() ? 0 : 1);
    if (int status = 1; scout < 0 || waitpid(scout, &status, 0) < 0 || status != 0) return false;
    if (!enter()) return SystemError("confine", "the host in a namespace");
  }
  return mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0;
}

Status FilterCalls(std::span<const int> also_allowed) {
  ForbidCoreFiles();

  const std::unique_ptr<void, decltype(&seccomp_release)> filter(
      seccomp_init(SCMP_ACT_ERRNO(EPERM)), seccomp_release);
  int failure = filter ? 0 : -ENOMEM;
  const auto add = [&](uint32_t action, int call,
                       std::initializer_list<scmp_arg_cmp> conditions = {}) {
    if (failure == 0)
      failure =
          seccomp_rule_add_array(filter.get(), action, call, conditions.size(), conditions.begin());
  };
  for (const int call : kAllowed) add(SCMP_ACT_ALLOW, call);
  for (const int call : also_allowed) add(SCMP_ACT_ALLOW, call);
  add(SCMP_ACT_ALLOW, SCMP_SYS(tgkill), {{0, SCMP_CMP_EQ, static_cast<scmp_datum_t>(getpid()), 0}});
  add(SCMP_ACT_ALLOW, SCMP_SYS(clone), {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
  // A filter cannot see clone3's flags. This answer makes the C library use clone.
  add(SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3));

  if (failure == 0) failure = seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_TSYNC, 1);
  // Older kernels would otherwise slow all of the process's loads and stores.
  if (failure == 0) seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  if (failure == 0) failure = seccomp_load(filter.get());
  if (failure == 0) return {};
  errno = -failure;
  return SystemError("confine", "the host with seccomp");
}

}  // namespace

Status ConfineToComputation() { return FilterCalls({}); }

Status ConfineToFolder(const fs::path& folder) {
  // Every right of Landlock's first version. The filter denies the calls that later ones govern.
  HR_TRY(RestrictFiles(folder, (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1,
                       LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |
                           LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
                           LANDLOCK_ACCESS_FS_REMOVE_FILE));
  return FilterCalls(kFileCalls);
}

Status ConfineFromEngine(const std::vector<std::string>& hidden) {
  ForbidCoreFiles();
  HR_ASSIGN(const bool has_own_mounts, hidden.empty() ? false : TakeOwnMounts());
  for (const std::string& folder : hidden) {
    if (has_own_mounts && mount("hidden", folder.c_str(), "tmpfs", MS_RDONLY, "size=4k") != 0)
      return SystemError("hide", folder);
  }
  // Any ruleset bars mounting and tracing. It also bars moving a file to another folder, unless it
  // grants this right, which Linux 5.19 added; an older kernel refuses the ruleset.
  constexpr uint64_t kRefer = uint64_t{1} << 13;
  return RestrictFiles("/", kRefer, kRefer);
}

}  // namespace headrace
