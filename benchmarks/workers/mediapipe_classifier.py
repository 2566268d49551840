"""Prints each photo's scores by label, as JSON: mediapipe_classifier.py MODEL.tflite SIZE PHOTO..."""

import json
import sys

import mediapipe as mp
import numpy as np
from PIL import Image

model, size, *photos = sys.argv[1:]
classifier = mp.tasks.vision.ImageClassifier.create_from_model_path(model)
scores = []
for path in photos:
    photo = Image.open(path).convert("RGB").resize((int(size),) * 2, Image.Resampling.BILINEAR)
    result = classifier.classify(mp.Image(mp.ImageFormat.SRGB, np.array(photo)))
    scores.append({category.category_name: category.score for category in result.classifications[0].categories})
classifier.close()
print(json.dumps(scores))
