#include "output_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace cudaprof {
namespace {

// Above the numbers that programs and shells pick for themselves with dup2.
constexpr int HIGH_DESCRIPTOR = 700;
constexpr uint64_t MOST_RESERVED_BYTES = 64 << 20;

}  // namespace

int OutputFile::create(const std::string& path) {
  size_ = 0;
  fd_ = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd_ < 0) return errno;
  if (int high = fcntl(fd_, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR); high >= 0) {
    ::close(fd_);
    fd_ = high;
  }
  struct stat file;
  if (fstat(fd_, &file) != 0) return errno;
  device_ = file.st_dev;
  inode_ = file.st_ino;
  return 0;
}

void OutputFile::lock() const { flock(fd_, LOCK_EX); }

// Recording stops short of a full disk: the program may need the rest, and so do the session's tables.
int OutputFile::room_for(size_t bytes, uint64_t held_bytes) const {
  rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_ + bytes > limit.rlim_cur) return EFBIG;  // Or SIGXFSZ kills.
  struct statvfs disk;
  if (fstatvfs(fd_, &disk) != 0 || disk.f_blocks == 0) return 0;
  uint64_t reserved = std::min<uint64_t>(MOST_RESERVED_BYTES, disk.f_blocks * disk.f_frsize / 10) + held_bytes / 2;
  uint64_t free_blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  return free_blocks * disk.f_frsize < reserved + bytes ? ENOSPC : 0;
}

int OutputFile::append(std::string_view bytes) {
  int error = write_at(size_, bytes);
  if (!error) size_ += bytes.size();
  return error;
}

int OutputFile::write_at(uint64_t offset, std::string_view bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    ssize_t written = pwrite(fd_, bytes.data() + done, bytes.size() - done, offset + done);
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) done += written;
  }
  return 0;
}

bool OutputFile::can_be_mapped() const {
  struct statfs disk;
  if (fstatfs(fd_, &disk) != 0) return false;
  // An overlay gives the figures of what lies beneath. Btrfs counts no inodes, and ZFS has large blocks.
  if (disk.f_type == OVERLAYFS_SUPER_MAGIC) return disk.f_files > 0 && disk.f_bsize <= getpagesize();
  return disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC || disk.f_type == TMPFS_MAGIC;
}

void* OutputFile::map(uint64_t offset, size_t bytes) const {
  size_t before = offset % getpagesize();
  void* pages = mmap(nullptr, before + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd_, offset - before);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, before + bytes, MADV_DONTFORK);  // A child's mapping would keep the file's lock alive.
  return static_cast<char*>(pages) + before;
}

bool OutputFile::is_ours() const {
  struct stat file;
  return fstat(fd_, &file) == 0 && file.st_dev == device_ && file.st_ino == inode_;
}

void OutputFile::close() {
  if (is_ours()) ::close(fd_);
  fd_ = -1;
}

}  // namespace cudaprof
