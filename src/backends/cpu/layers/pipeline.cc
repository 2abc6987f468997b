#include "backends/cpu/layers/pipeline.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/buffer.h"
#include "base/checked.h"
#include "base/rounding.h"
#include "base/thread_pool.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kCacheLine = Buffer::kAlignment;

class Pipeline final : public Kernel {
 public:
  Pipeline(const Lowering& lowering, std::vector<Link> links) : links_(std::move(links)) {
    granules_ = ceil_div(last().layer().out.height, last().traits().row_granule);
    divide_among_threads(lowering);
    lay_out_scratch();
    const Image& out = last().layer().out;
    looks_ahead_ = last().traits().fetches_ahead && channel_parts_ == 1 &&
                   out.height * out.row_stride() > static_cast<Index>(2 * l2_cache_bytes());
    scratch_threads_ = sharing_.threads > 1 ? lowering.request.threads : 1;
    if (links_.size() * pieces() == 1) {
      whole_input_offset_ =
          last().input_rows({0, last().layer().out.height}).begin * last().layer().in.row_stride();
    }
  }

  [[nodiscard]] std::string name() const override {
    std::string text;
    for (const Link& link : links_) {
      const std::string name = link.stage->name() + link.epilogue.name();
      text += (text.empty() ? "" : " > ") + name.substr(name.starts_with('+') ? 1 : 0);
    }
    return text;
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return checked_mul(thread_scratch_, scratch_threads_);
  }

  void run(const RunContext& context) const override {
    if (whole_input_offset_) return run_whole(context);
    if (scratch_threads_ == 1) {
      ThreadPool::Stretch all(0, pieces(), nullptr);
      return run_stretch(context, all, context.scratch);
    }
    context.pool.for_each_stretch(pieces(), sharing_, [&](ThreadPool::Stretch& some, int thread) {
      run_stretch(context, some, context.scratch + thread * thread_scratch_);
    });
  }

 private:
  /// One thread's progress through one image.
  struct Pass {
    Pass(const RunContext& run, std::byte* room, Index index)
        : context(run), scratch(room), image(index) {}

    const RunContext& context;
    std::byte* scratch;
    Index image;
    /// The rows that each link's window holds.
    std::array<Range, kMostLinks> held{};
    std::optional<simd::Extremes> extremes{};
    Lookahead ahead{};
  };

  [[nodiscard]] const Stage& last() const { return *links_.back().stage; }
  [[nodiscard]] Index batches() const { return last().layer().batches; }
  /// What threads can take over from each other: by channel part, image, tile of rows and unit.
  [[nodiscard]] Index pieces() const { return channel_parts_ * batches() * tiles_ * unit_pieces_; }

  [[nodiscard]] double cycles() const {
    double total = 0;
    for (const Link& link : links_) {
      const Image& out = link.stage->layer().out;
      const auto elementwise =
          static_cast<double>(out.width * out.channels * link.epilogue.steps());
      total += (link.stage->traits().cycles_per_row + 0.3 * elementwise) *
               static_cast<double>(out.height);
    }
    return total * static_cast<double>(batches());
  }

  /// The most rows that each link makes at once, when the last makes so many granules.
  [[nodiscard]] std::array<Index, kMostLinks> rows_by_link(Index granules) const {
    std::array<Index, kMostLinks> rows;
    rows[links_.size() - 1] =
        std::min(granules * last().traits().row_granule, last().layer().out.height);
    for (std::size_t i = links_.size() - 1; i > 0; --i) {
      rows[i - 1] = links_[i].stage->most_input_rows(rows[i]);
    }
    return rows;
  }

  /// The bytes that a tile of so many granules would like to keep in the cache.
  [[nodiscard]] double footprint(Index granules) const {
    const std::array<Index, kMostLinks> rows = rows_by_link(granules);
    double windows = 0;
    double largest_work = 0;
    for (std::size_t i = 0; i < links_.size(); ++i) {
      const Stage& stage = *links_[i].stage;
      const Layer& layer = stage.layer();
      Index work = stage.scratch_bytes(rows[i]);
      if (i == 0 && work == 0)
        work = stage.most_input_rows(rows[0]) * layer.in.width * layer.in.pixel_size();
      largest_work = std::max(largest_work, static_cast<double>(work));
      windows += static_cast<double>(rows[i] * layer.out.width * layer.out.pixel_size());
    }
    return windows + largest_work;
  }

  [[nodiscard]] Index smallest_tile() const {
    const Index granule_pixels = last().traits().row_granule * last().layer().out.width;
    return std::min(ceil_div(last().traits().least_pixels, granule_pixels), granules_);
  }

  [[nodiscard]] Index largest_tile() const {
    const double budget = 0.55 * static_cast<double>(l2_cache_bytes());
    if (footprint(granules_) <= budget) return granules_;
    Index fits = smallest_tile();
    for (Index too_many = granules_ + 1; too_many - fits > 1;) {
      const Index middle = (fits + too_many) / 2;
      (footprint(middle) <= budget ? fits : too_many) = middle;
    }
    return fits;
  }

  /// A thread that keeps to its rows finds its input in its own cache, but reads all the weights.
  [[nodiscard]] bool weights_dominate(Index threads) const {
    const Layer& layer = last().layer();
    const Index image_bytes =
        layer.in.pixels() * layer.in.pixel_size() + layer.out.pixels() * layer.out.pixel_size();
    const bool is_starved = 2 * layer.out.pixels() < threads * last().traits().least_pixels;
    return last().traits().weight_bytes > (is_starved ? 1 : 6) * image_bytes;
  }

  /// Threads start on images, then channels where the weights dominate, then bands of rows.
  void divide_among_threads(const Lowering& lowering) {
    const double all_cycles = cycles();
    const Index threads = lowering.threads_for(all_cycles);
    const Index wanted = batches() % threads == 0 || batches() >= 4 * threads ? 1 : threads;
    if (links_.size() == 1) {
      const Index units = std::ssize(last().traits().units);
      const bool is_even = units % wanted == 0 || units >= 4 * wanted;
      channel_parts_ = std::min(
          weights_dominate(wanted) && is_even ? wanted : ceil_div(wanted, granules_), units);
      if (threads > 1 && last().traits().takes_units)
        unit_pieces_ = ceil_div(units, channel_parts_);
    }
    const Index bands = std::min(ceil_div(wanted, channel_parts_), granules_);
    const Index band = ceil_div(granules_, bands);
    Index tiles_per_band = ceil_div(band, largest_tile());
    if (threads > 1 && last().most_input_rows(1) < last().layer().in.height) {
      const Index wanted_each = lowering.parts_for(all_cycles) / threads;
      const Index others = ceil_div(channel_parts_ * batches() * bands * unit_pieces_, threads);
      tiles_per_band =
          std::max(tiles_per_band, std::min(wanted_each / others, band / smallest_tile()));
    }
    tiles_ = std::min(bands * tiles_per_band, granules_);
    const double each = std::max(all_cycles, 1.0) / static_cast<double>(pieces());
    // Whoever takes over units prepares their input again, which costs about as much as one.
    const auto worth_taking = static_cast<std::size_t>(std::ceil(kLeastCyclesPerThread / each));
    sharing_ = {static_cast<std::size_t>(std::min(threads, pieces())),
                worth_taking + (unit_pieces_ > 1 ? 1 : 0)};
  }

  void lay_out_scratch() {
    const std::array<Index, kMostLinks> rows = rows_by_link(ceil_div(granules_, tiles_));
    for (std::size_t i = 0; i < links_.size(); ++i) {
      links_[i].stage->prepare(rows[i]);
      thread_scratch_ = std::max(thread_scratch_, links_[i].stage->scratch_bytes(rows[i]));
    }
    for (std::size_t i = 0; i + 1 < links_.size(); ++i) {
      window_offsets_.push_back(round_up(thread_scratch_, kCacheLine));
      thread_scratch_ =
          window_offsets_.back() + rows[i] * links_[i].stage->layer().out.row_stride();
    }
    thread_scratch_ = round_up(thread_scratch_, kCacheLine);
  }

  /// A small layer takes less time than cutting it up does.
  void run_whole(const RunContext& context) const {
    const auto& [stage, epilogue] = links_.front();
    const Image& out = stage->layer().out;
    std::optional<simd::Extremes> extremes;
    Lookahead ahead;
    const Range units{0, std::ssize(stage->traits().units)};
    TakenUnits taken(units);
    stage->run({context.addresses.front() + *whole_input_offset_,
                context.addresses.back(),
                {0, out.height},
                units,
                0,
                context.scratch,
                context.addresses,
                extremes,
                ahead,
                taken});
    if (epilogue.steps() == 0) return;
    epilogue.run(context.addresses,
                 {context.addresses.back(), out.pitch, {0, out.pixels()}, {0, out.channels}});
  }

  void run_stretch(const RunContext& context, ThreadPool::Stretch& stretch,
                   std::byte* scratch) const {
    const Image& out = last().layer().out;
    const Index granule = last().traits().row_granule;
    std::optional<Pass> pass;
    for (bool goes_on = true; goes_on;) {
      const auto piece = static_cast<Index>(stretch.index());
      const Index tile = piece / unit_pieces_ % tiles_;
      const Index plane = piece / unit_pieces_ / tiles_;
      const Index image = plane % batches();
      Range units = share_of(std::ssize(last().traits().units), plane / batches(), channel_parts_);
      units.begin += piece % unit_pieces_;
      TakenUnits taken(units, unit_pieces_ > 1 ? &stretch : nullptr);
      if (units.size() > 0) {
        if (!pass || tile == 0) pass.emplace(context, scratch, image);
        const Range part = share_of(granules_, tile, tiles_);
        const Range rows{part.begin * granule, std::min(part.end * granule, out.height)};
        if (looks_ahead_) look_ahead(*pass, rows);
        produce(*pass, links_.size() - 1, rows, units, taken,
                context.addresses.back() + (image * out.height + rows.begin) * out.row_stride());
      }
      goes_on = !taken.has_stretch_ended() && stretch.advance();
    }
  }

  /// Lists what the last link's epilogue reads for these rows, and what the next rows touch.
  void look_ahead(Pass& pass, Range rows) const {
    const std::span<std::byte* const> addresses = pass.context.addresses;
    const auto add = [&](const std::byte* data, Index bytes) { pass.ahead.add(data, bytes); };
    const auto pixels_of = [&](const Image& image, Range some) {
      const Index above = pass.image * image.height;
      return Range{(above + some.begin) * image.width, (above + some.end) * image.width};
    };
    const auto add_rows = [&](const std::byte* data, const Image& image, Range some) {
      add(data + pixels_of(image, some).begin * image.pitch, some.size() * image.row_stride());
    };
    const Image& out = last().layer().out;
    pass.ahead.clear();
    links_.back().epilogue.for_each_operand(addresses, pixels_of(out, rows), add);
    Range next{rows.end, std::min(rows.end + rows.size(), out.height)};
    if (next.size() == 0) return;
    add_rows(addresses.back(), out, next);
    for (std::size_t i = links_.size(); i-- > 0;) {
      const Link& link = links_[i];
      if (i + 1 < links_.size())
        link.epilogue.for_each_operand(addresses, pixels_of(link.stage->layer().out, next), add);
      rows = link.stage->input_rows(rows);
      next = {rows.end, link.stage->input_rows(next).end};
    }
    add_rows(addresses.front(), links_.front().stage->layer().in, next);
  }

  /// Makes a link's window hold these rows, and computes those that it lacks.
  const std::byte* slide_window(Pass& pass, std::size_t index, Range rows) const {
    std::byte* window = pass.scratch + window_offsets_[index];
    const Index stride = links_[index].stage->layer().out.row_stride();
    const Range held = std::exchange(pass.held.at(index), rows);
    const Index kept = std::max<Index>(held.end - rows.begin, 0);
    if (kept > 0) std::memmove(window, window + (rows.begin - held.begin) * stride, kept * stride);
    const Range units{0, std::ssize(links_[index].stage->traits().units)};
    TakenUnits all(units);
    produce(pass, index, {rows.begin + kept, rows.end}, units, all, window + kept * stride);
    return window;
  }

  void produce(Pass& pass, std::size_t index, Range rows, Range units, TakenUnits& taken,
               std::byte* out) const {
    if (rows.size() <= 0) return;
    const auto& [stage, epilogue] = links_[index];
    const Layer& layer = stage->layer();
    const Range needed = stage->input_rows(rows);
    const std::byte* in =
        index > 0 ? slide_window(pass, index - 1, needed)
                  : pass.context.addresses[0] +
                        (pass.image * layer.in.height + needed.begin) * layer.in.row_stride();
    const Index first_pixel = (pass.image * layer.out.height + rows.begin) * layer.out.width;
    stage->run({in, out, rows, units, first_pixel, pass.scratch, pass.context.addresses,
                pass.extremes, pass.ahead, taken});
    epilogue.run(pass.context.addresses,
                 {out,
                  layer.out.pitch,
                  {first_pixel, first_pixel + rows.size() * layer.out.width},
                  stage->channels_of(taken.so_far())});
  }

  std::vector<Link> links_;
  Index granules_;
  bool looks_ahead_ = false;
  Index channel_parts_ = 1;
  Index tiles_ = 1;  ///< Of one image.
  /// 1 if a channel part's units go together.
  Index unit_pieces_ = 1;
  ThreadPool::Sharing sharing_{};
  std::vector<Index> window_offsets_;
  Index thread_scratch_ = 0;
  Index scratch_threads_;
  /// Set if there is one stage, and it runs in one piece.
  std::optional<Index> whole_input_offset_;
};

}  // namespace

std::unique_ptr<const Kernel> make_pipeline(const Lowering& lowering, std::vector<Link> links) {
  return std::make_unique<Pipeline>(lowering, std::move(links));
}

}  // namespace neurun::core::cpu
