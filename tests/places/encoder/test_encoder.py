import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError, places
from citycast.learning.weights import trained_weights_of
from citycast.places.encoder.masking import MaskedHead, hidden_pieces
from citycast.places.encoder.model import Model
from citycast.places.encoder.neighbours import Neighbours
from citycast.places.encoder.network import Encoder, spatial_embedding
from citycast.places.encoder.sequences import MAP, NO_ENTITY, TEXT
from citycast.places.reading.places import read_places
from citycast.space.distance import metres_between
from tests.places import tiny


def row_of_three(north, east, lat=0.5, others=("City Hospital", "Bank")):
    steps = np.arange(3)
    lon = 30 + east * steps / np.cos(np.radians(lat))
    return pl.DataFrame({"name": ["Mary", *others], "lat": lat + north * steps, "lon": lon})


def pivot(table, model=None):
    return places.embed(table, model=model or tiny.model())["embedding"][0].to_numpy()


def sentence(speller, names=("Park Cafe", "Xy", "Town School")):
    own, *others = speller.spell(names).values()
    return speller.surroundings(own, others, np.array([[100, 0], [0, -250]]))


@given(st.integers(0, 1000), st.sampled_from([(0, 10), (70, 10), (-40, 179.99)]))
def test_neighbours_are_the_nearest_in_true_metres(seed, centre):
    generator = np.random.default_rng(seed)
    lat, lon = (np.array(centre) + generator.normal(0, 0.02, (25, 2))).T
    lon = (lon + 180) % 360 - 180
    around = Neighbours(read_places(pl.DataFrame({"name": [f"p{n}" for n in range(25)], "lat": lat, "lon": lon})))
    nearest, offsets = around.of(np.arange(25), 4)
    metres = metres_between(lon[:, None], lat[:, None], lon, lat, True)
    assert (nearest == metres.argsort(1)[:, 1:5]).all()
    np.testing.assert_allclose(np.linalg.norm(offsets, axis=-1), np.sort(metres)[:, 1:5], atol=1.5)


def test_neighbours_leave_out_namesakes_and_rows_without_name_or_position():
    table = pl.DataFrame({"name": ["A", "a", None, "B", "C"], "x": [0.0, 1, 2, None, 400], "y": [900.0] * 5})
    nearest, _ = Neighbours(read_places(table)).of(np.array([0, 3]), 2)
    assert nearest.tolist() == [[4, -1], [-1, -1]]


def test_a_pseudo_sentence_gives_each_piece_the_offset_of_its_place():
    speller = tiny.model().encoder.speller
    pieces = sentence(speller)
    spelled = " ".join(tiny.VOCABULARY[piece] for piece in pieces.ids)
    assert spelled == "[CLS] Park Cafe [SEP] X ##y [SEP] Town School [SEP]"
    filler = [np.nan] * 2
    expected = [filler, [0, 0], [0, 0], filler, [100, 0], [100, 0], filler, [0, -250], [0, -250], filler]
    np.testing.assert_array_equal(pieces.offsets, expected)


def test_the_joined_input_restarts_positions_and_keeps_the_geometry():
    speller = tiny.model().encoder.speller
    joined = speller.prose([20, 21, 22], (1, 2)).joined(sentence(speller))
    assert joined.positions.tolist() == [*range(5), *range(9)]
    assert joined.segments.tolist() == [TEXT] * 5 + [MAP] * 9
    assert np.isnan(joined.offsets[:5]).all()
    assert joined.offsets[8].tolist() == [100, 0]


def test_the_filler_is_no_real_offset_and_the_axes_differ():
    east, north, filler, far = spatial_embedding(torch.tensor([[300, 0], [0, 300], [np.nan] * 2, [2e3, 2e3]]), 32)
    assert (east - north).abs().max() > 0.5
    assert (filler - far).abs().max() > 0.5


def test_a_vector_depends_on_direction_and_neighbours_but_not_on_latitude():
    east = pivot(row_of_three(0, 0.001))
    assert (pivot(row_of_three(0, 0.001, lat=60)) == east).all()
    assert np.abs(pivot(row_of_three(0.001, 0)) - east).max() > 1e-4
    assert np.abs(pivot(row_of_three(0, 0.001, others=("School", "Park"))) - east).max() > 1e-2
    blind = Model.untrained(tiny.backbone(), offsets=False)
    assert (pivot(row_of_three(0.001, 0), blind) == pivot(row_of_three(0, 0.001), blind)).all()


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_prose_without_offsets_is_what_the_backbone_itself_gives(kind):
    encoder = Encoder(tiny.backbone(kind), offsets=False)
    short, long = encoder.speller.prose([20, 21], (0, 2)), encoder.speller.prose(range(30, 41), (3, 5))
    with torch.no_grad():
        plain = [
            encoder.backbone(input_ids=torch.tensor(p.ids)[None])[0][0][p.entities == 0].mean(0) for p in (short, long)
        ]
        np.testing.assert_allclose(encoder.pooled_by_length([long, short, long]), np.array(plain)[[1, 0, 1]], atol=1e-5)
    np.testing.assert_allclose(encoder.vectors([short, long]), plain, atol=1e-5)


def test_merged_adapters_equal_the_trained_ones():
    trained = tiny.model().encoder_to_train()
    with torch.no_grad():
        for weight in (weight for weight in trained.parameters() if weight.requires_grad):
            weight.normal_(0, 0.1)
    sequences = [sentence(trained.speller)]
    merged = Encoder(tiny.backbone(), trained_weights_of(trained)).vectors(sequences)
    np.testing.assert_allclose(merged, trained.vectors(sequences), atol=1e-4)
    assert np.abs(merged - tiny.model().encoder.vectors(sequences)).max() > 0.1


def test_masking_hides_whole_names_or_single_pieces_and_never_a_separator():
    speller, generator = tiny.model().encoder.speller, np.random.default_rng(0)
    pieces = sentence(speller, ("Abcdefgh", "Ijklmnop", "Q"))
    hidden = np.array([hidden_pieces(pieces, speller, generator) for _ in range(3000)])
    assert not hidden[:, pieces.entities == NO_ENTITY].any()
    np.testing.assert_allclose(hidden[:, pieces.entities != NO_ENTITY].mean(0), 0.15, atol=0.03)
    assert hidden[:, pieces.entities == 0].all(1).mean() == pytest.approx(0.075, abs=0.02)


def test_the_masked_loss_is_of_the_hidden_pieces_alone():
    encoder = tiny.model().encoder
    head, pieces = MaskedHead(encoder), sentence(encoder.speller, ("Abcdefgh", "Ijklmnop", "Qrstuv"))
    seed = next(s for s in range(99) if hidden_pieces(pieces, encoder.speller, np.random.default_rng(s)).any())
    hidden = hidden_pieces(pieces, encoder.speller, np.random.default_rng(seed))
    states = encoder(encoder.batch([pieces._replace(ids=np.where(hidden, encoder.speller.mask, pieces.ids))]))[0]
    logs = (head.transform(states) @ encoder.backbone.get_input_embeddings().weight.T).log_softmax(-1)
    expected = -logs[np.flatnonzero(hidden), pieces.ids[hidden]].mean()
    assert head.loss(encoder, [pieces], np.random.default_rng(seed)).item() == pytest.approx(expected.item(), abs=1e-4)


def test_embed_keeps_every_row_and_tells_any_two_names_apart():
    names = ["東京駅", "กรุงเทพ", "[SEP]", "[MASK]", None, "x" * 5000]
    table = pl.DataFrame({"name": names, "lat": [None] * 5 + [1.0], "lon": 2.0, "mine": range(6)})
    found = places.embed(table, model=tiny.model())
    assert found.select(table.columns).equals(table)
    assert found["embedding"].is_null().to_list() == [name is None for name in names]
    assert len(np.unique(found["embedding"].drop_nulls().to_numpy().round(4), axis=0)) == 5
    assert found["flag"][4] == "no name or coordinates"
    speller = tiny.model().encoder.speller
    assert speller.separator not in speller.spell(["[SEP]"])["[SEP]"]
    assert places.embed(table.clear(), model=tiny.model()).is_empty()


def test_an_unknown_model_or_a_missing_extra_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no model 'spaburt'"):
        places.embed(row_of_three(0, 1), model="spaburt")
    with pytest.raises(InputError, match="cannot be loaded"):
        places.embed(row_of_three(0, 1), model=tmp_path)
    monkeypatch.setitem(__import__("sys").modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install 'citycast\[text\]'"):
        places.embed(row_of_three(0, 1), model=tmp_path)
