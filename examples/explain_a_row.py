"""Explain one row of a raw frame: by the forest's kinds, and by column with shap."""

import numpy as np
import pandas as pd
import shap

from skvote import VotingForestClassifier

rng = np.random.RandomState(0)
km, service = rng.uniform(0, 2000, 500), rng.choice(["express", "standard"], 500)
orders = pd.DataFrame(
    {
        "distance": [f"{n:,.0f} km" for n in km],
        "service": service,
        "colour": rng.choice(["red", "green", "blue"], 500),
    }
)
late = (km > 1000) & (service == "standard")
forest = VotingForestClassifier(35, random_state=0).fit(orders, late)
row = orders[late][:1]
print(forest.elect(row).explain(0))


def chance_of_delay(cells):
    return forest.predict_proba(pd.DataFrame(cells, columns=orders.columns))[:, 1]


# shap compares cells as numbers, so it gets the row and its background as positions.
pool = pd.concat([row, orders[:50]]).to_numpy(object)
positions = np.repeat(np.arange(len(pool))[:, None], pool.shape[1], axis=1)
explainer = shap.Explainer(
    lambda chosen: chance_of_delay(
        np.take_along_axis(pool, chosen.astype(int), axis=0)
    ),
    positions[1:],
)
effects = pd.Series(explainer(positions[:1]).values[0], orders.columns)
print(effects.round(2))
assert abs(effects["colour"]) < 0.05 < effects[["distance", "service"]].min()
