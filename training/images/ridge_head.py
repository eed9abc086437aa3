"""Fit the global part of the finding head, by ridge regression. On few images, that beats gradient descent."""

import numpy as np
import torch
from sklearn.linear_model import Ridge

from ..collators import Collator
from ..context import StageContext
from ..recipe import ImageStage
from ..sources import equals
from .image_bank import ImageBank

MODALITY = "cxr"  # slices lie at any height of the chest, so they share no layout
MOST_IMAGES = 6000
PENALTY = 2.0  # for each standardised feature and view


@torch.no_grad()
def fit_ridge_head(run: StageContext, train: np.ndarray, views: int, ready: ImageBank | None = None) -> None:
    """
    It learns from the plain image and `views - 1` random ones, and only from labels that are not assumed.

    `ready` is a bank that has those views already.
    """
    own = train[equals(run.rows, "modality", MODALITY)[train]]
    own = np.sort(np.random.default_rng(run.recipe.seed).permutation(own)[:MOST_IMAGES])
    if not views or len(own) < 2:
        return
    head, collator = run.model.image_head, Collator(run)
    cached = [int(not view and len(own) < MOST_IMAGES) for view in range(views)]
    banks = [ready or run.image_bank(ImageStage(cached_views=count)) for count in cached]
    batches = (batch for view, bank in enumerate(banks) for batch in run.patches(bank, own, view))
    cells = torch.cat([head.cells(patches).float().cpu() for _, patches in batches]).numpy()
    mean, scale = cells.mean(0), cells.std(0).clip(min=1e-3)
    cells = (cells - mean) / scale
    labelled = [collator.known(row | {"split": "val"}) for row in collator.rows(own.tolist())]
    targets = collator.vectors(labelled * views).numpy()

    first = run.model.config.modalities.index(MODALITY) * targets.shape[1]
    masks, groups = np.unique(~np.isnan(targets.T), axis=0, return_inverse=True)  # findings labelled on the same rows
    for number, known in enumerate(masks):
        columns = [c for c in np.flatnonzero(groups == number) if len(np.unique(targets[known, c])) == 2]
        if columns:
            truth = targets[known][:, columns]
            # Near the prevalence p, a change in probability is one in the logit times p (1 - p).
            logits = (truth - truth.mean(0)) / truth.var(0)
            ridge = Ridge(PENALTY * views * cells.shape[1]).fit(cells[known], logits)
            weights = ridge.coef_.reshape(len(columns), -1) / scale
            outputs = [first + int(c) for c in columns]
            head.layout.weight[outputs] = torch.from_numpy(weights).to(head.layout.weight)
            head.layout.bias[outputs] = torch.from_numpy(ridge.intercept_ - weights @ mean).to(head.layout.bias)
