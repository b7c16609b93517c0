"""Video tube retrieval that adapts to new footage without labels.

Importing this package does not import torch. Configs import `heart_mm.registry`.
"""

__version__ = '0.6.0'
