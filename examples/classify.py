"""Classify a picture with a model that takes bytes: classify.py MODEL PICTURE. Needs Pillow."""

import sys

import numpy as np
from PIL import Image

import neurun

model = neurun.load(sys.argv[1])
_, height, width, channels = model.inputs[0].shape
assert height and width, "the model does not say how large a picture it takes"

picture = Image.open(sys.argv[2]).convert("L" if channels == 1 else "RGB").resize((width, height))
scores = model(np.asarray(picture).reshape(height, width, -1))
print("class", scores.argmax())
