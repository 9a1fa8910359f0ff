"""Export a bag or a committee to ONNX. Importing this also lets skl2onnx do so.

Examples
--------
>>> import skl2onnx, skvote.onnx
>>> from sklearn.datasets import load_iris
>>> X, y = load_iris(return_X_y=True)
>>> model = skvote.VotingEnsembleClassifier(combiner="borda").fit(X, y)
>>> [output.name for output in skl2onnx.to_onnx(model, X[:1]).graph.output]
['output_label', 'output_probability']
"""

from ._export import export
from ._feed import inputs
from ._register import register as _register

__all__ = ["export", "inputs"]

_register()
