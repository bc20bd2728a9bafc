"""From pixels to Evidence. The only package that runs the backbones."""
