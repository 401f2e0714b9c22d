"""Labelled data sets in COCO, VOC, YOLO, CVAT, CUB and UEC layout."""
