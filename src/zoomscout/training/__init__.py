"""From labelled boxes to a stored model."""
