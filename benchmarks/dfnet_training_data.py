"""Lay out the stills that the shipped weights were trained on, for `rgbt-tracker train --stills`.

    python benchmarks/dfnet_training_data.py ROADSCENE HIT_UAV OUTPUT

HIT-UAV's boxes are its authors'. RoadScene has none, so its boxes are model-labelled by DETR.
"""

import argparse
import csv
import shutil
from pathlib import Path
from xml.etree import ElementTree

import cv2
from tqdm import tqdm

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.training.detr import Detr

SMALLEST_AREA = 300  # px²
PERSON = 1  # COCO's class
PERSON_REPEATS = 3  # people change shape, so they teach the box head most


def hit_uav(root):
    """One image in six, since neighbours are frames of one flight, with its two largest objects."""
    for file in sorted((root / "normal_xml" / "Annotations").glob("*.xml"))[::6]:
        boxes = []
        for item in ElementTree.parse(file).iter("object"):
            x, y, right, bottom = (
                float(item.findtext(f"bndbox/{k}")) for k in ("xmin", "ymin", "xmax", "ymax")
            )
            if item.findtext("name") != "DontCare" and (right - x) * (bottom - y) >= SMALLEST_AREA:
                boxes.append((x, y, right - x, bottom - y))
        largest = sorted(boxes, key=lambda box: -box[2] * box[3])[:2]
        yield {"infrared": root / "normal_xml" / "JPEGImages" / f"{file.stem}.jpg"}, largest


def roadscene(root):
    detect = Detr()
    for file in tqdm(sorted((root / "cropinfrared").glob("*.jpg")), mininterval=10):
        images = {"infrared": file, "visible": root / "crop_LR_visible" / file.name}
        boxes = []
        for image in images.values():
            for kind, box in detect(cv2.imread(str(image))[..., ::-1]):
                if box.size.prod() >= SMALLEST_AREA and all(iou(box, other) < 0.3 for other in boxes):
                    boxes += [[round(x, 1) for x in box]] * (PERSON_REPEATS if kind == PERSON else 1)
        yield images, boxes


def lay_out(folder, stills):
    rows = [("frame", "x", "y", "w", "h")]
    for frame, (images, boxes) in enumerate(stills):
        for camera, image in images.items():
            (folder / camera).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(image, folder / camera / f"{frame:05}.jpg")
        rows += [(frame, *box) for box in boxes]
    with (folder / "boxes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("roadscene", "hit_uav", "output"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    lay_out(arguments.output / "hit_uav", hit_uav(arguments.hit_uav))
    lay_out(arguments.output / "roadscene", roadscene(arguments.roadscene))
