"""Finding, downloading and loading a model: its network, tokenizer, adapter and calibration."""
