"""Write down up to 30 s of speech: transcribe.py FOLDER SPEECH.wav [LANGUAGE].

    optimum-cli export onnx --model openai/whisper-tiny FOLDER

It passes the cache in and out, as programs for ONNX Runtime do. Needs the extra `text`.
"""

import json
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import neurun.onnxruntime as ort
from neurun.text import load_tokenizer

RATE, SECONDS, WINDOW, HOP = 16000, 30, 400, 160


def read_speech(path: Path) -> NDArray[np.float64]:
    with wave.open(str(path)) as file:
        if (file.getframerate(), file.getsampwidth()) != (RATE, 2):
            sys.exit(f"{path} must have 16-bit samples at {RATE} Hz")
        if file.getnframes() > RATE * SECONDS:
            sys.exit(f"{path} is longer than {SECONDS} s")
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return np.asarray(samples.reshape(-1, file.getnchannels()).mean(1) / 32768)


def log_mel(speech: NDArray[np.float64], bands: int) -> NDArray[np.float32]:
    """Whisper's features. Its mel scale is linear up to 1000 Hz, which is 15 mels."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, bands + 2)[:, None]
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    low, peak, high, hertz = edges[:-2], edges[1:-1], edges[2:], np.fft.rfftfreq(WINDOW, 1 / RATE)
    slopes = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak))
    filters = slopes.clip(0) * 2 / (high - low)

    padded = np.pad(np.pad(speech, (0, RATE * SECONDS - len(speech))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:-1:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10((filters @ power.T).clip(1e-10))
    return np.asarray(levels.clip(levels.max() - 8)[None] / 4 + 1, np.float32)


class Whisper:
    """`decoders` is the merged one, or the one for the prompt and the one for later tokens."""

    def __init__(self, folder: Path, encoder: Any, *decoders: Any) -> None:  # noqa: ANN401
        self.encoder, self.decoders = encoder, decoders
        self.bands = encoder.get_inputs()[0].shape[1]
        self.config = json.loads((folder / "generation_config.json").read_bytes())
        self.tokenizer = load_tokenizer(folder)

    def encode(self, features: NDArray[np.float32]) -> Any:  # noqa: ANN401
        return self.encoder.run(None, {"input_features": features})[0]

    def decode(self, encoded: NDArray[np.float32], language: str = "en") -> list[int]:
        config, decoder = self.config, self.decoders[0]
        prompt = [config["decoder_start_token_id"], config["no_timestamps_token_id"]]
        if config["is_multilingual"]:
            prompt[1:1] = (
                config["lang_to_id"][f"<|{language}|>"],
                config["task_to_id"]["transcribe"],
            )
        known: dict[str, Any] = {"input_ids": np.array([prompt]), "encoder_hidden_states": encoded}
        for past in decoder.get_inputs():
            if past.name.startswith("past"):
                known[past.name] = np.zeros((1, past.shape[1], 0, past.shape[3]), np.float32)
        tokens: list[int] = []
        while len(prompt) + len(tokens) < config["max_length"]:
            known["use_cache_branch"] = np.array([bool(tokens)])
            feed = {each.name: known[each.name] for each in decoder.get_inputs()}
            logits, *cache = decoder.run(None, feed)
            for output, value in zip(decoder.get_outputs()[1:], cache, strict=True):
                # The keys and values of the speech are computed once.
                if not tokens or ".decoder." in output.name:
                    known[output.name.replace("present", "past_key_values")] = value
            scores = logits[0, -1]
            scores[config["suppress_tokens"]] = -np.inf
            scores[[] if tokens else config["begin_suppress_tokens"]] = -np.inf
            if (token := int(scores.argmax())) == config["eos_token_id"]:
                break
            tokens.append(token)
            known["input_ids"], decoder = np.array([[token]]), self.decoders[-1]
        return tokens


if __name__ == "__main__":
    folder, speech = Path(sys.argv[1]), read_speech(Path(sys.argv[2]))
    names = ["encoder_model.onnx", "decoder_model_merged.onnx"]
    whisper = Whisper(folder, *(ort.InferenceSession(folder / name) for name in names))
    tokens = whisper.decode(whisper.encode(log_mel(speech, whisper.bands)), *sys.argv[3:])
    print(whisper.tokenizer.decode(tokens).strip())
