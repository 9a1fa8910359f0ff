"""Export a Pipeline that was fitted on a DataFrame, and run it in ONNX Runtime."""

from onnxruntime import InferenceSession
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skvote.onnx

X, y = load_wine(return_X_y=True, as_frame=True)
bag = skvote.VotingEnsembleClassifier(LogisticRegression(), combiner="auto")
model = make_pipeline(StandardScaler(), bag).fit(X, y)

exported = skvote.onnx.export(model, X)  # raises unless it agrees with the model on X
session = InferenceSession(exported.SerializeToString())
labels, _ = session.run(None, skvote.onnx.inputs(model, X))
print(f"{(labels == model.predict(X)).mean():.0%} of the labels agree")
