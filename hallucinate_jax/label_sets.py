"""Class names, by id, of well-known label sets, and colours for classes."""

import colorsys
import difflib
from collections.abc import Sequence

import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import UNKNOWN

# CamVid (Brostow, Fauqueur and Cipolla) in SegNet's 11 classes.
_STREET_COLOURS = {
    "sky": (150, 200, 240),
    "building": (120, 110, 105),
    "pole": (225, 225, 215),
    "road": (128, 64, 128),
    "pavement": (230, 150, 200),
    "tree": (95, 150, 60),
    "sign": (250, 210, 40),
    "fence": (190, 150, 110),
    "car": (30, 50, 160),
    "pedestrian": (225, 30, 55),
    "bicyclist": (255, 130, 30),
}
STREET = tuple(_STREET_COLOURS)

# COCO-Stuff (Caesar, Uijlings and Ferrari): COCO's 91 things, then 91 kinds of stuff.
_COCO_STUFF = """
person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
street sign, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear,
zebra, giraffe, hat, backpack, umbrella, shoe, eye glasses, handbag, tie, suitcase, frisbee, skis,
snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket,
bottle, plate, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli,
carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, mirror, dining table, window,
desk, toilet, door, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink,
refrigerator, blender, book, clock, vase, scissors, teddy bear, hair drier, toothbrush, hair brush,
banner, blanket, branch, bridge, building-other, bush, cabinet, cage, cardboard, carpet,
ceiling-other, ceiling-tile, cloth, clothes, clouds, counter, cupboard, curtain, desk-stuff, dirt,
door-stuff, fence, floor-marble, floor-other, floor-stone, floor-tile, floor-wood, flower, fog,
food-other, fruit, furniture-other, grass, gravel, ground-other, hill, house, leaves, light, mat,
metal, mirror-stuff, moss, mountain, mud, napkin, net, paper, pavement, pillow, plant-other,
plastic, platform, playingfield, railing, railroad, river, road, rock, roof, rug, salad, sand, sea,
shelf, sky-other, skyscraper, snow, solid-other, stairs, stone, straw, structural-other, table,
tent, textile-other, towel, tree, vegetable, wall-brick, wall-concrete, wall-other, wall-panel,
wall-stone, wall-tile, wall-wood, water-other, waterdrops, window-blind, window-other, wood
"""
COCO_STUFF = tuple(name.strip() for name in _COCO_STUFF.split(","))

_GOLDEN_RATIO = 0.618034


def class_names(classes: Sequence[str]) -> tuple[str, ...]:
    """The names in a `data.classes` field, where a lone number stands for so many classes.

    >>> class_names(["3"])
    ('0', '1', '2')
    """
    if len(classes) == 1 and classes[0].isdecimal() and int(classes[0]) <= UNKNOWN:
        classes = [str(label) for label in range(int(classes[0]))]
    if not 2 <= len(set(classes)) == len(classes) <= UNKNOWN:
        raise InputError(f"data.classes: give 2 to {UNKNOWN} different names, or their number")
    return tuple(classes)


def class_ids(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The id of each name among `classes`."""
    names = [names] if isinstance(names, str) else names
    for name in set(names) - set(classes):
        closest = difflib.get_close_matches(str(name), classes, n=12, cutoff=0)
        raise InputError(f"{name!r} is not a class; the closest names are {', '.join(closest)}")
    return [classes.index(name) for name in names]


def palette(classes: Sequence[str]) -> np.ndarray:
    """A colour for each grid value: [256, 3]."""
    colours = np.zeros((256, 3), np.uint8)
    if len(classes) == 2:
        colours[[0, 1, UNKNOWN]] = (38, 50, 66), (246, 243, 234), (140, 160, 205)
        return colours
    for label, name in enumerate(classes):
        # Three cycles of unrelated lengths, so that close hues differ in shade.
        hue = label * _GOLDEN_RATIO % 1
        saturation, value = 0.3 + 0.16 * (label * 2 % 5), 250 - 22 * (label * 3 % 7)
        colours[label] = _STREET_COLOURS.get(name, colorsys.hsv_to_rgb(hue, saturation, value))
    return colours
