"""The models that every build can make by name, each with the shape of its usual input."""

from opwatch.frameworks.framework import LAYERS_AND_ROUTINES

_WIDTHS = ("0.25", "0.5", "0.75", "1.0")
_VISION = (
    *("alexnet", "squeezenet1.0", "squeezenet1.1"),
    *(f"densenet{depth}" for depth in (121, 161, 169, 201)),
    *(f"{family}{width}" for family in ("mobilenet", "mobilenetv2_") for width in _WIDTHS),
    *(f"resnet{depth}_v{version}" for depth in (18, 34, 50, 101, 152) for version in (1, 2)),
    *(f"vgg{depth}{suffix}" for depth in (11, 13, 16, 19) for suffix in ("", "_bn")),
)
# Gluon's zoo has only vision models. The others are in probe/mxnet/networks.py.
INPUTS: dict[str, dict[str, list[int]]] = {
    **{name: {"data": [1, 3, 224, 224]} for name in _VISION},
    "inceptionv3": {"data": [1, 3, 299, 299]},
    "lstm_language_model": {"data": [35, 4]},
    "gru_language_model": {"data": [35, 4]},
    "transformer_encoder": {"data": [1, 64]},
    "import_mxnet": {},
    **LAYERS_AND_ROUTINES,
}
