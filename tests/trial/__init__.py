"""The trial: trimtab beside the real HPA and the best fixed size, on a full node. `docs/trial.md` has its method."""
