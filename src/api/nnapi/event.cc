#include "api/nnapi/event.h"

#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "NeuralNetworks.h"
#include "base/error.h"

namespace neurun::nnapi {
namespace {

constexpr int kForever = -1;

std::optional<int> poll_fence(int fence, int timeout) {
  pollfd request{.fd = fence, .events = POLLIN, .revents = 0};
  int ready = 0;
  while ((ready = poll(&request, 1, timeout)) < 0 && (errno == EINTR || errno == EAGAIN)) {
  }
  if (ready == 0) return std::nullopt;
  // The kernel's own fences become readable on failure too, and say so in their status.
  sync_file_info info{};
  const bool failed = (request.revents & POLLIN) == 0 ||
                      (ioctl(fence, SYNC_IOC_FILE_INFO, &info) == 0 && info.status < 0);
  return failed ? ANEURALNETWORKS_OP_FAILED : ANEURALNETWORKS_NO_ERROR;
}

}  // namespace

Descriptor duplicate_descriptor(int number) {
  const int copy = fcntl(number, F_DUPFD_CLOEXEC, 1);
  if (copy >= 0) return Descriptor(copy);
  core::require(errno != EBADF, "{} is not an open file descriptor", number);
  throw std::system_error(errno, std::generic_category());
}

void Event::signal(int result) {
  const std::scoped_lock lock(mutex_);
  if (result_) return;
  result_ = result;
  signal_fence();
  is_signalled_ = true;
  is_signalled_.notify_all();
}

void Event::fail_if_inherited() {
  if (is_inherited() && !is_external_) signal(ANEURALNETWORKS_OP_FAILED);
}

void Event::signal_fence() {
  if (!result_ || writing_end_.get() < 0) return;
  const Descriptor end = std::move(writing_end_);
  if (result_ != ANEURALNETWORKS_NO_ERROR) return;
  // The pipe is empty and has a reader, so this neither blocks nor fails.
  [[maybe_unused]] const ssize_t written = write(end.get(), "1", 1);
}

int Event::wait() {
  if (is_external_) return poll_fence(fence_.get(), kForever).value_or(ANEURALNETWORKS_OP_FAILED);
  fail_if_inherited();
  is_signalled_.wait(false);
  return *result_;
}

std::optional<int> Event::result_if_signalled() {
  if (is_external_) return poll_fence(fence_.get(), 0);
  fail_if_inherited();
  const std::scoped_lock lock(mutex_);
  return result_;
}

Descriptor Event::fence() {
  core::require(offers_fence_, "the event has no fence");
  fail_if_inherited();
  const std::scoped_lock lock(mutex_);
  if (fence_.get() < 0) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
    fence_ = Descriptor(ends[0]);
    writing_end_ = Descriptor(ends[1]);
    signal_fence();
  }
  return duplicate_descriptor(fence_.get());
}

}  // namespace neurun::nnapi
