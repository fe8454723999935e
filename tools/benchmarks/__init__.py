"""The speed, memory and coverage goals of tpca, measured. Run it through tools/bench."""
