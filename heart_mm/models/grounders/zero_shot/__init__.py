"""A pretrained open-vocabulary detector whose boxes are linked into a tube."""
