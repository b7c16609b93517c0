"""Grounding the nouns of a sentence, learnt from sentences alone.

Shi, Xu, Gong and Xu, "Not All Frames Are Equal", CVPR 2019, and the methods that it compares with.

Shapes: B clips, T frames, N regions in a frame, K nouns of a sentence (padded), C channels of a
region's features, D of the shared space.
"""

from heart_mm.models.encoders.detector_proposals import DetectorProposals
from heart_mm.models.encoders.proposals import MSERProposals
from heart_mm.models.weak.base import ObjectGrounder
from heart_mm.models.weak.groundr import GroundR
from heart_mm.models.weak.loss_weighting import LossWeightingGrounder
from heart_mm.models.weak.losses import RankingLoss, VisualClusteringLoss
from heart_mm.models.weak.mil import MILGrounder
from heart_mm.models.weak.nouns import ListedNouns, TaggedNouns
from heart_mm.models.weak.words import GloVeWords, LearnedWords, TransformerWords

__all__ = [
    'DetectorProposals',
    'GloVeWords',
    'GroundR',
    'LearnedWords',
    'ListedNouns',
    'LossWeightingGrounder',
    'MILGrounder',
    'MSERProposals',
    'ObjectGrounder',
    'RankingLoss',
    'TaggedNouns',
    'TransformerWords',
    'VisualClusteringLoss',
]
