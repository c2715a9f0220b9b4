"""A network's weights as the plain arrays that a model folder holds."""

from collections.abc import Mapping

import torch

from citycast.arrays import Array
from citycast.errors import InputError


def weights_of(network: torch.nn.Module, *, half: bool = False) -> dict[str, Array]:
    """`half` gives float16, for the weights that ship with the package."""
    return _as_arrays(network.state_dict(), half)


def trained_weights_of(network: torch.nn.Module, *, half: bool = False) -> dict[str, Array]:
    """As `weights_of`, without the frozen parameters, which a pretrained backbone brings itself."""
    return _as_arrays(trained_state(network), half)


def trained_state(network: torch.nn.Module) -> dict[str, torch.Tensor]:
    frozen = {name for name, weight in network.named_parameters(remove_duplicate=False) if not weight.requires_grad}
    return {name: value for name, value in network.state_dict().items() if name not in frozen}


def load_weights(network: torch.nn.Module, arrays: Mapping[str, Array]) -> None:
    """Take the names of the network's trained parts from `arrays`, which may hold others too."""
    try:
        network.load_state_dict({name: torch.tensor(arrays[name]) for name in trained_state(network)}, strict=False)
    except (KeyError, RuntimeError) as error:
        raise InputError("The model's weights do not fit its settings; save or copy it again.") from error
    network.eval()


def _as_arrays(state: Mapping[str, torch.Tensor], half: bool) -> dict[str, Array]:
    return {
        name: (value.half() if half and value.is_floating_point() else value).detach().cpu().numpy().copy()
        for name, value in state.items()
    }
