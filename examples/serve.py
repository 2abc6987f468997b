"""Serve a picture classifier that takes bytes: serve.py MODEL [PORT]. Needs Flask and Pillow.

curl --data-binary @digits/seven.png localhost:8000/classify
"""

import io
import sys

import flask
import numpy as np
from PIL import Image

import neurun


def create_app(path: str) -> flask.Flask:
    # One model serves every request. Each call takes one thread, and runs without the GIL.
    model = neurun.load(path, threads=1)
    _, height, width, channels = model.inputs[0].shape
    assert height and width, "the model does not say how large a picture it takes"
    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 32 << 20

    @app.post("/classify")
    def classify() -> tuple[dict[str, object], int]:
        try:
            picture = Image.open(io.BytesIO(flask.request.get_data()))
            fitted = picture.convert("L" if channels == 1 else "RGB").resize((width, height))
        except (OSError, Image.DecompressionBombError):
            return {"error": "the body is no usable picture"}, 400
        scores = model(np.asarray(fitted).reshape(height, width, -1))
        return {"class": int(scores.argmax())}, 200

    return app


if __name__ == "__main__":
    create_app(sys.argv[1]).run(port=int(sys.argv[2]) if sys.argv[2:] else 8000, threaded=True)
