"""A network's weights as the plain arrays that a model folder holds."""

from collections.abc import Mapping

import torch

from citycast.arrays import Array
from citycast.errors import InputError


def weights_of(network: torch.nn.Module, *, half: bool = False) -> dict[str, Array]:
    """`half` gives float16, for the weights that ship with the package."""
    return {
        name: (value.half() if half and value.is_floating_point() else value).detach().cpu().numpy().copy()
        for name, value in network.state_dict().items()
    }


def load_weights(network: torch.nn.Module, arrays: Mapping[str, Array]) -> None:
    """Take the network's own names from `arrays`, which may hold others too."""
    try:
        network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
    except (KeyError, RuntimeError) as error:
        raise InputError("The model's weights do not fit its settings; save or copy it again.") from error
    network.eval()
