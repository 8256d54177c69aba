"""The parts of the sweep: its tables, who meets whom on them, and how the gaps are measured."""
