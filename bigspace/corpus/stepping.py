"""Stepping spaCy's parser, or its entity recognizer, through a batch of documents.

The states, their features and the moves are spaCy's. Only the small network that scores the moves runs in
one compiled pass here, since spaCy's own loop spends most of its time on taking and leaving the GIL.
"""

from typing import Any

import numpy as np
from spacy.ml.parser_model import ParserStepModel
from spacy.pipeline import DependencyParser, EntityRecognizer
from spacy.tokens import Doc
from thinc.api import Model

from bigspace.corpus.dense import PANEL, TILE_ROWS, multiply_into, pack_panels
from bigspace.jit import kernel

FILLS = {DependencyParser: "DEP", EntityRecognizer: "ENT_IOB"}


def can_step(component: Any) -> bool:
    """Whether it is a greedy parser with the standard network."""
    if type(component) not in FILLS or component.cfg["beam_width"] != 1:
        return False
    network = component.model
    names = [layer.name for layer in network.layers[1:]]
    standard = names == ["precomputable_affine", "linear"] and network.attrs.get("has_upper")
    return bool(standard and not network.attrs["unseen_classes"] and network.layers[1].get_dim("nP") > 1)


class Stepper:
    def __init__(self, parser: Any) -> None:
        self.parser = parser
        encoder, lower, upper = parser.model.layers
        self.shape = lower.get_param("W").shape[:3]  # features of a state, hidden units, pieces of each
        # Here pieces come before units, so that the best of them is found a vector at a time.
        self.lower = pack_panels(lower.get_param("W").swapaxes(1, 2).reshape(np.prod(self.shape), -1).T)
        self.padding, self.bias = lower.get_param("pad").swapaxes(2, 3).ravel(), lower.get_param("b").T.copy()
        self.upper, self.upper_bias = pack_panels(upper.get_param("W").T), np.array(upper.get_param("b"))
        self.table = np.empty((0, len(self.lower) * PANEL), np.float32)
        tabulate: Model = Model("tabulate", self._tabulate, dims={"nP": self.shape[2]}, params={"b": self.bias})
        self.layers = [encoder, tabulate, upper]

    def __call__(self, docs: list[Doc]) -> list[Doc]:
        parser = self.parser
        if not any(map(len, docs)) or any(len(doc) and doc.has_annotation(FILLS[type(parser)]) for doc in docs):
            return list(parser.pipe(docs, batch_size=len(docs)))  # an earlier component may have brought new labels
        states = parser.moves.init_batch(docs)
        features_of = ParserStepModel(docs, self.layers, has_upper=True, train=False).get_token_ids
        going = [state for state in states if not state.is_final()]
        while going:
            scores = _score_moves(features_of(going), self.table, self.bias, self.upper, self.upper_bias)
            going = parser.transition_states(going, scores)
        parser.set_annotations(docs, states)
        return docs

    def _tabulate(self, _: Model, tokens: np.ndarray, is_train: bool) -> tuple[np.ndarray, None]:
        """Row t + 1 of the table has what token t adds to the hidden layer as each feature. Row 0 is for none."""
        rows = len(tokens) + -len(tokens) % TILE_ROWS
        if len(self.table) <= rows:
            self.table = np.empty((2 * rows + 1, self.table.shape[1]), np.float32)
            self.table[0, : len(self.padding)] = self.padding
        padded = np.pad(tokens, ((0, rows - len(tokens)), (0, 0)))
        multiply_into(padded.ravel(), tokens.shape[1], self.lower, self.table[1 : rows + 1])
        return np.empty((0, *self.shape), np.float32), None


@kernel(fastmath={"nnan", "nsz"})
def _score_moves(
    tokens: np.ndarray, table: np.ndarray, bias: np.ndarray, upper: np.ndarray, upper_bias: np.ndarray
) -> np.ndarray:
    """`tokens` has a row for each state, with the token that is each of its features, or -1."""
    pieces, units = bias.shape
    scores = np.empty((len(tokens), len(upper_bias)), np.float32)
    sums, flat_bias = np.empty(bias.size, np.float32), bias.ravel()
    hidden, tile = np.zeros(TILE_ROWS * units, np.float32), np.empty((TILE_ROWS, len(upper) * PANEL), np.float32)
    for start in range(0, len(tokens), TILE_ROWS):
        count = min(TILE_ROWS, len(tokens) - start)
        for i in range(count):
            sums[:] = 0
            for feature, token in enumerate(tokens[start + i]):
                added = table[max(token, -1) + 1, feature * len(sums) :]
                for j in range(len(sums)):
                    sums[j] += added[j]
            for j in range(len(sums)):
                sums[j] += flat_bias[j]
            best = hidden[i * units :]
            best[:units] = -np.inf
            for piece in range(pieces):
                other = sums[piece * units :]
                for j in range(units):
                    best[j] = max(best[j], other[j])
        multiply_into(hidden, units, upper, tile)
        for i in range(count):
            for j in range(len(upper_bias)):
                scores[start + i, j] = tile[i, j] + upper_bias[j]
    return scores
