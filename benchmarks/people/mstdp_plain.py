"""MSTDP in its plain form: the same weights, run through PyTorch's and PyTorch Geometric's own `forward` methods.

Every window is padded to its batch's longest day, in float32, and nothing is shared or cached: each forecast day
embeds the graph and encodes its week anew, and each decoding step starts from the start token. The tests hold the
fast form equal to this, and `mstdp_speed` times one against the other.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch_geometric.nn import GATConv

from citycast.people.models.mstdp.chains import ABSENT, Chains, couple, fill_day
from citycast.people.models.mstdp.embedder import GraphEmbedder
from citycast.people.models.mstdp.rollout import choose


def places_of(network):
    def updated(messages, own, nodes, other_level, inclusion):
        heard = messages.adjacency(own, nodes.adjacent) + messages.inclusion((other_level, own), inclusion)
        heard = heard + GATConv.forward(messages.flow, own, nodes.flows, nodes.trips)
        return own + functional.leaky_relu(messages.norm(heard), 0.2)

    graph = network.embedder
    if isinstance(graph, GraphEmbedder):
        cells, areas = graph.cells(), graph.areas()
        for to_cells, to_areas in zip(graph.to_cells, [*graph.to_areas, None], strict=True):
            cells, areas = (
                updated(to_cells, cells, graph.cells, areas, graph.inclusion.flip(0)),
                to_areas and updated(to_areas, areas, graph.areas, cells, graph.inclusion),
            )
    else:
        cells = graph()
    return network.widen(torch.cat([cells, network.end_and_start]))


def encoded(encoder, tokens, is_padding):
    tokens = tokens + encoder.positions[: tokens.shape[1]]
    for layer in encoder.layers:
        tokens = layer(tokens, src_key_padding_mask=torch.tensor(is_padding))
    return encoder.norm(tokens)


def summarised(summariser, tokens, is_padding):
    counts = torch.tensor(~is_padding)[..., None]
    first = (tokens * counts).sum(1, keepdim=True) / counts.sum(1, keepdim=True) + summariser.summary
    return encoded(summariser.encoder, torch.cat([first, tokens], 1), np.pad(is_padding, ((0, 0), (1, 0))))[:, 0]


def decoded(decoder, tokens, memory):
    tokens = tokens + decoder.positions[: tokens.shape[1]]
    causal = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1])
    for layer in decoder.layers:
        tokens = layer(tokens, memory[:, None], tgt_mask=causal)
    return decoder.norm(tokens)


def embedded(table, sequences):
    return functional.embedding(torch.tensor(np.maximum(sequences, 0)), table)


def histories(network, places, weeks):
    """z of the locations, and of the durations."""
    missing = weeks[:, :, 0] == ABSENT
    locations, durations = network.chains(np.maximum(weeks, 0).reshape(-1, weeks.shape[2]))
    days = {"locations": summarised(network.daily_locations, embedded(places, locations), locations == ABSENT)}
    if network.is_decoupled:
        own = summarised(network.daily_durations, embedded(network.duration_words(), durations), durations == ABSENT)
        days["durations"] = network.join(torch.cat([own, days["locations"]], 1))
    found = {}
    for kind, vectors in days.items():
        vectors = vectors.unflatten(0, missing.shape)
        if network.is_weekly:
            found[kind] = summarised(getattr(network, f"weekly_{kind}"), vectors, missing)
        else:
            found[kind] = vectors[range(len(weeks)), [np.flatnonzero(~days).max() for days in missing]]
    return found["locations"], found.get("durations")


def durations_of(network, places, locations, history, earlier=None):
    """[window, stay] slots. Ablation LD is fed the `earlier` durations, or else its own."""
    decoder, is_padding = network.temporal_decoder, locations == ABSENT
    if network.settings.ablation == "ld":
        fed = np.zeros(locations.shape, np.int64) if earlier is None else np.pad(earlier[:, :-1], ((0, 0), (1, 0)))
        for position in range(locations.shape[1] if earlier is None else 1):
            durations = decoder.durations(decoded(decoder.decoder, embedded(network.duration_words(), fed), history))
            if earlier is None:
                fed[:, position + 1 : position + 2] = durations[:, position, None].round().numpy()
        return durations
    stays = decoder.narrow(embedded(places, locations))
    tokens = decoder.join(torch.cat([stays, history[:, None].expand_as(stays)], 2))
    scores = decoder.head(encoded(decoder.encoder, tokens, is_padding))[..., 0]
    spare = torch.tensor(network.slots - (~is_padding).sum(1, keepdims=True))
    return 1 + spare * scores.masked_fill(torch.tensor(is_padding), -torch.inf).softmax(1)


def loss(network, weeks, targets):
    places = places_of(network)
    location_history, duration_history = histories(network, places, weeks)
    locations, durations = network.chains(targets)
    fed, wanted = network.shifted(locations)
    states = decoded(network.spatial_decoder, embedded(places, fed), location_history)
    logits = network.logits(places, states.flatten(0, 1), np.maximum(fed, 0).ravel())
    total = functional.cross_entropy(logits, torch.tensor(wanted).flatten(), ignore_index=ABSENT)
    if network.is_decoupled:
        guessed, is_stay = durations_of(network, places, locations, duration_history, durations), durations != ABSENT
        error = (guessed - torch.tensor(durations))[torch.tensor(is_stay)].abs() * 24 / network.slots
        total = total + network.settings.duration_weight * torch.where(error < 1, error**2 / 2, error - 0.5).mean()
    return total


def next_day(network, weeks, keys):
    places = places_of(network)
    location_history, duration_history = histories(network, places, weeks)
    fed, has_ended = np.full((len(weeks), 1), network.start), np.zeros(len(weeks), bool)
    for position in range(network.slots):
        state = decoded(network.spatial_decoder, embedded(places, fed), location_history)[:, -1]
        chosen = choose(network.logits(places, state, np.maximum(fed[:, -1], 0)), keys, position)
        has_ended |= chosen == network.end
        if has_ended.all():
            break
        fed = np.column_stack([fed, np.where(has_ended, ABSENT, chosen)])
    locations = fed[:, 1:]
    if not network.is_decoupled:
        return locations
    asked = durations_of(network, places, locations, duration_history).numpy()
    return couple(Chains(locations, fill_day(asked, locations != ABSENT, network.slots)))


@torch.inference_mode()
def roll_out(network, weeks, days, keys):
    """[person, day, slot] tokens, drawn by [person, day] keys or greedy without them."""
    for day in range(days):
        new = next_day(network, weeks[:, -7:], None if keys is None else keys[:, day])
        weeks = np.concatenate([weeks, new[:, None]], 1)
    return weeks[:, -days:]
