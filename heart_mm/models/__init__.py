"""Base models, their losses, and adaptation.

Shapes: B clips, T frames (padded), F real frames of the batch, N feature cells, L text tokens,
D channels, K decoder layers. A mask is true on what is real.

The imports are lazy, since parts of this package work without torch.
"""

lazy from heart_mm.models.adaptation.agreement import AgreementLabeller
lazy from heart_mm.models.adaptation.cell_view import CellView
lazy from heart_mm.models.adaptation.pseudo_labels import PseudoLabelRefiner
lazy from heart_mm.models.adaptation.student_view import StudentView
lazy from heart_mm.models.adaptation.temporal_shift import TemporalShift
lazy from heart_mm.models.adaptation.vtr_detector import VTRDetector
lazy from heart_mm.models.encoders.dinov2 import DinoV2Encoder
lazy from heart_mm.models.grounders.base import Grounder
lazy from heart_mm.models.grounders.feature_head.detector import PretrainedDetector
lazy from heart_mm.models.grounders.feature_head.loss import HeadLoss
lazy from heart_mm.models.grounders.feature_head.model import FeatureHead
lazy from heart_mm.models.grounders.stcat.model import STCAT
lazy from heart_mm.models.grounders.tubedetr import TubeDETR
lazy from heart_mm.models.grounders.zero_shot.matching import Matcher
lazy from heart_mm.models.grounders.zero_shot.model import LinkedDetector
lazy from heart_mm.models.layers.backbones import FrozenNormResNet, SmallConvNet
lazy from heart_mm.models.layers.text import TransformerTextEncoder, WordEncoder
lazy from heart_mm.models.losses.afa import AFALoss
lazy from heart_mm.models.losses.cst import CSTLoss
lazy from heart_mm.models.losses.gba import GBALoss
lazy from heart_mm.models.losses.mdd import MDDLoss
lazy from heart_mm.models.losses.tube import TubeLoss
lazy from heart_mm.models.preprocessor import ClipPreprocessor, RawClipPreprocessor
lazy from heart_mm.models.tracking.linking import Linker

__all__ = [
    'STCAT',
    'AFALoss',
    'AgreementLabeller',
    'CSTLoss',
    'CellView',
    'ClipPreprocessor',
    'DinoV2Encoder',
    'FeatureHead',
    'FrozenNormResNet',
    'GBALoss',
    'Grounder',
    'HeadLoss',
    'LinkedDetector',
    'Linker',
    'MDDLoss',
    'Matcher',
    'PretrainedDetector',
    'PseudoLabelRefiner',
    'RawClipPreprocessor',
    'SmallConvNet',
    'StudentView',
    'TemporalShift',
    'TransformerTextEncoder',
    'TubeDETR',
    'TubeLoss',
    'VTRDetector',
    'WordEncoder',
]
