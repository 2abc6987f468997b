"""Train the demo's classifier, and write model.tflite, labels.txt and seven.png beside this file.

Needs `pip install tensorflow-cpu scikit-learn pillow`. README.md credits the data.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import load_digits

HERE = Path(__file__).resolve().parent
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
HELD_OUT = 300


def train(pictures: NDArray[np.float32], digits: NDArray[np.int64]) -> tf.keras.Model:
    layers = tf.keras.layers
    network = tf.keras.Sequential(
        [
            layers.Input((8, 8, 1), name="picture"),
            layers.Rescaling(-1 / 255, offset=1),
            layers.Conv2D(16, 3, padding="same", activation="relu"),
            layers.Conv2D(32, 3, padding="same", activation="relu"),
            layers.MaxPool2D(),
            layers.Reshape((4 * 4 * 32,)),
            layers.Dropout(0.4),
            layers.Dense(len(NAMES), activation="softmax"),
        ]
    )
    network.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(pictures, digits, epochs=30, verbose=0)
    return network


def quantize(network: tf.keras.Model, samples: NDArray[np.float32]) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = tf.uint8
    return bytes(converter.convert())


def main() -> None:
    tf.keras.utils.set_random_seed(1)
    data = load_digits()
    # The data counts ink from 0 to 16. A picture is dark ink on white paper.
    pictures = np.round(255 - data.images[..., None] * (255 / 16)).astype(np.float32)
    seen, unseen = slice(-HELD_OUT), slice(-HELD_OUT, None)

    network = train(pictures[seen], data.target[seen])
    _, accuracy = network.evaluate(pictures[unseen], data.target[unseen], verbose=0)
    print(f"{accuracy:.1%} of {HELD_OUT} held-out digits are right")

    (HERE / "model.tflite").write_bytes(quantize(network, pictures[:200]))
    (HERE / "labels.txt").write_text("".join(f"{name}\n" for name in NAMES))
    seven = pictures[unseen][data.target[unseen] == 7][0, ..., 0].astype(np.uint8)
    Image.fromarray(seven).resize((96, 96), Image.Resampling.NEAREST).save(HERE / "seven.png")


if __name__ == "__main__":
    main()
