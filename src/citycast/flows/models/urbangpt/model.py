"""`urbangpt` on the `flows.Model` protocol."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.flows.counts import Counts
from citycast.flows.models.protocol import Prediction
from citycast.flows.models.rules import LastValue
from citycast.flows.models.urbangpt.backbone import shared_backbone
from citycast.flows.models.urbangpt.encoder import Encoder
from citycast.flows.models.urbangpt.examples import batches
from citycast.flows.models.urbangpt.instructions import InstructionWriter
from citycast.flows.models.urbangpt.intervals import DEFAULT_MARGINS, distribution, margins_of
from citycast.flows.models.urbangpt.network import Network
from citycast.flows.models.urbangpt.pretraining import pretrain
from citycast.flows.models.urbangpt.training_data import WindowSampler, split, stacked
from citycast.flows.models.urbangpt.tuning import instruction_tune
from citycast.flows.models.urbangpt.windows import STEPS, Series, Windows, feature_groups
from citycast.learning.backbones import absolute, pinned
from citycast.learning.device import best_device, one_core, same_first_weights, side_by_side
from citycast.learning.folders import SavedModel
from citycast.learning.weights import load_weights, trained_weights_of, weights_of
from citycast.messages import log

SHIPPED = Path(__file__).with_name("weights")
INSTRUCTIONS_AT_A_TIME = 8
PRETRAINING_SHARE = 0.2
MOST_INSTRUCTIONS, MANY_INSTRUCTIONS = 1_000_000, 2000
CALIBRATION_DRAWS, WINDOWS_A_DRAW = 128, 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    backbone: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    lora_rank: int = 0
    context: bool = True
    """Whether instructions tell the subject, the area and the time."""
    language_model: bool = True
    """Without it, the encoder forecasts alone."""
    bfloat16: bool = True
    pretraining_steps: int = 2000
    tuning_steps: int = 140

    def __post_init__(self) -> None:
        for name, default in vars(Settings).items():
            if name in self.__dataclass_fields__ and type(value := getattr(self, name)) is not type(default):
                raise InputError(f"{name} is {value!r}; give a value like {default!r}.")
        require_between("lora_rank", self.lora_rank, 0, 256)
        require_between("pretraining_steps", self.pretraining_steps, 0, 10**8)
        require_between("tuning_steps", self.tuning_steps, 1, 10**8)

    @property
    def design(self) -> tuple[str, int, bool]:
        """What trained weights are tied to."""
        return pinned(self.backbone), self.lora_rank, self.context


class UrbanGPT:
    """UrbanGPT (Li et al. 2024): a language model that forecasts from an instruction and an encoded history.

    The options are those of `Settings`. It starts from as much of the shipped weights as suits them, or with
    `pretrained=False` from none.
    """

    areas_are_independent = True
    most_backtested_values = 6000

    def __init__(self, saved: SavedModel | None = None, /, *, pretrained: bool = True, **options: Any) -> None:
        if unknown := options.keys() - Settings.__dataclass_fields__.keys():
            known = ", ".join(["pretrained", *Settings.__dataclass_fields__])
            raise InputError(f"urbangpt has no option {min(unknown)!r}; its options are: {known}.")
        if isinstance(backbone := options.get("backbone"), str | Path):
            options["backbone"] = absolute(backbone)
        settings = Settings(**options)
        if settings.language_model:
            settings = replace(settings, backbone=pinned(settings.backbone))
        self.settings = settings
        self.name = "urbangpt" if settings.language_model else "urbangpt-encoder"
        self.margins = DEFAULT_MARGINS
        self.network: Network | None = None
        with same_first_weights():
            self.encoder = Encoder().to(best_device()).eval()
            if settings.language_model:
                self.network = Network(
                    shared_backbone(settings.backbone, bfloat16=settings.bfloat16), settings.lora_rank
                )
        self.is_ready = False
        if saved := saved or (SavedModel.read(SHIPPED, "flows") if pretrained else None):
            self._take(saved)

    def __repr__(self) -> str:
        design = f"on {self.settings.backbone}" if self.network else "the encoder alone"
        return f"UrbanGPT({design}, {'ready to forecast' if self.is_ready else 'not fitted'})"

    @property
    def writer(self) -> InstructionWriter:
        if self.network is None:
            raise InputError("The encoder alone reads no instruction; give --model urbangpt.")
        return InstructionWriter(self.network.backbone.tokenizer, context=self.settings.context)

    def fit(self, sets: Sequence[Counts], horizon: int, max_minutes: float | None) -> None:
        """It always learns twelve steps, and validates on the last fifth of each set."""
        training, validation = split(sets)
        if not training or not validation:
            raise InputError("There are too few counts to fit urbangpt and check it; give a longer history.")
        self.learn(training, validation, max_minutes)

    def learn(self, training: WindowSampler, validation: WindowSampler, max_minutes: float | None = None) -> None:
        share = PRETRAINING_SHARE if self.network else 1
        minutes = [None if max_minutes is None else part * max_minutes for part in (share, 1 - share)]
        with one_core():
            if steps := self.settings.pretraining_steps:
                pretrain(self.encoder, training, validation, steps, minutes[0])
            self.calibrate(validation)
        if self.network:
            examples, checks = (
                batches(sampler, self.writer, self.encoder, np.random.default_rng(seed))
                for seed, sampler in enumerate((training, validation))
            )
            instruction_tune(self.network, self.encoder, examples, checks, self.settings.tuning_steps, minutes[1])
        self.is_ready = True

    @torch.no_grad()
    def calibrate(self, validation: WindowSampler) -> None:
        """By the encoder's errors, of which thousands cost less than one of the language model's."""
        generator = np.random.default_rng(0)
        samples = [validation.draw(generator, WINDOWS_A_DRAW) for _ in range(CALIBRATION_DRAWS)]
        series, truth = stacked(samples, best_device())
        self.margins = margins_of(self.encoder.forecast(series.channels), series, truth.counts, self.margins)

    def predict(self, past: Counts, horizon: int) -> Prediction:
        """Past twelve steps, it reads its own forecast as history."""
        if not self.is_ready:
            raise InputError("These settings of urbangpt have no trained weights; fit the model first.")
        rounds, groups = -(-horizon // STEPS), feature_groups(past)
        if self.network:
            _announce(len(past.areas) * len(groups) * rounds)
        found = np.empty((5, *past.values.shape[:2], rounds, STEPS), np.float32)
        latest = np.nan_to_num(LastValue().point(past.values, past.clock.steps_a_day, 1))
        for features in groups:
            windows = _latest_windows(past, np.arange(len(past.areas)), features)
            for number in range(rounds):
                series = windows.series(latest[:, features])
                ahead = distribution(self.outputs(windows, series), series, self.margins)
                found[:, :, features, number] = ahead = ahead.reshape(5, *windows.history.shape)
                # Rounding the running total keeps rare events, where rounding each step would lose them all.
                history = np.diff(ahead[0].cumsum(-1).round(), prepend=0) if past.is_whole else ahead[0]
                windows = replace(windows, origins=windows.origins + STEPS, history=history.astype(np.float32))
        if past.is_whole:
            found[1:4] = found[1:4].round()
        return Prediction(*found.reshape(*found.shape[:3], -1)[..., :horizon])

    @torch.no_grad()
    def outputs(self, windows: Windows, series: Series) -> torch.Tensor:
        """The head's [row, step ahead]."""
        with one_core():
            if not (network := self.network):
                return self.encoder.forecast(series.channels).cpu()
            encoded = self.encoder.in_parts(series.channels)
        instructions = self.writer.write(windows)
        by_window = encoded.unflatten(0, (len(instructions), -1))
        order = np.argsort([len(each.numbers) for each in instructions], kind="stable").tolist()
        outputs = torch.empty(*by_window.shape[:2], STEPS)

        @torch.no_grad()
        def answer(first: int) -> None:
            chosen = order[first : first + INSTRUCTIONS_AT_A_TIME]
            states, _ = network([instructions[number] for number in chosen], by_window[chosen].flatten(0, 1))
            outputs[chosen] = network.head(states).cpu().unflatten(0, (len(chosen), -1))

        side_by_side(answer, range(0, len(order), INSTRUCTIONS_AT_A_TIME), "Forecasting")
        return outputs.flatten(0, 1)

    def prompt(self, past: Counts, area: str) -> str:
        """The instruction, with its answer, from which the area's next steps are forecast."""
        if (row := past.areas["area"].index_of(area)) is None:
            raise InputError(f"There is no area {area!r}; ids look like {past.areas['area'][0]!r}.")
        windows = (_latest_windows(past, np.array([row]), features) for features in feature_groups(past))
        return "\n\n".join(self.writer.spell(self.writer.write(each)[0]) for each in windows)

    def save(self, folder: str | Path, *, half: bool = False) -> None:
        """Only the trained parts: the backbone is named with its revision, not copied."""
        if not self.is_ready:
            raise InputError("This urbangpt has not been trained; fit it before saving it.")
        self._as_saved(half).write(folder)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a cluster's worker, gets the trained parts and finds the backbone for itself."""
        return self.restore, (self._as_saved(half=False),), {"is_ready": self.is_ready}

    def _as_saved(self, half: bool) -> SavedModel:
        arrays = {"margins": self.margins, **weights_of(self.encoder, half=half)}
        arrays |= trained_weights_of(self.network, half=half) if self.network else {}
        return SavedModel("flows", self.name, asdict(self.settings), arrays)

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        return cls(saved, **saved.settings)

    def _take(self, saved: SavedModel) -> None:
        load_weights(self.encoder, saved.arrays)
        self.margins = saved.arrays.get("margins", self.margins)
        self.is_ready = not self.network or Settings(**saved.settings).design == self.settings.design
        if self.network and self.is_ready:
            load_weights(self.network, saved.arrays)


def _latest_windows(past: Counts, areas: Array, features: Array) -> Windows:
    return Windows.cut(past, areas, features, np.full(len(areas), past.steps))


def _announce(instructions: int) -> None:
    if instructions > MOST_INSTRUCTIONS:
        raise InputError(
            f"This takes {instructions:,} instructions, and urbangpt answers at most {MOST_INSTRUCTIONS:,}; give fewer "
            "areas, a shorter horizon or the model analog."
        )
    if instructions > MANY_INSTRUCTIONS:
        log.warning("urbangpt has %s instructions to answer, and a core answers a few a second.", f"{instructions:,}")
