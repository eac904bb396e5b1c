"""Small labelled sets on disk, in each format."""

import io
import json

import cv2
import numpy as np
from PIL import Image

from tests.support import soil

WIDTH, HEIGHT = 80, 40
CROP_BOX, WEED_BOX = (8, 4, 24, 20), (40, 20, 72, 36)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix.lower(), content)[1].tobytes()
    elif isinstance(content, dict):
        content = json.dumps(content, indent=1)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def photo(path):
    return write(path, soil(HEIGHT, WIDTH))


def mask(crop=1, weed=2, background=0, boxes=(CROP_BOX, WEED_BOX), shape=(HEIGHT, WIDTH)):
    pixels = np.full((*shape, *np.shape(background)), background, np.uint8)
    for (x1, y1, x2, y2), value in zip(boxes, (crop, weed), strict=True):
        pixels[y1:y2, x1:x2] = value
    return pixels


def outline(box):
    x1, y1, x2, y2 = box
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def coco(file_name="a.jpg", names=("crop", "weed")):
    annotations = [
        {
            "id": number,
            "image_id": 7,
            "category_id": number,
            "bbox": [box[0], box[1], box[2] - box[0], box[3] - box[1]],
            "segmentation": [outline(box)],
        }
        for number, box in enumerate((CROP_BOX, WEED_BOX), 1)
    ]
    return {
        "images": [{"id": 7, "file_name": file_name, "width": WIDTH, "height": HEIGHT}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
        "annotations": annotations,
    }


def voc(*objects, size=(WIDTH, HEIGHT)):
    lines = ["<annotation>", f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"]
    for name, (x1, y1, x2, y2), *extra in objects or (("crop", CROP_BOX), ("weed", WEED_BOX)):
        box = f"<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox>"
        lines.append(f"<object><name>{name}</name>{''.join(extra)}{box}</object>")
    return "\n".join([*lines, "</annotation>"])


def labelme(kind="polygon"):
    shapes = []
    for name, box in (("crop", CROP_BOX), ("weed", WEED_BOX)):
        points = np.reshape(outline(box) if kind == "polygon" else box[2:] + box[:2], (-1, 2)).tolist()
        shapes.append({"label": name, "points": points, "shape_type": kind})
    return {"shapes": shapes, "imagePath": "..\\old\\a.jpg", "imageWidth": WIDTH, "imageHeight": HEIGHT}


def paletted(pixels, *colours):
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.putpalette([value for colour in colours for value in colour])
    picture.save(file, "PNG")
    return file.getvalue()


YOLO_BOXES = "0 0.2 0.3 0.2 0.4\n1 0.7 0.7 0.4 0.4\n"
# A fifth corner on one side, since rows that all have four are rotated boxes.
YOLO_POLYGONS = "0 0.1 0.1 0.2 0.1 0.3 0.1 0.3 0.5 0.1 0.5\n1 0.5 0.5 0.7 0.5 0.9 0.5 0.9 0.9 0.5 0.9\n"
YOLO_CORNERS = "0 0.1 0.1 0.3 0.1 0.3 0.5 0.1 0.5\n1 0.7 0.5 0.9 0.7 0.7 0.9 0.5 0.7\n"
COLOURS = mask((0, 255, 0), (0, 0, 255), (0, 0, 0))
ROBOFLOW_CSV = "Pixel Value, Class\n0, background\n1, crop\n2, weed\n"
NAMES_YAML = "names: [crop, weed]\n"
CSV = "8,4,24,20,0,16,12\n40,20,72,36,1,56,28\n"

# Each holds one photo with one crop plant and one weed. None stands for the photo.
LAYOUTS = {
    "index masks": {"images/a.jpg": None, "masks/a.png": mask()},
    "colour masks": {"images/a.jpg": None, "masks/a.png": COLOURS},
    "named masks": {
        "images/a.jpg": None,
        "masks/a.png": mask((9, 9, 9), (3, 2, 1), (255, 255, 255)),
        "classes.toml": '[soil]\nsoil = 255\n[crop]\ncrop = [8, 9]\n[weed]\nweed = "#010203"\n',
    },
    "CVAT masks": {
        "JPEGImages/a.jpg": None,
        "SegmentationClass/a.png": mask((0, 0, 255), (0, 255, 0), (0, 0, 0)),
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncrop:255,0,0::\nweed:0,255,0::\n",
    },
    "YOLO boxes": {"images/a.jpg": None, "labels/a.txt": YOLO_BOXES, "data.yaml": f"val: images\n{NAMES_YAML}"},
    "YOLO polygons": {"images/val/a.jpg": None, "labels/val/a.txt": YOLO_POLYGONS, "data.yaml": NAMES_YAML},
    "Roboflow": {
        "valid/images/a.jpg": None,
        "valid/labels/a.txt": YOLO_BOXES,
        "data.yaml": "val: ../valid/images\ntest: ../test/images\nnc: 2\nnames: ['crop', 'weed']\n",
    },
    "YOLO list": {
        "images/a.jpg": None,
        "labels/a.txt": YOLO_BOXES,
        "val.txt": ".\\images\\a.jpg\n",
        "data.yaml": "path: D:\\gone\nval: val.txt\nnames:\n  1: weed\n  0: crop\n",
    },
    "LabelImg YOLO": {"a.jpg": None, "a.txt": YOLO_BOXES, "classes.txt": "crop\nweed\n"},
    "COCO": {"a.jpg": None, "_annotations.coco.json": coco()},
    "COCO 2017": {"val2017/a.jpg": None, "train2017/a.jpg": None, "annotations/instances_val2017.json": coco()},
    "LabelImg VOC": {"a.jpg": None, "a.xml": voc()},
    "VOC": {"JPEGImages/a.jpg": None, "Annotations/a.xml": voc(), "ImageSets/Main/val.txt": "a\n"},
    "Weed-AI VOC": {"images/a.jpg": None, "voc/a.xml": voc()},
    "Roboflow masks": {"train/a.jpg": None, "train/a_mask.png": mask(), "train/_classes.csv": ROBOFLOW_CSV},
    "named YAML": {
        "images/a.jpg": None,
        "labels/a.txt": YOLO_BOXES,
        "weeds.yaml": f"train: images\n{NAMES_YAML}",
        "hyp.yaml": "lr0: 0.01\n",
    },
    "rotated boxes": {"images/a.jpg": None, "labels/a.txt": YOLO_CORNERS, "data.yaml": NAMES_YAML},
    "CVAT YOLO": {
        "obj_train_data/a.jpg": None,
        "obj_train_data/a.txt": YOLO_BOXES,
        "obj.names": "crop\nweed\n",
        "train.txt": "data/obj_train_data/a.jpg\n",
    },
    "CVAT Ultralytics list": {
        "images/train/a.jpg": None,
        "labels/train/a.txt": YOLO_BOXES,
        "train.txt": "data/images/train/a.jpg\n",
        "data.yaml": f"path: .\ntrain: train.txt\n{NAMES_YAML}",
    },
    "Label Studio YOLO": {
        "images/a.jpg": None,
        "labels/a.txt": YOLO_BOXES,
        "classes.txt": "crop\nweed\n",
        "notes.json": json.dumps({"categories": [{"id": 1, "name": "weed"}, {"id": 0, "name": "crop"}]}),
    },
    "LabelMe": {"a.jpg": None, "a.json": json.dumps(labelme())},
    "LabelMe boxes": {"images/a.jpg": None, "labels/a.json": labelme("rectangle")},
    "labelme2voc": {
        "JPEGImages/a.jpg": None,
        "SegmentationClassPNG/a.png": paletted(mask(), (0, 0, 0), (128, 0, 0), (0, 128, 0)),
        "SegmentationClassVisualization/a.jpg": None,
        "class_names.txt": "_background_\ncrop\nweed\n",
    },
    "CWFID": {
        "images/001_image.png": None,
        "annotations/001_annotation.png": COLOURS,
        "annotations/001_annotation.yaml": "filename: 001_image.png\nannotation: []\n",
        "masks/001_mask.png": mask(0, 0, 255),
    },
    "PhenoBench": {
        "val/images/a.png": None,
        "val/semantics/a.png": mask(3, 4),
        "val/plant_instances/a.png": mask(2, 1),
        "val/leaf_visibility/a.png": mask(255, 255),
    },
    "Sugar Beets": {
        "CKA_160523/images/rgb/a.png": None,
        "CKA_160523/images/nir/a.png": None,
        "CKA_160523/annotations/dlp/colorCleaned/a.png": COLOURS,
        "CKA_160523/annotations/dlp/iMapCleaned/a.png": mask(2, 1),
    },
    "CropAndWeed": {
        "images/a.jpg": None,
        "bboxes/CropOrWeed2/a.csv": CSV,
        "labelIds/CropOrWeed2/a.png": mask(0, 1, 2),
    },
}


def make(root, files):
    for name, content in files.items():
        photo(root / name) if content is None else write(root / name, content)
    return root
