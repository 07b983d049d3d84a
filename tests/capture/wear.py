"""What a real camera does to a clean picture, and what stays fixed in its frame."""

import io

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import convolve


def worn(frames, seed=0):
    """Shaken, ever differently exposed, noisy and much compressed, with someone walking through."""
    random = np.random.default_rng(seed)
    for index, frame in enumerate(frames):
        width, height = frame.size
        pixels = np.array(frame.convert("RGB"), np.float32)
        left, across = int(index * width / 37) % (2 * width), width // 9
        figure = np.random.default_rng(seed).uniform(30, 200, (24, 6, 3)).astype(np.uint8)
        figure[12:] = random.uniform(30, 200, (12, 6, 3))  # the legs never look the same twice
        figure = np.asarray(Image.fromarray(figure).resize((across, height // 2), Image.Resampling.BICUBIC))
        place = pixels[height // 3 :][: height // 2, left : left + across]
        place[:] = figure[:, : place.shape[1]]
        pixels = convolve(
            pixels, _streak(random.exponential(width / 400), random.uniform(0, np.pi))[..., None]
        )
        pixels *= np.exp(0.3 * np.sin(index / 3))
        pixels += 3 * random.standard_normal((height, width, 1), np.float32)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(stream := io.BytesIO(), "JPEG", quality=45)
        yield Image.open(stream)


def _streak(length, angle):
    reach = int(length / 2) + 1
    steps = np.linspace(-0.5, 0.5, 50) * length
    edges = np.arange(-reach, reach + 2) - 0.5
    return np.histogram2d(steps * np.sin(angle), steps * np.cos(angle), (edges, edges))[0] / 50


def pole(frame):
    draw, (width, height) = ImageDraw.Draw(frame), frame.size
    draw.rectangle((0, 0.9 * height, width, height), (40, 40, 45))
    for leg in (0.2, 0.53, 0.86):
        corners = np.array([(leg - 0.03, 0.9), (leg, 0.78), (leg + 0.03, 0.9)]) * (width, height)
        draw.polygon(corners.ravel().tolist(), (30, 30, 30))


def bonnet_and_watermark(frame):
    """The bonnet's paint mirrors what lies ahead."""
    width, height = frame.size
    mirrored = frame.crop((0, 0, width, 0.6 * height)).transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    paint = Image.new("RGB", frame.size, (150, 30, 30))
    low = int(0.8 * height)
    paint.paste(mirrored.resize((width, height - low)), (0, low), Image.new("L", (width, height - low), 60))
    shape = Image.new("L", frame.size)
    ImageDraw.Draw(shape).ellipse((-0.2 * width, 0.82 * height, 1.2 * width, 1.5 * height), 255)
    frame.paste(paint, mask=shape)
    place, color = (0.62 * width, 0.3 * height), (255, 255, 255, 170)
    ImageDraw.Draw(frame, "RGBA").text(place, "DashCam 4K", color, font_size=height / 14)
