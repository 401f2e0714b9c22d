"""Labelled data sets in COCO, VOC, YOLO, CUB and UEC layout."""
