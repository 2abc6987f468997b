// The operators of one kind of model: detection, audio and text.
#include <array>

#include "base/error.h"
#include "import/tflite/mappings/mappings.h"
#include "ops/audio/spectrum.h"
#include "ops/detection/postprocess.h"
#include "ops/detection/suppression.h"
#include "ops/lookup/embedding.h"
#include "ops/lookup/text_features.h"

namespace neurun::core::tflite {
namespace {

void import_detection(OperatorImport& op) {
  const FlexOptions& options = op.flex_options();
  const auto real = [&](const char* key) { return static_cast<float>(options.real(key)); };
  ops::DetectionPostProcess detect{
      .scales = {real("y_scale"), real("x_scale"), real("h_scale"), real("w_scale")},
      .classes = options.integer("num_classes"),
      .score_threshold = real("nms_score_threshold"),
      .overlap_threshold = real("nms_iou_threshold"),
      .limit = options.integer("max_detections"),
      .classes_per_box = options.integer("max_classes_per_detection"),
      .group_by_box = true};
  const std::int32_t limit_per_class = options.integer("detections_per_class", 100);
  if (options.flag("use_regular_nms")) detect.limit_per_class = limit_per_class;
  const auto output = [&](std::size_t index) { return op.output_as(index, DType::kFloat32); };
  op.emit(detect, {op.input(1), op.input(0), op.input(2)},
          {output(2), output(0), output(1), output(3)});
}

template <bool kWithScores>
void import_suppression(OperatorImport& op) {
  op.emit(ops::NonMaxSuppression{}, op.inputs(),
          {op.output_as(0, DType::kInt32),
           kWithScores ? op.output_as(1, DType::kFloat32) : op.temporary({DType::kFloat32}),
           op.output_as(kWithScores ? 2 : 1, DType::kInt32)});
}

void import_rfft(OperatorImport& op) {
  op.emit(ops::Rfft2D{}, op.inputs(), {op.output_as(0, DType::kComplex64)});
}

void import_spectrogram(OperatorImport& op) {
  const FlexOptions& options = op.flex_options();
  op.emit(ops::Spectrogram{.window = options.integer("window_size"),
                           .stride = options.integer("stride"),
                           .squared = options.flag("magnitude_squared")});
}

void import_mfcc(OperatorImport& op) {
  const FlexOptions& options = op.flex_options();
  // The format has whole hertz, even where a converter stored a fraction.
  const auto hertz = [&](const char* key) { return static_cast<float>(options.integer(key)); };
  op.emit(ops::Mfcc{.lowest_frequency = hertz("lower_frequency_limit"),
                    .highest_frequency = hertz("upper_frequency_limit"),
                    .bands = options.integer("filterbank_channel_count"),
                    .coefficients = options.integer("dct_coefficient_count")});
}

void import_embedding(OperatorImport& op) {
  const bool is_hybrid = is_float(op.output_type().dtype);
  op.emit(ops::Embedding{}, {op.input(0), is_hybrid ? op.hybrid_weights(1) : op.input(1)});
}

void import_sparse_embedding(OperatorImport& op) {
  const std::uint8_t combiner = op.options(Options::kEmbeddingLookupSparse).choice(0);
  require(combiner <= static_cast<std::uint8_t>(ops::Combiner::kSqrtN),
          "the combiner numbered {} is unknown", combiner);
  op.emit(ops::SparseEmbedding{static_cast<ops::Combiner>(combiner)});
}

void import_lsh(OperatorImport& op) {
  enum Kind : std::uint8_t { kSparse = 1, kDense };
  const std::uint8_t kind = op.options(Options::kLshProjection).choice(0);
  require(kind == kSparse || kind == kDense, "the projection numbered {} is unknown", kind);
  op.emit(ops::LshProjection{kind == kDense ? ops::LshKind::kBits : ops::LshKind::kOffsetBuckets});
}

void import_skip_gram(OperatorImport& op) {
  enum Slot : std::uint8_t { kWords, kMaxSkip, kShorterToo };
  const Table options = op.options(Options::kSkipGram);
  op.emit(ops::SkipGram{.words = options.integer(kWords),
                        .max_skip = options.integer(kMaxSkip),
                        .shorter_too = options.flag(kShorterToo)});
}

constexpr std::array kTaskMappings = {
    Mapping{"AudioSpectrogram", import_spectrogram, /*custom=*/true},
    Mapping{"EMBEDDING_LOOKUP", import_embedding},
    Mapping{"EMBEDDING_LOOKUP_SPARSE", import_sparse_embedding},
    Mapping{"HASHTABLE_LOOKUP", as_is<ops::SortedLookup>},
    Mapping{"LSH_PROJECTION", import_lsh},
    Mapping{"Mfcc", import_mfcc, /*custom=*/true},
    Mapping{"NON_MAX_SUPPRESSION_V4", import_suppression</*kWithScores=*/false>},
    Mapping{"NON_MAX_SUPPRESSION_V5", import_suppression</*kWithScores=*/true>},
    Mapping{"RFFT2D", import_rfft},
    Mapping{"SKIP_GRAM", import_skip_gram},
    Mapping{"TFLite_Detection_PostProcess", import_detection, /*custom=*/true},
};

}  // namespace

std::span<const Mapping> task_mappings() { return kTaskMappings; }

}  // namespace neurun::core::tflite
