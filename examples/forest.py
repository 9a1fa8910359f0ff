"""The forest on a raw table, with text, dates and gaps."""

import numpy as np
import pandas as pd

from skvote import VotingForestClassifier

# Simulated orders: express ones are seldom late, unless the way is long.
rng = np.random.RandomState(0)
orders = pd.DataFrame(
    {
        "service": rng.choice(["express", "standard", None], 1000),
        "km": rng.lognormal(5, 1, 1000),
        "placed": pd.Timestamp("2026") + pd.to_timedelta(rng.rand(1000) * 90, "D"),
    }
)
delay = np.log(orders["km"]) - 2 * (orders["service"] == "express") + rng.randn(1000)
late = delay > 4.5
orders.loc[::10, "km"] = np.nan

model = VotingForestClassifier(oob_score=True, random_state=0).fit(orders, late)
print(f"{model.oob_score_:.0%} right out of bag\n")
print(pd.Series(model.feature_importances_, orders.columns).round(2).to_string(), "\n")
trust = pd.Series(model.combiner_.weights_).groupby(model.kinds_).sum()
print(trust.round(2).to_string())
