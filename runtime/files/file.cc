#include "runtime/files/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <system_error>
#include <utility>

#include "lithe/status_macros.h"

namespace lithe::internal {
namespace {

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : fd_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    const int error = errno;
    if (ok()) close(fd_);
    errno = error;
  }

  bool ok() const { return fd_ >= 0; }
  int get() const { return fd_; }
  // Network file systems report a failed write only here.
  bool Close() { return close(std::exchange(fd_, -1)) == 0; }

  bool Write(absl::Span<const std::string_view> pieces) const {
    for (std::string_view piece : pieces) {
      while (!piece.empty()) {
        const ssize_t count = write(fd_, piece.data(), piece.size());
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) piece.remove_prefix(count);
      }
    }
    return true;
  }

 private:
  int fd_;
};

// Makes the entry for `path` in its directory survive a power cut.
bool SyncParent(const std::string& path) {
  const size_t slash = path.rfind('/');
  const Descriptor parent(
      slash == std::string::npos ? "." : path.substr(0, slash + 1),
      O_RDONLY | O_DIRECTORY);
  if (!parent.ok()) return errno == EACCES;
  return fsync(parent.get()) == 0 || errno == EINVAL;
}

absl::Status WriteInPlace(const std::string& path, int flags,
                          absl::Span<const std::string_view> pieces) {
  Descriptor file(path, O_WRONLY | flags);
  if (file.ok() && file.Write(pieces) && file.Close()) return absl::OkStatus();
  return FileError("write", path);
}

}  // namespace

absl::Status FileError(const char* action, const std::string& path) {
  const int error = errno;
  return absl::Status(absl::ErrnoToStatusCode(error),
                      std::string("cannot ") + action + " " +
                          (path.empty() ? "\"\"" : path) + ": " +
                          std::generic_category().message(error));
}

absl::Status WithContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(), std::string(context) + ": " +
                                         std::string(status.message()));
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const Descriptor file(path, O_RDONLY);
  struct stat info;
  if (!file.ok() || fstat(file.get(), &info) != 0) {
    return FileError("read", path);
  }
  try {
    // A pipe has no size; the spare room also lets a read see the end.
    std::string bytes(info.st_size + 4096, '\0');
    size_t size = 0;
    while (true) {
      if (size == bytes.size()) bytes.resize(2 * size);
      const ssize_t count =
          read(file.get(), bytes.data() + size, bytes.size() - size);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return FileError("read", path);
      if (count > 0) size += count;
    }
    bytes.resize(size);
    return bytes;
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;
    return FileError("read", path);
  }
}

absl::Status WriteFileAtomically(const std::string& path,
                                 absl::Span<const std::string_view> pieces) {
  struct stat old;
  const bool exists = stat(path.c_str(), &old) == 0;
  // A rename would replace a pipe, a device or a link, not write through it.
  if (exists && !S_ISREG(old.st_mode)) return WriteInPlace(path, 0, pieces);
  char resolved[PATH_MAX];
  const std::string target = realpath(path.c_str(), resolved) ? resolved : path;

  static std::atomic<int64_t> writes = 0;
  const std::string unfinished = target + std::string(kUnfinishedSuffix) +
                                 std::to_string(getpid()) + "-" +
                                 std::to_string(writes++);
  Descriptor file(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (!file.ok()) return FileError("write", path);
  if (exists) fchmod(file.get(), old.st_mode & 0777);
  if (file.Write(pieces) && fsync(file.get()) == 0 && file.Close() &&
      rename(unfinished.c_str(), target.c_str()) == 0 && SyncParent(target)) {
    return absl::OkStatus();
  }
  const absl::Status error = FileError("write", path);
  unlink(unfinished.c_str());
  return error;
}

absl::Status AppendToFile(const std::string& path, std::string_view bytes) {
  return WriteInPlace(path, O_CREAT | O_APPEND, {bytes});
}

absl::Status MakeDirectories(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string prefix = path.substr(0, end);
    if (mkdir(prefix.c_str(), 0777) == 0 ? !SyncParent(prefix)
                                         : errno != EEXIST) {
      return FileError("make the directory", path);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ListDirectory(
    const std::string& path) {
  std::vector<std::string> names;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) {
    if (errno == ENOENT) return names;
    return FileError("list", path);
  }
  while (true) {
    errno = 0;
    const dirent* entry = readdir(directory);
    if (entry == nullptr) break;
    names.push_back(entry->d_name);
  }
  const absl::Status status = errno ? FileError("list", path) : absl::Status();
  closedir(directory);
  LITHE_RETURN_IF_ERROR(status);
  return names;
}

}  // namespace lithe::internal
