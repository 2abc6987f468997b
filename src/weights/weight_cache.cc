#include "weights/weight_cache.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/file.h"

namespace neurun::core {
namespace {

constexpr std::string_view kWeightsKind = "weights";
constexpr std::string_view kDigestKind = "digest";

/// The writers' threads, as the generation of their process in the upper half and their number in
/// the lower. A program that exits without closing its models still leaves a whole entry.
std::atomic<std::uint64_t> writers = 0;

void count_writers(int change) {
  const std::uint64_t none = std::uint64_t{process_generation()} << 32U;
  std::uint64_t seen = writers;
  while (!writers.compare_exchange_weak(seen, std::max(seen, none) + change)) {
  }
}

void sleep_while(auto&& condition) {
  while (condition()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

[[gnu::destructor]] void wait_for_writers() {
  sleep_while([] { return writers > std::uint64_t{process_generation()} << 32U; });
}

/// Narrows an audience to those who can reach the file, unless the same folder hides the cache.
void narrow_by_folders(Audience& audience, const std::string& file, const std::string& cache) {
  std::error_code error;
  const std::string hidden = std::filesystem::canonical(cache, error).string() + '/';
  std::filesystem::path folder = std::filesystem::canonical(file, error);
  if (error) audience.has_group = audience.has_everyone = false;
  while (folder.has_relative_path()) {
    folder = folder.parent_path();
    struct stat status{};
    if (hidden.starts_with((folder / "").string())) return;
    if (stat(folder.c_str(), &status) == 0 && (status.st_mode & S_IXOTH) != 0) continue;
    audience.has_everyone = false;
    audience.has_group &= (status.st_mode & S_IXGRP) != 0 && status.st_gid == audience.group;
  }
}

}  // namespace

std::unique_ptr<WeightCache> WeightCache::open(const DiskCache& disk,
                                               std::vector<SharedBytes> files,
                                               std::string_view machine) {
  std::size_t size = 0;
  std::vector<SharedBytes> distinct;
  for (SharedBytes& bytes : files) {
    if (bytes.file() == nullptr) return nullptr;
    size += bytes.size();
    // The parts of a bundle or an archive lie in one file.
    if (distinct.empty() || distinct.back().file() != bytes.file()) {
      distinct.push_back(std::move(bytes));
    }
  }
  if (!disk.is_on() || size < kLeastModel) return nullptr;
  try {
    return std::make_unique<WeightCache>(disk, std::move(distinct), machine);
  } catch (const Error&) {
    return nullptr;  // A file has changed. If that matters, reading its weights will say so.
  }
}

WeightCache::WeightCache(DiskCache disk, std::vector<SharedBytes> files, std::string_view machine)
    : disk_(std::move(disk)),
      files_(std::move(files)),
      key_(fmt::format("{} {}", packer_version(), machine)) {
  for (const SharedBytes& bytes : files_) {
    const Digest sketch = bytes.file()->sketch();
    key_ += fmt::format(" {}", sketch);
    stamps_ += to_string(combine(sketch, bytes.file()->stamp()));
  }
  mapped_ = WeightFile::map(open_entry());
  if (mapped_ && mapped_->model() != model_digest()) mapped_.reset();
}

WeightCache::~WeightCache() { save_now(); }

Descriptor WeightCache::open_entry() const {
  return disk_.open(kWeightsKind, key_, files_.front().file()->status().st_uid);
}

Digest WeightCache::model_digest() {
  if (digest_) return *digest_;
  Digest digest;
  if (const auto known = disk_.load(kDigestKind, stamps_);
      known && known->size() == sizeof digest) {
    std::ranges::copy(*known, reinterpret_cast<char*>(&digest));
  } else {
    for (const SharedBytes& bytes : files_) digest = combine(digest, bytes.file()->contents());
    disk_.store(kDigestKind, stamps_, {reinterpret_cast<const char*>(&digest), sizeof digest});
  }
  return digest_.emplace(digest);
}

Audience WeightCache::audience() const {
  const struct stat& first = files_.front().file()->status();
  Audience audience{first.st_uid, first.st_gid, true, true};
  for (const SharedBytes& bytes : files_) {
    const struct stat& status = bytes.file()->status();
    if (status.st_uid != first.st_uid) audience.owner = geteuid();
    audience.has_everyone &= (status.st_mode & S_IROTH) != 0;
    audience.has_group &= (status.st_mode & S_IRGRP) != 0 &&
                          (status.st_gid == first.st_gid || (status.st_mode & S_IROTH) != 0);
    narrow_by_folders(audience, bytes.file()->path(), disk_.folder());
  }
  return audience;
}

std::optional<SharedBytes> WeightCache::find(Digest key, std::size_t size) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const WeightFile> file = mapped_;
  lock.unlock();
  const WeightFile::Record* record = file ? file->find(key) : nullptr;
  return record != nullptr && record->size == size ? WeightFile::checked(file, *record)
                                                   : std::nullopt;
}

void WeightCache::add(const std::shared_ptr<const Packed>& packed) {
  if (has_given_up_) return;
  const std::scoped_lock lock(mutex_);
  news_.push_back(packed);
  has_news_ = true;
}

void WeightCache::start_writer() {
  const std::uint32_t ours = process_generation();
  if (writer_.exchange(ours) == ours) return;
  count_writers(1);
  const auto finish = [this] {
    writer_ = 0;
    count_writers(-1);
  };
  try {
    std::thread([this, finish] {
      sigset_t all;  // The program's signals are for its own threads.
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      write_news();
      finish();
    }).detach();
  } catch (const std::system_error&) {
    has_news_ = false;  // They wait for save_now().
    finish();
  }
}

void WeightCache::save_now() {
  sleep_while([&] { return writer_.exchange(process_generation()) == process_generation(); });
  write_news();
  writer_ = 0;
}

void WeightCache::write_news() {
  try {
    News news;
    {
      const std::scoped_lock lock(mutex_);
      has_news_ = false;
      for (const auto& each : std::exchange(news_, {})) {
        if (auto packed = each.lock()) news.push_back(std::move(packed));
      }
    }
    if (news.empty()) return;
    static_cast<void>(model_digest());
    disk_.take_turn([&] { write(news); });
  } catch (const std::exception&) {
    has_given_up_ = true;
  }
}

void WeightCache::write(const News& news) {
  // Another process may have written meanwhile, and some of what it wrote may be damaged.
  Descriptor entry = open_entry();
  std::shared_ptr<const WeightFile> file = WeightFile::map(entry);
  std::vector<WeightFileDraft::Part> parts;
  std::set<Digest> keys;
  if (file && file->model() == model_digest()) {
    std::vector<WeightFile::Record> records(file->records().begin(), file->records().end());
    std::ranges::sort(records, {}, &WeightFile::Record::offset);
    for (const WeightFile::Record& record : records) {
      if (const std::optional<SharedBytes> bytes = WeightFile::checked(file, record)) {
        parts.push_back({*keys.insert(record.key).first, bytes->span(), /*is_mapped=*/true});
        WeightFile::release(bytes->span());
      }
    }
  }
  const std::size_t known = parts.size();
  for (const auto& packed : news) {
    if (keys.insert(packed->key()).second) {
      parts.push_back({packed->key(), {packed->data(), packed->size()}});
    }
  }
  if (parts.size() > known) {
    const WeightFileDraft draft(model_digest(), std::move(parts));
    has_given_up_ = !disk_.publish(kWeightsKind, key_, draft.size(), audience(),
                                   [&](int descriptor) { return draft.write(descriptor); });
    if (has_given_up_) return;
  }

  // From here on this process shares its weights, as those that start later will.
  entry = open_entry();
  file = WeightFile::map(entry);
  if (!file || file->model() != model_digest()) return;
  for (const auto& packed : news) {
    const WeightFile::Record* record = file->find(packed->key());
    if (record != nullptr && packed->pages().size() != 0 && record->offset % page_size() == 0 &&
        record->checksum == digest_of({packed->data(), packed->size()})) {
      packed->pages().share_with_file(entry.get(), record->offset);
    }
  }
  const std::scoped_lock lock(mutex_);
  mapped_ = std::move(file);
}

}  // namespace neurun::core
