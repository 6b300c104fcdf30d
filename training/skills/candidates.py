"""Fitting a task's candidates: the baselines, h-ATT-BiRNN, and the stack of them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from training.skills.blend import Blend, fit_blend
from training.skills.features import Features
from training.skills.metrics import Floats, Metric
from training.skills.model import Combiner, Forest, Linear, Member, Networks, Outputs, SkillModel, held_out_inputs, pick
from training.skills.network.settings import NetworkSettings
from training.skills.ngrams import Terms
from training.skills.patterns import PATTERNS
from training.skills.ridge import fit_dense_ridge, fit_ridge
from training.skills.splits import FOLDS, fit_and_stop, folds_of, inner_folds_of
from training.skills.trees import fit_trees

GUESS, COUNTS, LINEAR, LIGHTGBM, NETWORK, STACK = "guess", "counts", "linear", "LightGBM", "h-ATT-BiRNN", "stack"
BASELINES = (COUNTS, LINEAR, LIGHTGBM)

# The network is trained for as many folds as it takes to have this many users to judge it on.
JUDGED_USERS = 400

Curves = dict[str, list[tuple[int, float]]]


@dataclass(frozen=True)
class Candidate:
    model: SkillModel
    held_out: Floats
    """(users,) As `SkillModel.held_out`."""
    curves: Curves


def fit_candidates(
    features: Features,
    labels: Floats,
    metric: Metric,
    network: NetworkSettings | None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> list[Candidate]:
    """Simplest first. `features` must be of no test user, and two-valued labels are 0 and 1."""
    histories, representation = features.histories, features.representation
    folds = folds_of(histories.seeds)
    members: dict[str, Member] = {}
    outputs: Outputs = {}

    def add(name: str, member: Member) -> None:
        members[name], outputs[name] = member, member.predict(features, outputs)
        on_progress(len(members) / 30)

    def candidate(name: str, blended: list[str], uses: list[str], curves: Curves) -> Candidate:
        chosen = {name: member for name, member in members.items() if name in blended + uses}
        judged = folds < (_network_folds(metric, labels) if NETWORK in chosen else FOLDS)
        inputs = held_out_inputs(outputs, blended, folds)[judged]
        blend = fit_blend(metric, inputs, labels[judged], inner_folds_of(histories.seeds)[judged])
        terms: dict[str, Terms] = {name: features.terms[name] for name in PATTERNS if name != "ngrams" and uses}
        bounds = [float(labels.min()), float(labels.max())]
        model = SkillModel(name, metric, representation, terms, chosen, blended, blend, bounds)
        return Candidate(model, model.held_out_from(outputs, histories.seeds), curves)

    for name, member in _linear_members(features, labels):
        add(name, member)
    forests = {
        name: Forest(table, fit_trees(metric, features.dense(table), labels, histories.seeds))
        for name, table in {COUNTS: "counts", LIGHTGBM: "tabular"}.items()
    }
    for name, member in forests.items():
        add(name, member)
    first_level = [name for name in members if name != COUNTS]
    add(STACK, combiner := _fit_combiner(metric, features, labels, outputs, first_level))

    found = [
        _guess(candidate(GUESS, [], [], {}), labels),
        candidate(COUNTS, [COUNTS], [], _tree_curves(forests[COUNTS])),
        candidate(LINEAR, ["ngrams"], [], {}),
        candidate(LIGHTGBM, [LIGHTGBM], [], _tree_curves(forests[LIGHTGBM])),
    ]
    if network:
        networks, curves = _fit_networks(
            features, labels, metric, network, lambda share: on_progress(0.4 + 0.6 * share)
        )
        members[NETWORK], outputs[NETWORK] = networks, networks.predict(features, outputs)
        found.append(candidate(NETWORK, [NETWORK], [], curves))
    return [*found, candidate(STACK, [STACK, NETWORK] if network else [STACK], first_level, _tree_curves(combiner))]


def _network_folds(metric: Metric, labels: Floats) -> int:
    # An AUC is only as sure as its rarer class allows.
    n_users = 2 * min(labels.sum(), len(labels) - labels.sum()) if metric == "auc" else len(labels)
    return int(np.clip(np.ceil(JUDGED_USERS * FOLDS / n_users), 1, FOLDS))


def _linear_members(features: Features, labels: Floats) -> Iterator[tuple[str, Linear]]:
    folds = folds_of(features.histories.seeds)
    for name in PATTERNS:
        if features[name].size or name == "ngrams":
            yield name, Linear(name, fit_ridge(features[name], labels, folds))
    yield "patterns", Linear("patterns", fit_ridge(features["patterns"], labels, folds, scale=len(PATTERNS) / 2))
    for name in ("util2vec", "encoder") if features.representation.encoder else ("util2vec",):
        yield name, Linear(name, fit_dense_ridge(features.dense(name), labels, folds))


def _fit_combiner(metric: Metric, features: Features, labels: Floats, outputs: Outputs, names: list[str]) -> Combiner:
    seeds = features.histories.seeds
    inputs = held_out_inputs(outputs, names, folds_of(seeds))
    blend = fit_blend(metric, inputs, labels, folds_of(seeds))
    base = pick(blend.predict(inputs), folds_of(seeds))
    return Combiner(names, blend, fit_trees(metric, Combiner.table(features, inputs, base), labels, seeds, base))


def _fit_networks(
    features: Features, labels: Floats, metric: Metric, settings: NetworkSettings, on_progress: Callable[[float], None]
) -> tuple[Networks, Curves]:
    from training.skills.network.trainer import fit

    histories, representation = features.histories, features.representation
    count, networks, curves = _network_folds(metric, labels), [], {}
    for fold in range(count):
        network, checks = fit(
            histories,
            labels,
            *fit_and_stop(histories.seeds, fold),
            n_actions=len(representation.vocabulary),
            pairwise=metric == "auc",
            settings=replace(settings, seed=fold),
            embeddings=None if representation.encoder else representation.a2v,
            encoder=representation.encoder,
            on_step=lambda done, total: on_progress((len(networks) + done / total) / count),
        )
        networks.append(network)
        curves[f"fold_{fold}/train_loss"] = [(check.step, check.train_loss) for check in checks]
        curves[f"fold_{fold}/stop_loss"] = [(check.step, check.stop_loss) for check in checks]
    return Networks(networks), curves


def _guess(empty: Candidate, labels: Floats) -> Candidate:
    """The same mean for every fold: means that differed would rank users, and wrongly."""
    mean = special.logit(labels.mean()) if empty.model.metric == "auc" else labels.mean()
    blend = Blend(np.empty((0, FOLDS)), np.full(FOLDS, mean))
    return Candidate(replace(empty.model, blend=blend), np.full(len(labels), labels.mean()), {})


def _tree_curves(member: Forest | Combiner) -> Curves:
    return {"fold_0/stop_loss": list(enumerate(member.trees.curve, 1))[::5]}
