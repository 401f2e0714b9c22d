"""Labelled data sets in COCO, VOC and YOLO layout."""
