#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/rounding.h"

namespace neurun::core {
namespace {

class Mapping final : public Storage {
 public:
  Mapping(std::byte* start, std::size_t size) : start_(start), size_(size) {}
  ~Mapping() override { munmap(start_, size_); }

  // The mapping is read-only, so dropping a page that a neighbour shares only costs a fault.
  void evict(std::span<const std::byte> bytes) const override {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    if (bytes.size() < page) return;
    const auto offset = static_cast<std::size_t>(bytes.data() - start_);
    const std::size_t begin = offset / page * page;
    madvise(start_ + begin, round_up(offset + bytes.size(), page) - begin, MADV_DONTNEED);
  }

 private:
  std::byte* start_;
  std::size_t size_;
};

struct Descriptor {
  explicit Descriptor(int opened) : fd(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd >= 0) close(fd);
  }
  int fd;
};

[[noreturn]] void fail_with_errno(const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::kIo, "cannot read {}: {}", quote(path), reason);
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would hang.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.fd < 0 || fstat(file.fd, &status) != 0) fail_with_errno(path);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::kIo, "cannot read {}: it is not a regular file", quote(path));
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  auto* start = static_cast<std::byte*>(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.fd, 0));
  if (start == MAP_FAILED) fail_with_errno(path);
  return {{start, size}, std::make_shared<const Mapping>(start, size)};
}

}  // namespace neurun::core
