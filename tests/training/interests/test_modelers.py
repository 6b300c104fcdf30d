import pyarrow as pa
import pytest

from pipeline.demo.activity import simulate
from pipeline.interests.settings import MODELERS
from tests.pipeline.interests.logs import activity
from training.interests.events import Events
from training.interests.modeler import Modeler, ModelerError


@pytest.fixture(scope="module")
def corpus():
    rows = simulate(0)[0]
    return Events.from_rows(rows.append_column("position", pa.array(range(len(rows)))))


def available(name, **options):
    modeler = Modeler(name, topics=8, **options)
    try:
        if modeler.is_pretrained:
            modeler.module.load(None)
    except ModelerError as error:
        pytest.skip(str(error))
    return modeler


def models(modeler, *texts):
    features, weights = modeler.model(pa.array(texts, pa.string())).to_lists()
    return [dict(zip(*model, strict=True)) for model in zip(features.to_pylist(), weights.to_pylist(), strict=True)]


@pytest.mark.parametrize("name", MODELERS)
def test_a_text_has_one_model_whatever_it_is_batched_with(name, corpus):
    modeler, text = available(name).fit(corpus), "Locusts ate the wheat harvest in Kenya."
    (alone,), (empty, together, _) = models(modeler, text), models(modeler, "", text, "A much longer text. " * 20)
    assert alone and together == pytest.approx(alone, abs=1e-3)
    assert list(alone.values()) == sorted(alone.values(), reverse=True)
    assert empty == {} and models(modeler) == []


def test_tf_weighs_a_word_by_the_root_of_its_share():
    assert models(Modeler(), "<p>river dam dam the dam</p>") == [pytest.approx({"dam": 0.2 * 0.75**0.5, "river": 0.1})]


def test_markers_are_given_or_learned_from_what_most_users_read():
    events = Events.from_rows(
        activity(
            ("a", 0, "Search", "dam lake secret secret secret"),
            ("b", 0, "Search", "dam lake"),
            ("c", 0, "Search", "dam"),
        )
    )
    for markers, expected in [(1, {"dam"}), (9, {"dam", "lake"}), (("fish", "secret"), {"fish", "secret"})]:
        assert models(Modeler(markers=markers).fit(events), "dam lake secret fish")[0].keys() == expected


def test_lda_gives_texts_of_one_subject_one_topic(corpus):
    drought, rain, bridge = models(
        available("lda").fit(corpus), "drought wheat silo", "rainfall grain seed", "girder weld pier"
    )
    assert next(iter(drought)) == next(iter(rain)) != next(iter(bridge))


def test_t2scm_types_entities_and_relates_those_of_one_sentence():
    (model,) = models(available("t2scm"), "Microsoft opened an office in Kenya. Prices then rose in France.")
    assert model.keys() == {"microsoft (ORG)", "kenya (GPE)", "france (GPE)", "kenya (GPE) ↔ microsoft (ORG)"}


def test_semantic_joins_texts_with_no_word_in_common(corpus):
    farm, dry, hack = models(available("semantic").fit(corpus), "farmers' crops", "barley fields", "computer virus")
    assert "~wheat" in farm.keys() & dry.keys() - hack.keys()


@pytest.mark.parametrize("name", ["t2scm", "semantic"])
def test_a_folder_that_holds_no_model_names_the_setting(name, tmp_path):
    with pytest.raises(ModelerError, match=r"interests\.pretrained"):
        available(name).module.load(str(tmp_path))
