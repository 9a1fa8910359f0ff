"""The estimators. Import them from `skvote`."""
