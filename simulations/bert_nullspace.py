"""Erase gender from one encoder layer of BERT, with the tokens split among sites.

The gender direction is the first principal component of defining pairs. The tokens furthest along
it are the bias-sensitive ones, and their side is the label to erase. Needs `fedfair[text]`.

example: python -m simulations.bert_nullspace --layer 2 --out bert
"""

import argparse

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from transformers import AutoModel, AutoTokenizer, logging

import fedfair
from simulations.scripts import Output, script_parser

PAIRS = (
    "she/he her/his herself/himself woman/man women/men girl/boy mother/father daughter/son "
    "sister/brother female/male"
)


class Encoder:
    """Each token is encoded alone, between the two special tokens."""

    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModel.from_pretrained(name).eval()
        self.layers = self.model.encoder.layer
        self._outputs: list[torch.Tensor] = []
        for module in (self.model.embeddings, *self.layers):
            module.register_forward_hook(lambda _, inputs, output: self._outputs.append(output))

    @torch.no_grad()
    def states(self, tokens: list[str], depth: int) -> np.ndarray:
        """Layers by tokens by dimensions, from the embeddings up to the layer `depth`."""
        self.model.encoder.layer, batches = self.layers[:depth], []
        for start in range(0, len(tokens), 512):
            self._outputs.clear()
            self.model(**self.tokenizer(tokens[start : start + 512], return_tensors="pt"))
            batches.append(np.array([output[:, 1].numpy() for output in self._outputs]))
        return np.concatenate(batches, axis=1)

    def project(self, layer: int, projection: fedfair.NullspaceProjection) -> None:
        """From now on, every position's output of this layer is projected."""
        matrix, offset = (torch.tensor(a).float() for a in (projection.matrix_, projection.offset_))
        self.layers[layer - 1].register_forward_hook(
            lambda module, inputs, output: output @ matrix + offset, prepend=True
        )


def sensitive_tokens(encoder: Encoder, layer: int, candidates: int, each_side: int) -> pd.Series:
    """The tokens at both ends of the gender direction, from the most male to the most female."""
    she, he = zip(*(pair.split("/") for pair in PAIRS.split()), strict=True)
    differences = np.subtract(*(encoder.states(list(side), layer)[layer] for side in (she, he)))
    # Each pair is centred on its own middle, so the differences are not centred again.
    direction = np.linalg.svd(differences, full_matrices=False)[2][0]
    direction *= np.sign(differences.mean(axis=0) @ direction)
    vocabulary = encoder.tokenizer.get_vocab()
    words = [w for w in sorted(vocabulary, key=vocabulary.get) if w.isascii() and w.isalpha()]
    words = [word for word in words if len(word) > 2][:candidates]
    along = pd.Series(encoder.states(words, layer)[layer] @ direction, words).sort_values()
    return pd.concat([along[:each_side], along[-each_side:]])


def probe(model, vectors: np.ndarray, sides: np.ndarray, fit: slice, score: slice) -> float:
    fitted = make_pipeline(StandardScaler(), model).fit(vectors[fit], sides[fit])
    return roc_auc_score(sides[score], fitted.decision_function(vectors[score]))


def measure(args: argparse.Namespace) -> pd.DataFrame:
    encoder, layer = Encoder(args.model), args.layer
    if not 1 <= layer <= len(encoder.layers):
        raise SystemExit(f"--layer must be from 1 to {len(encoder.layers)}.")
    candidates, each_side = (600, 200) if args.quick else (10_000, 1_500)
    depth = min(layer + 1, len(encoder.layers)) if args.quick else len(encoder.layers)
    along = sensitive_tokens(encoder, layer, candidates, each_side)
    print("most female:", *along.index[:-21:-1])
    print("most male:  ", *along.index[:20])

    order = np.random.default_rng(0).permutation(len(along))
    tokens, sides, cut = along.index[order].tolist(), order >= each_side, len(order) * 4 // 5
    before = encoder.states(tokens, depth)
    shares = np.array_split(np.arange(cut), args.clients)
    projection = fedfair.NullspaceProjection(args.eraser)
    encoder.project(layer, projection.fit_sites((before[layer, at], sides[at]) for at in shares))
    after = encoder.states(tokens, depth)

    held_out, middle = slice(cut, None), (cut + len(tokens)) // 2
    probes = {
        "linear": (LogisticRegression(C=0.01), slice(cut), held_out),
        "linear, fresh tokens": (
            LogisticRegression(C=0.01),
            slice(cut, middle),
            slice(middle, None),
        ),
        "nonlinear": (SVC(), slice(cut // 2), held_out),
    }
    rows = [
        {"layer": at, "probe": name}
        | {"before": probe(model, before[at], sides, *parts)}
        | {"after": probe(model, after[at], sides, *parts)}
        for at in range(layer, depth + 1)
        for name, (model, *parts) in probes.items()
    ]
    table = pd.DataFrame(rows)
    return table.assign(recovered=(table.after - 0.5).clip(0) / (table.before - 0.5))


def main(arguments: list[str] | None = None) -> None:
    parser = script_parser(__doc__)
    parser.add_argument("--model", default="google-bert/bert-base-uncased")
    parser.add_argument("--layer", type=int, default=2, help="the encoder layer to project")
    parser.add_argument("--eraser", choices=["leace", "inlp"], default="leace")
    parser.add_argument("--clients", type=int, default=3)
    args = parser.parse_args(arguments)
    output = Output(args, "bert_nullspace")
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    table = measure(args)
    print("AUC for a held-out token's side, and the share of the lead over chance that is left:")
    print(table.set_index(["probe", "layer"]).sort_index().round(3).to_string())

    axes = Figure().subplots()
    for when, style in (("before", ":"), ("after", "-o")):
        curves = table.pivot(index="layer", columns="probe", values=when)
        curves.add_suffix(f", {when}").plot(ax=axes, style=style, color=["C0", "C1", "C2"])
    axes.set(ylabel="AUC of the probe", title=f"Gender erased at layer {args.layer}")
    output.write(axes.figure, table)


if __name__ == "__main__":
    main()
