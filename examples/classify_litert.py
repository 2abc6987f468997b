"""A program for LiteRT. To run it on neurun: python -m neurun classify_litert.py MODEL PICTURE"""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
(pixels,) = interpreter.get_input_details()
(scores,) = interpreter.get_output_details()

_, height, width, channels = pixels["shape"]
picture = Image.open(sys.argv[2]).convert("L" if channels == 1 else "RGB").resize((width, height))
interpreter.set_tensor(pixels["index"], np.asarray(picture).reshape(pixels["shape"]))
interpreter.invoke()
print("class", interpreter.get_tensor(scores["index"]).argmax())
