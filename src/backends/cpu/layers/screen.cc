#include "backends/cpu/layers/screen.h"

#include <bit>
#include <cstring>
#include <limits>

#include "base/rounding.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kScreenedWord = 4;
constexpr Index kWordsPerMark = 8;
/// After each part of the scratch, for loops that touch whole vectors.
constexpr Index kScreenSlack = 64;

/// Calls visit(index) for each bit of a run that is set. False as soon as a visit is.
bool for_each_set_bit(const std::uint8_t* bits, Index first, Index count, auto visit) {
  constexpr Index kAtOnce = 56;
  for (Index done = 0; done < count; done += kAtOnce) {
    const auto start = static_cast<std::size_t>(first + done);
    std::uint64_t some = 0;
    std::memcpy(&some, bits + start / 8, sizeof some);
    some = some >> start % 8 & ((std::uint64_t{1} << std::min(count - done, kAtOnce)) - 1);
    for (; some != 0; some &= some - 1) {
      if (!visit(done + std::countr_zero(some))) return false;
    }
  }
  return true;
}

}  // namespace

/// The bytes to screen, as pieces that have one zero point each.
class Screen::Band {
 public:
  Band(const Screen& screen, const simd::GemmRows& rows, Index size,
       std::span<const simd::StepMeaning> meanings)
      : screen_(screen), rows_(rows), meanings_(meanings), piece_size_(size / pieces()) {}

  [[nodiscard]] Index pieces() const { return std::ssize(meanings_); }
  [[nodiscard]] Index start(Index piece) const { return piece * piece_size_; }
  [[nodiscard]] simd::ScreenInput input(Index piece) const {
    return {rows_.data + start(piece), piece_size_, screen_.flip_, shift(piece)};
  }

  /// Returns how many there are, or nothing if they are too many.
  std::optional<Index> list_large_words(const std::uint8_t* failed, std::uint16_t* row_slots,
                                        std::span<simd::LargeWord> words) const {
    const simd::GemmRows rows = rows_;  // A copy, which no store can change.
    const std::uint8_t flip = screen_.flip_;
    const bool shifts_by_row = pieces() > 1;
    const int first_shift = shift(0);
    std::size_t count = 0;
    std::uint16_t last_slot = 0;
    const auto add = [&](Index row, Index step, Index word) {
      if (count == words.size()) return false;
      const int less = shifts_by_row ? shift(row) : first_shift;
      const auto value = [&](Index byte) {
        const auto stored = static_cast<std::uint8_t>(rows.data[word * kScreenedWord + byte]);
        return static_cast<std::int16_t>((stored ^ flip) - less);
      };
      const std::uint16_t from = row_slots[row];
      last_slot += from == 0 ? 1 : 0;
      row_slots[row] = last_slot;
      words[count++] = {value(0), value(2), value(1), value(3), static_cast<std::int32_t>(step),
                        from,     last_slot};
      return true;
    };
    const Index run = rows.run / kScreenedWord;
    bool fits = true;
    if (rows.segment_count == 1 && rows.row_offsets == nullptr && rows.row_stride == rows.run) {
      fits = for_each_set_bit(failed, 0, rows.count * run,
                              [&](Index word) { return add(word / run, word % run, word); });
    } else {
      for (Index row = 0; fits && row < rows.count; ++row) {
        const Index at =
            rows.row_offsets != nullptr ? rows.row_offsets[row] : row * rows.row_stride;
        for (Index segment = 0; fits && segment < rows.segment_count; ++segment) {
          const Index first = (at + rows.segments[segment]) / kScreenedWord;
          fits = for_each_set_bit(failed, first, run,
                                  [&](Index i) { return add(row, segment * run + i, first + i); });
        }
      }
    }
    return fits ? std::optional<Index>(count) : std::nullopt;
  }

 private:
  [[nodiscard]] std::uint8_t shift(Index piece) const {
    const std::int32_t zero_point = meanings_[piece].zero_point;
    return static_cast<std::uint8_t>(zero_point + screen_.flip_ - screen_.moved(zero_point));
  }

  const Screen& screen_;
  const simd::GemmRows& rows_;
  std::span<const simd::StepMeaning> meanings_;
  Index piece_size_;
};

bool Screen::suits(const simd::Kernels& kernels, const Layer& layer, Index groups) {
  const Index depth = layer.taps() * layer.in.channels;
  return kernels.screen != nullptr && groups == 1 && layer.in.channels % kScreenedWord == 0 &&
         layer.out.channels > kernels.lanes && layer.taps() * layer.out.channels >= 24 &&
         depth >= 16 && depth <= std::numeric_limits<std::int32_t>::max();
}

Screen::Screen(const simd::Kernels& kernels, const Layer& layer, DType dtype)
    : loops_(*kernels.screen),
      flip_(flip_to_unsigned(dtype)),
      columns_(layer.out.channels),
      slot_size_(kernels.most_panel_vectors * kernels.lanes * kScreenedWord),
      has_window_(layer.taps() > 1),
      has_even_words_(layer.in.channels % (2 * kScreenedWord) == 0) {}

Screen::Layout Screen::layout(Index band_size, Index rows) const {
  const auto after = [](Index start, Index size) {
    return round_up(start + size + kScreenSlack, kScreenSlack);
  };
  const Index words = band_size / kScreenedWord;
  Layout at{};
  at.row_slots = sizeof(simd::Screening);
  at.passed = after(at.row_slots, rows * Index{sizeof(std::uint16_t)});
  at.failed = after(at.passed, band_size);
  at.large_words = after(at.failed, words / kWordsPerMark);
  // Under a window, a word is listed for each row that reads it.
  at.most_large_words = std::min<Index>(has_window_ ? words / 3 : words / 6, UINT16_MAX);
  const Index listed = after(at.large_words, at.most_large_words * Index{sizeof(simd::LargeWord)});
  at.slots = std::max(listed, after(at.failed, band_size));
  at.end = after(at.slots, (std::min(rows, at.most_large_words) + 1) * slot_size_);
  return at;
}

simd::ShortSums Screen::choose(const Band& band) const {
  constexpr Index kStride = 13;  // Few layers have a multiple of so many vectors of channels.
  simd::ScreenSample sample;
  for (Index piece = 0; piece < band.pieces(); piece += 4) {
    loops_.sample(band.input(piece), band.pieces() > 1 ? 3 : kStride, sample);
  }
  // Tenths of a cycle for one word and 16 columns, and for listing a word that fails.
  const auto cost = [&](Index each, Index failing) {
    return columns_ * (each * sample.words + 45 * failing) + Index{16} * 120 * failing;
  };
  const Index widened = cost(28, 0);
  const Index alone = cost(21, sample.failing_alone);
  if (has_even_words_ && cost(19, sample.failing_in_twos) < std::min(widened, alone))
    return simd::ShortSums::kHalvesOfTwoWords;
  return alone < widened ? simd::ShortSums::kHalves : simd::ShortSums::kNone;
}

simd::GemmRows Screen::apply(const simd::GemmRows& rows, Index band_size,
                             std::span<const simd::StepMeaning> meanings,
                             std::byte* scratch) const {
  const Band band(*this, rows, band_size, meanings);
  const Layout at = layout(band_size, rows.count);
  auto* row_slots = reinterpret_cast<std::uint16_t*>(scratch + at.row_slots);
  auto* failed = reinterpret_cast<std::uint8_t*>(scratch + at.failed);
  auto* large_words = reinterpret_cast<simd::LargeWord*>(scratch + at.large_words);
  std::byte* passed = scratch + at.passed;

  const simd::ShortSums short_sums = choose(band);
  std::optional<Index> listed;
  if (short_sums != simd::ShortSums::kNone) {
    for (Index piece = 0; piece < band.pieces(); ++piece) {
      loops_.screen(band.input(piece), short_sums, passed + band.start(piece),
                    failed + band.start(piece) / kScreenedWord / kWordsPerMark);
    }
    std::fill_n(row_slots, rows.count, 0);
    listed = band.list_large_words(failed, row_slots,
                                   {large_words, static_cast<std::size_t>(at.most_large_words)});
  }
  if (!listed) {
    for (Index piece = 0; piece < band.pieces(); ++piece) {
      loops_.widen(band.input(piece), passed + band.start(piece),
                   scratch + at.failed + band.start(piece));
    }
    std::fill_n(row_slots, rows.count, 0);
  }
  simd::GemmRows screened = rows;
  screened.data = passed;
  screened.screening = new (scratch) simd::Screening{listed ? short_sums : simd::ShortSums::kNone,
                                                     at.failed - at.passed,
                                                     large_words,
                                                     listed.value_or(0),
                                                     row_slots,
                                                     scratch + at.slots};
  return screened;
}

}  // namespace neurun::core::cpu
