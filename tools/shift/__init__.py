"""Long trials of the daemon on the simulated belt: the fault campaign, an overload and a soak."""
