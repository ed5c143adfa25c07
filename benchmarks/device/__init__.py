"""Check, tune and compare on an accelerator: what `scripts/check-device` runs. docs/devices.md describes it."""
