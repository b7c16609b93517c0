"""The report's figures, as SVG in data URLs. No text of the user's is drawn in them."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
lazy from sklearn.manifold import TSNE

BLUE, ORANGE = '#2a6fb0', '#e07b00'


def data_url(kind: str, content: bytes) -> str:
    return f'data:{kind};base64,{base64.b64encode(content).decode()}'


def curves(lines: Mapping[str, Mapping[int, float]], shares: bool) -> str:
    axes = _axes(4.4, 2.6)
    for name, line in lines.items():
        axes.plot([*line], [*line.values()], marker='.' if len(line) < 20 else None, label=name)
    axes.set(xlabel='step', ylim=(0, 1.02 if shares else None))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend(frameon=False, fontsize='small')
    return _svg(axes)


def pseudo_label(label: Mapping[str, Any]) -> str:
    axes, frames = _axes(3.3, 1.7), np.array(label['frames'])
    axes.plot(frames, label['actionness'], color='black', marker='.')
    axes.plot(frames[label['answer']], [-0.08] * 2, color=BLUE, linewidth=5, marker='|')
    if label['kept']:
        axes.axvspan(*frames[label['label']], color=ORANGE, alpha=0.25)
    axes.set(xlabel='frame', ylabel='actionness', ylim=(-0.16, 1.05))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _svg(axes)


def embedding(features: Mapping[str, Sequence[Sequence[float]]]) -> str | None:
    """t-SNE of each domain's vectors, or None if they are too few or all alike."""

    vectors = np.concatenate([np.array(own) for own in features.values()])
    if len(np.unique(vectors, axis=0)) < 5:
        return None
    points = TSNE(perplexity=min(30, len(vectors) / 4), random_state=0).fit_transform(vectors)
    axes = _axes(4.4, 3.6)
    for domain, own in features.items():
        colour, marker = (BLUE, 'o') if domain == 'source' else (ORANGE, '^')
        x, y = points[: len(own)].T
        axes.scatter(x, y, 12, colour, marker=marker, alpha=0.7, label=domain)
        points = points[len(own) :]
    axes.set(xticks=[], yticks=[])
    axes.legend(
        frameon=False, fontsize='small', loc='lower center', bbox_to_anchor=(0.5, 1), ncols=2
    )
    return _svg(axes)


def _axes(width: float, height: float) -> Axes:
    axes = Figure((width, height), layout='constrained').subplots()
    axes.spines[['top', 'right']].set_visible(False)
    return axes


def _svg(axes: Any) -> str:
    axes.figure.savefig(file := io.BytesIO(), format='svg', metadata={'Date': None})
    return data_url('image/svg+xml', file.getvalue())
