"""Private learners of other libraries, on the pooled rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer

from fedfair.data.names import column_key, spec_parts
from fedfair.privacy.accounting import DELTA
from simulations.studies import Split


class PrivatePeer(ABC):
    settings: ClassVar[Sequence[tuple]]

    def __init__(self, split: Split, epsilon: float) -> None:
        self.split, self.epsilon = split, epsilon
        keys = {column_key(name): name for name in split.train}
        unused = ["label", *(keys[key] for key, *_ in spec_parts(str(split.group), keys))]
        rows = pd.concat([split.train, split.test]).drop(columns=unused)
        numbers, known = rows.select_dtypes("number"), len(split.train)
        # Ranks spare the peer the outliers that would waste its range. A gap lies below them all.
        ranks = QuantileTransformer(random_state=0).fit(numbers[:known]).transform(numbers)
        inputs = self.inputs(np.nan_to_num(ranks, nan=-0.1), rows.drop(columns=numbers.columns))
        self.train, self.test = inputs[:known], inputs[known:]

    def best_setting(self, quick: bool) -> tuple:
        rows, held, labels, truth = train_test_split(
            self.train, self.split.train.label.to_numpy(), test_size=0.2, random_state=0
        )
        return max(
            self.settings[: 1 if quick else None],
            key=lambda one: roc_auc_score(truth, self.fit_and_score(rows, labels, held, *one)),
        )

    def scores(self, setting: tuple) -> np.ndarray:
        labels = self.split.train.label.to_numpy()
        return self.fit_and_score(self.train, labels, self.test, *setting)

    @abstractmethod
    def inputs(self, ranks: np.ndarray, categories: pd.DataFrame) -> np.ndarray: ...

    @abstractmethod
    def fit_and_score(
        self, rows: np.ndarray, labels: np.ndarray, new: np.ndarray, *setting: Any
    ) -> np.ndarray: ...


class DpEbm(PrivatePeer):
    settings = ((300, 0.04), (300, 0.15), (300, 0.4), (300, 1.0), (300, 2.5))
    """Rounds and learning rate."""

    def inputs(self, ranks: np.ndarray, categories: pd.DataFrame) -> np.ndarray:
        self.types = ["continuous"] * ranks.shape[1] + ["nominal"] * categories.shape[1]
        return np.column_stack([ranks, *(pd.factorize(categories[c])[0] for c in categories)])

    def fit_and_score(
        self, rows: np.ndarray, labels: np.ndarray, new: np.ndarray, *setting: Any
    ) -> np.ndarray:
        from interpret.privacy import DPExplainableBoostingClassifier

        model = DPExplainableBoostingClassifier(
            feature_types=self.types,
            privacy_bounds=dict.fromkeys(range(self.types.count("continuous")), (-0.1, 1)),
            epsilon=self.epsilon,
            delta=DELTA,
            max_rounds=setting[0],
            learning_rate=setting[1],
            random_state=self.split.seed,
            n_jobs=1,
        )
        return model.fit(rows, labels).decision_function(new)


class Opacus(PrivatePeer):
    settings = ((5, 0.003, 1), (5, 0.003, 10), (5, 0.01, 10), (5, 0.001, 10))
    """Epochs, Adam's rate, and the length to which a row's gradient is clipped."""

    def inputs(self, ranks: np.ndarray, categories: pd.DataFrame) -> np.ndarray:
        codes = OneHotEncoder(sparse_output=False, dtype=np.float32).fit_transform(
            categories.assign(always=0)
        )
        return np.hstack([(ranks - 0.5) * 12**0.5, codes], dtype=np.float32)

    def fit_and_score(
        self, rows: np.ndarray, labels: np.ndarray, new: np.ndarray, *setting: Any
    ) -> np.ndarray:
        import torch
        from opacus import PrivacyEngine
        from torch import nn
        from torch.utils.data import DataLoader, TensorDataset

        epochs, rate, clip = setting
        torch.manual_seed(self.split.seed)
        net = nn.Sequential(
            nn.Linear(rows.shape[1], 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 2)
        )
        tensors = TensorDataset(torch.from_numpy(rows), torch.tensor(labels, dtype=torch.long))
        private, adam, loss, batches = PrivacyEngine().make_private_with_epsilon(
            module=net,
            optimizer=torch.optim.Adam(net.parameters(), rate),
            criterion=nn.CrossEntropyLoss(),
            data_loader=DataLoader(tensors, batch_size=4096),
            target_epsilon=self.epsilon,
            target_delta=DELTA,
            epochs=epochs,
            max_grad_norm=clip,
            grad_sample_mode="ghost",
        )
        for _ in range(epochs):
            for at in batches.batch_sampler:
                inputs, truth = tensors[at]
                adam.zero_grad()
                loss(private(inputs), truth).backward()
                adam.step()
        with torch.no_grad():
            return net.eval()(torch.from_numpy(new)).diff().ravel().numpy()


PRIVATE_PEERS: dict[str, type[DpEbm | Opacus]] = {"dp_ebm": DpEbm, "opacus": Opacus}
