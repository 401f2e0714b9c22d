"""A large scene with small subjects, composed from public-domain photos that scikit-image ships.

The photos: Eileen Collins (NASA, public domain); a cameraman (Lav Varshney, CC0); a cat (Stefan
van der Walt, CC0); a cup (Rachel Michetti, CC0); grass (linolafett, CC0).
"""

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from zoomscout.errors import ZoomscoutError

SIZE = 3840, 2160
# The photo, the class of its subject, its longer side and its corner in the scene.
SUBJECTS = (
    ("camera", "person", 70, (420, 380)),
    ("camera", "person", 100, (3010, 1640)),
    ("astronaut", "person", 60, (1890, 1060)),
    ("astronaut", "person", 90, (900, 1750)),
    ("astronaut", "person", 480, (2500, 260)),
    ("chelsea", "cat", 260, (1300, 420)),
    ("coffee", "cup", 150, (3420, 1000)),
)


def compose() -> Image.Image:
    try:
        from skimage import data
    except ImportError as error:
        raise ZoomscoutError("the demo needs its photos: pip install scikit-image") from error

    grass = np.pad(data.grass(), [(0, SIZE[1]), (0, SIZE[0])], "symmetric")[: SIZE[1], : SIZE[0]]
    scene = ImageOps.colorize(Image.fromarray(grass), "#35502a", "#9bb86f")
    scene = scene.filter(ImageFilter.GaussianBlur(1))
    for name, _, side, corner in SUBJECTS:
        photo = Image.fromarray(getattr(data, name)()).convert("RGB")
        scene.paste(ImageOps.contain(photo, (side, side), Image.Resampling.LANCZOS), corner)
    return scene
