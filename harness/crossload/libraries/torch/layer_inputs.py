"""What each layer of torch.nn takes."""

from __future__ import annotations

import functools
import operator
import re
from typing import Any, Iterator, NamedTuple

#: In a shape, a size that the layer leaves open.
FREE = -1
ROWS = 8
#: Larger samples, such as photographs, come in batches of two.
_SMALL_SAMPLE = 1 << 14
_STEPS = 5


class Form(NamedTuple):
    """One argument: the shape of a sample, and for token ids, how many there are."""

    shape: tuple[int, ...]
    tokens: int = 0

    def sized(self, *sizes: int) -> Form:
        """Fill in the free sizes. The last one given is repeated."""
        left = iter(sizes)
        return self._replace(
            shape=tuple(next(left, sizes[-1]) if n == FREE else n for n in self.shape)
        )

    @property
    def size(self) -> int:
        return functools.reduce(operator.mul, self.shape, 1)

    @property
    def rows(self) -> int:
        return ROWS if self.size <= _SMALL_SAMPLE else 2


def draw(form: Form, seed: int = 0, rows: int = 0, is_positive: bool = False) -> Any:
    """Rows from small to large, which reach both the middle and the ends of an activation."""
    import torch

    generator, shape = torch.Generator().manual_seed(seed), (rows or form.rows, *form.shape)
    if form.tokens:
        return torch.randint(form.tokens, shape, generator=generator)
    if is_positive:
        return torch.rand(shape, generator=generator, dtype=torch.float32) * 0.9 + 0.05
    scales = torch.logspace(-0.5, 0.7, shape[0]).reshape(-1, *[1] * len(form.shape))
    return torch.randn(shape, generator=generator, dtype=torch.float32) * scales


def kinds_of(layer: Any) -> list[str]:
    """The names of its classes in torch.nn. A TorchScript layer remembers one."""
    if "ScriptModule" in (base.__name__ for base in type(layer).__mro__):
        return [getattr(layer, "original_name", "")]
    return [base.__name__ for base in type(layer).__mro__ if base.__module__.startswith("torch.")]


def forms_of(layer: Any) -> list[Form]:
    """What a model that starts with this layer may take, likeliest first."""
    kind = " ".join(kinds_of(layer))
    match = re.search(r"([123])d\b", kind)
    axes = (FREE,) * int(match[1]) if match else ()
    weight = getattr(layer, "weight", None)
    shape = tuple(getattr(weight, "shape", ()))

    def size(*names: str) -> int:
        return next((n for n in (getattr(layer, name, 0) for name in names) if n), 0)

    if "Embedding" in kind and "Loss" not in kind:
        tokens = size("num_embeddings") or shape[0]
        return [Form((FREE,), tokens), Form((), tokens)]
    if "Conv" in kind:
        channels = size("in_channels") or shape[0 if "Transpose" in kind else 1]
        last = [Form((*axes, channels))]  # models transpose images and series, or add the axis
        return [Form((channels, *axes)), *last, *([Form(axes), Form((FREE,))] * (channels == 1))]
    features = size("in_features", "input_size", "embed_dim")
    if not features and re.search("Linear|RNN|LSTM|GRU", kind):
        features = next((p.shape[1] for p in layer.parameters() if p.dim() == 2), 0)
    if features:
        forms = [Form((features,)), Form((_STEPS, features)), Form((FREE, features))]
        return forms[1:] + forms[:1] if re.search("RNNBase|Attention", kind) else forms
    if "LayerNorm" in kind or "RMSNorm" in kind:
        normalized = tuple(getattr(layer, "normalized_shape", shape))
        return [Form(normalized), Form((_STEPS, *normalized))]
    channels = size("num_features", "num_channels") or (shape[0] if shape > (1,) else 0)
    if "PixelShuffle" in kind:
        channels = 2 * size("upscale_factor") ** 2
    if channels:
        return [Form((channels, *more)) for more in ([axes] if axes else _ANY_AXES)]
    if "Upsampl" in kind:
        return [Form((4, *more)) for more in _ANY_AXES[1:]]
    return [Form((4, *axes))] if axes else []


_ANY_AXES = ((), (FREE,), (FREE, FREE), (FREE, FREE, FREE))
#: For a layer that takes any shape.
ANY_FORMS = [Form((12, *axes)) for axes in _ANY_AXES]


def special_arguments(layer: Any) -> Iterator[list[Any]]:
    """Yield arguments for a layer that takes several, or whose one has to fit its settings."""
    import torch

    kinds = kinds_of(layer)
    kind = next((name for name in kinds if not name.startswith("_")), "")
    weights: list[Any] = [getattr(layer, name, None) for name in ("weight", "pos_weight")]
    classes = next((w.shape[-1] for w in weights if torch.is_tensor(w) and w.dim()), 4)
    first, second, third = (draw(Form((classes,)), seed) for seed in range(3))
    shares, labels = first.sigmoid().clamp(0.01, 0.99), draw(Form((), classes))
    if kind in ("CrossEntropyLoss", "NLLLoss", "NLLLoss2d", "MultiMarginLoss"):
        yield [first, labels]
    elif kind in ("BCELoss", "BCEWithLogitsLoss", "MultiLabelSoftMarginLoss", "PoissonNLLLoss"):
        yield [shares, second.sigmoid()]
    elif kind == "KLDivLoss":
        yield [shares.log(), second.sigmoid()]
    elif kind in ("HingeEmbeddingLoss", "SoftMarginLoss"):
        yield [first, second.sign()]
    elif kind == "MarginRankingLoss":
        yield [first, second, third.sign()]
    elif kind == "CosineEmbeddingLoss":
        yield [first, second, third[:, 0].sign()]
    elif kind == "GaussianNLLLoss":
        yield [first, second, third.sigmoid()]
    elif kind == "MultiLabelMarginLoss":
        yield [first, torch.cat([labels[:, None], torch.full((ROWS, classes - 1), -1)], 1)]
    elif kind == "CTCLoss":
        count, lengths = layer.blank + 4, torch.full((ROWS,), 2, dtype=torch.long)
        targets = layer.blank + 1 + draw(Form((2,), 3))
        yield [draw(Form((ROWS, count))).log_softmax(2), targets, 2 * lengths, lengths]
    elif kind in ("AdaptiveLogSoftmaxWithLoss", "LinearCrossEntropyLoss"):
        count = getattr(layer, "n_classes", None) or layer.num_classes
        yield [draw(next(filter(None, map(forms_of, layer.modules())))[0]), draw(Form((), count))]
    elif kind == "Bilinear":
        yield [draw(Form((layer.in1_features,))), draw(Form((layer.in2_features,)), 1)]
    elif kind == "MultiheadAttention":
        sizes = [getattr(layer, name, layer.embed_dim) for name in ("embed_dim", "kdim", "vdim")]
        yield [draw(Form((_STEPS, size)), seed) for seed, size in enumerate(sizes)]
    elif kind.startswith("MaxUnpool"):
        pool = getattr(torch.nn.functional, f"max_pool{kind[-2:]}")
        # Sizes that come back whole: an index beyond the output aborts an old torch.
        settings = (layer.kernel_size, layer.stride, layer.padding)
        sizes = [kernel + 3 * stride - 2 * padding for kernel, stride, padding in zip(*settings)]
        yield list(pool(draw(Form((2, *sizes))), *settings, 1, False, True))
    elif kind == "Fold":
        size = layer.output_size
        images = draw(Form((2, *([size] * 2 if isinstance(size, int) else size))))
        window = (layer.kernel_size, layer.dilation, layer.padding, layer.stride)
        yield [torch.nn.functional.unfold(images, *window)]
    elif kind == "Unflatten":
        sizes = [size if isinstance(size, int) else size[1] for size in layer.unflattened_size]
        length = abs(Form(tuple(sizes)).size)
        yield from (
            [draw(Form((length,) * axes), rows=n)] for axes in (1, 2, 3) for n in (0, length)
        )
