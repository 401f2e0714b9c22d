"""The same place under another light, so that a network does not learn one day's."""

import cv2
import numpy as np

from zoomscout.boxes import Pixels

CONTRASTS, BRIGHTNESSES, TINT = (0.6, 1.5), (0.7, 1.3), 0.07


def weathered(pixels: Pixels, random: np.random.Generator) -> Pixels:
    mean = np.array(cv2.mean(pixels)[:3])
    contrast = np.exp(random.uniform(*np.log(CONTRASTS)))
    lit = mean * random.uniform(*BRIGHTNESSES) * random.uniform(1 - TINT, 1 + TINT, 3)
    change = np.c_[np.eye(3) * contrast, lit - mean * contrast]
    return np.asarray(cv2.transform(pixels, change), np.uint8)
