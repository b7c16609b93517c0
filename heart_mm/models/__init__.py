"""Base models, their losses, and adaptation.

Shapes: B clips, T frames (padded), F real frames of the batch, N feature cells, L text tokens,
D channels, K decoder layers. A mask is true on what is real.
"""

from heart_mm.models.adaptation.agreement import AgreementLabeller
from heart_mm.models.adaptation.pseudo_labels import PseudoLabelRefiner
from heart_mm.models.adaptation.student_view import StudentView
from heart_mm.models.adaptation.temporal_shift import TemporalShift
from heart_mm.models.adaptation.vtr_detector import VTRDetector
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.stcat.model import STCAT
from heart_mm.models.grounders.tubedetr import TubeDETR
from heart_mm.models.grounders.zero_shot.matching import Matcher
from heart_mm.models.grounders.zero_shot.model import LinkedDetector
from heart_mm.models.layers.backbones import FrozenNormResNet, SmallConvNet
from heart_mm.models.layers.text import TransformerTextEncoder, WordEncoder
from heart_mm.models.losses.afa import AFALoss
from heart_mm.models.losses.cst import CSTLoss
from heart_mm.models.losses.gba import GBALoss
from heart_mm.models.losses.mdd import MDDLoss
from heart_mm.models.losses.tube import TubeLoss
from heart_mm.models.preprocessor import ClipPreprocessor, RawClipPreprocessor
from heart_mm.models.tracking.linking import Linker

__all__ = [
    'STCAT',
    'AFALoss',
    'AgreementLabeller',
    'CSTLoss',
    'ClipPreprocessor',
    'FrozenNormResNet',
    'GBALoss',
    'Grounder',
    'LinkedDetector',
    'Linker',
    'MDDLoss',
    'Matcher',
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
