"""Labelled data sets in COCO, VOC, YOLO and UEC layout."""
